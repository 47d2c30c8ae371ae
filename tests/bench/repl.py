"""The REPL's processor time for ever longer replies, and how soon Escape stops a command."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pegboard.testing import call
from support.chat_server import ChatServer
from support.command import Command
from support.terminal import Terminal


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def say(terminal, line, until):
    """Waits on the raw output, as emulating the screen would be most of the work."""
    terminal.child.send(f"{line}\r")
    terminal.child.expect_exact(until, timeout=300, searchwindowsize=20_000)


with tempfile.TemporaryDirectory() as folder, ChatServer() as server:
    cli = Command(Path(folder))
    cli.use(server)
    with Terminal(cli, columns=100) as terminal:
        terminal.wait_for("scripted")
        for chunks in (200, 2_000, 20_000, 200_000):  # The first pays for the imports.
            words = [f"w{n}" + (" " if n % 50 else "\n\n") for n in range(chunks)]
            server.script.append([*words, f"\n\nEND{chunks}."])
            before = cpu_seconds(terminal.child.pid)
            say(terminal, "go", f"END{chunks}.")
            time.sleep(0.5)
            print(f"{chunks:>7} chunks: {cpu_seconds(terminal.child.pid) - before:.2f} s of CPU")

        delays = []
        for number in range(9):
            server.script.append(call("bash", command=f"echo $((6999 + 1 + {number})); sleep 600"))
            say(terminal, "go", f"700{number}")
            started = time.monotonic()
            terminal.child.send("\x1b")
            terminal.child.expect_exact("Interrupted.")
            delays.append((time.monotonic() - started) * 1000)
            time.sleep(0.3)
        print(f"Escape: median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms")
