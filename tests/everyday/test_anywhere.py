"""Everyday commands that need no registry, and an undo. The macOS job runs these too."""

import os
import sys

import pytest

from pegboard.testing import call
from support.computer import Computer

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")

WORKERS = """
import multiprocessing, socket
if __name__ == "__main__":
    with multiprocessing.Manager() as manager, socket.create_server(("127.0.0.1", 0)):
        print("shared", manager.list([1, 2]))
"""


@pytest.fixture
def computer(top, server):
    return Computer(top, server)


def test_the_shell_compilers_and_interpreters(computer):
    computer.install("bash", "cc", "node", "python3")
    hello = '#include <stdio.h>\nint main() { puts("from c"); }'
    computer.write({"hello.c": hello, "workers.py": WORKERS})
    computer.shell("git init -q && git add . && git commit -qm First")
    computer.both(
        {
            'file=$(mktemp) && echo kept > "$file" && cat "$file" && rm "$file"': "kept",
            'folder=$(mktemp -d) && touch "$folder/a" && ls "$folder" && rm "$folder/a"': "a",
            'declare -A sizes=([one]=large); echo "${sizes[one]^^}"': "LARGE",
            "cc hello.c -o hello && ./hello": "from c",
            "python3 workers.py": "shared [1, 2]",
            """node -p 'child_process.execSync("echo from node").toString()'""": "from node",
            "git status --short && git log --oneline": "?? hello",
        }
    )


@pytest.mark.skipif(sys.platform != "darwin", reason="these write where only macOS has folders")
@pytest.mark.timeout(600)
def test_go_swift_and_clangs_modules(computer):
    computer.install("go")
    computer.write(
        {
            "go/main.go": 'package main\n\nfunc main() { println("from go") }\n',
            "hello.m": '@import Foundation;\nint main() { puts("from clang"); }',
        }
    )
    package = "mkdir app && cd app && swift package init --type executable"
    computer.both(
        {
            "go run go/main.go": "from go",
            "clang -fmodules hello.m -o hello && ./hello": "from clang",
            "echo 'print(6 * 7)' > answer.swift && swiftc answer.swift && ./answer": "42",
            # SwiftPM warns that it does without the user's caches.
            f"{package} && swift run 2>/dev/null": "Hello, world!",
        }
    )


def test_undo_takes_back_what_tools_and_commands_did(computer):
    def files():
        return {path.name: path.read_text() for path in computer.project.glob("*.txt")}

    computer.write(before := {"edited.txt": "old\n", "removed.txt": "mine\n"})
    computer.model.script += [
        call("write", path="written.txt", content="new\n"),
        call("bash", command="echo more >> edited.txt && rm removed.txt"),
        "Done.",
    ]
    assert computer.cli("exec", "Go.").returncode == 0
    assert files() == {"edited.txt": "old\nmore\n", "written.txt": "new\n"}
    undone = computer.cli("undo", "--yes")
    assert (undone.returncode, files()) == (0, before), undone.stderr
