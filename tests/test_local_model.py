"""The real local model, through scripts/run. It needs a 6 GB download and 12 GB of memory.

A 3B model fails often, so only the first task is required of it. The others give a score.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.terminal import Terminal

MODEL = "local/HuggingFaceTB/SmolLM3-3B"
pytestmark = [pytest.mark.opt_in("PEGBOARD_TEST_LOCAL_MODEL"), pytest.mark.timeout(1500)]

# Each task: the files, the request, and a command that passes once it is done.
TASKS = {
    "write and run": (
        {},
        "Create hello.py that prints hello. Then run: python3 hello.py > out.txt",
        "python3 hello.py | grep -i hello && grep -i hello out.txt",
    ),
    "fix a failing test": (
        {
            "calc.py": "def add(a, b):\n    return a - b\n",
            "test_calc.py": "from calc import add\n\nassert add(2, 3) == 5\nprint('ok')\n",
        },
        "The test `python3 test_calc.py` fails. Fix the bug in calc.py and run the test again.",
        "python3 -c 'from calc import add; assert add(7, 4) == 11'",
    ),
    "answer from a file": (
        {"server.ini": "[server]\nhost = example\nport = 8143\n"},
        "Which port does server.ini set?",
        "grep 8143 ../answer",
    ),
    "rename a function": (
        {"greet.py": "def hi(name):\n    return f'Hello, {name}'\n\n\nprint(hi('you'))\n"},
        "In greet.py, rename the function hi to greet everywhere.",
        "python3 -c 'import greet; greet.greet(1); assert not hasattr(greet, \"hi\")'",
    ),
    "count with a command": (
        {"words.txt": "word\n" * 137},
        "Use a shell command to count the lines in words.txt, and tell me the number.",
        "grep 137 ../answer",
    ),
}


@pytest.fixture
def cli(cli):
    cli.program = Path(__file__).parent.parent / "scripts/run"
    for_downloads = ("HF_", "SSL_", "PIP_", "UV_")
    cli.environ = {
        **{name: value for name, value in os.environ.items() if name.startswith(for_downloads)},
        **{name: value for name, value in cli.environ.items() if not name.startswith("PEGBOARD_")},
        "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
        "PEGBOARD_HOME": str(cli.home),
    }
    return cli


def passes(cli, check):
    return subprocess.run(check, shell=True, cwd=cli.workspace, check=False).returncode == 0


@pytest.mark.parametrize("name", TASKS)
def test_a_small_task_through_exec(cli, name):
    files, request, check = TASKS[name]
    for file, content in files.items():
        cli.write(file, content)
    done = cli("exec", "--model", MODEL, "--max-steps", 10, request)
    print(done.stderr, done.stdout, file=sys.stderr)
    (cli.workspace.parent / "answer").write_text(done.stdout)
    assert "Traceback" not in done.stderr
    if not passes(cli, check):
        (pytest.fail if name == "write and run" else pytest.xfail)("the model did not manage it")


def test_a_file_change_and_a_sandboxed_command_in_the_repl(cli):
    _, request, check = TASKS["write and run"]
    with Terminal(cli, "--model", MODEL, request) as terminal:
        terminal.wait_for("• bash", seconds=900)
        terminal.wait_until_idle(seconds=300)
    assert passes(cli, check)
