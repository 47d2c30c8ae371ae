# Installs Pegboard into `env` beside this script, and changes nothing else in the task's image.
set -eu
cd "$(dirname "$0")"
chmod +x uv
export UV_NO_CACHE=1 UV_PYTHON_INSTALL_DIR="$PWD/python"

# Some images have a Python that lacks parts of the standard library.
trial='import ctypes, sqlite3, ssl, sys; assert sys.version_info >= (3, 11); print(sys.executable)'
if python=$(python3 -I -c "$trial" 2>/dev/null); then
    ./uv venv --quiet --python "$python" env
else
    echo "This image lacks a whole Python 3.11 or newer, so uv downloads one."
    ./uv venv --quiet --managed-python --python 3.12 env
fi
./uv pip install --quiet --python env --constraint constraints.txt wheels/*.whl
chmod -R a+rX .  # The agent may be another user than root.
