# Installs Pegboard into `env` beside this script, and changes nothing else in the task's image.
set -eu
cd "$(dirname "$0")"
chmod +x uv
export UV_NO_CACHE=1 UV_PYTHON_INSTALL_DIR="$PWD/python"

# uv has its own certificate authorities, as slim images have none. A company's is in the system's.
with_uv() { ./uv "$@" || UV_SYSTEM_CERTS=1 ./uv "$@"; }

# Some images have a Python that lacks parts of the standard library.
trial='import ctypes, sqlite3, ssl, sys; assert sys.version_info >= (3, 11); print(sys.executable)'
if python=$(python3 -I -c "$trial" 2>/dev/null); then
    ./uv venv --quiet --python "$python" env
else
    echo "This image lacks a whole Python 3.11 or newer, so uv downloads one."
    with_uv venv --quiet --managed-python --python 3.12 env
fi
with_uv pip install --quiet --python env --constraint constraints.txt wheels/*.whl
chmod -R a+rX .  # The agent may be another user than root.
