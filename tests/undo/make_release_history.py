"""Has release 0.1.0 do some work, and packs what it stored for `test_release_history.py`.

.venv/bin/python tests/undo/make_release_history.py PEGBOARD_COMMAND_OF_THE_RELEASE
"""

import shutil
import sys
import tarfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pegboard.testing import call
from support.chat_server import ChatServer
from support.command import Command

ARCHIVE = Path(__file__).with_name("release-0.1.0.tar.xz")
MADE_IN = Path("/tmp/pegboard-release")
TURNS = [
    "echo two > a; rm gone; chmod 755 script",
    "echo three > a; mkdir sub; echo new > sub/b; ln -s a link",
    "echo four > a; echo new > c",
]


def main(program):
    MADE_IN.mkdir()
    cli = Command(MADE_IN)
    cli.program = program
    for name, text in {"a": "one\n", "gone": "gone\n", "script": "true\n"}.items():
        cli.write(name, text).chmod(0o644)
    with ChatServer() as server:
        cli.use(server)
        for command in TURNS:
            server.script += [call("bash", command=command), "Done."]
        cli(stdin="First.\nSecond.\nThird.\n").check_returncode()
        server.shutdown()
    cli("undo", "--yes").check_returncode()
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name in ("workspace", "home/data/sessions.db", "home/data/undo.db"):
            archive.add(MADE_IN / name, name)
    shutil.rmtree(MADE_IN)


if __name__ == "__main__":
    main(sys.argv[1])
