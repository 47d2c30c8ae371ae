"""What saving and undo add: each figure is a difference of medians from interleaved runs.

.venv/bin/python tests/bench/saving.py [--scale 0.01] [--runs 15]
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pegboard import Call, Catalog, Message, Result
from pegboard.testing import Rig, call
from support.chat_server import ChatServer
from support.command import Command

COMPARING = ("--config", "plugins.undo.watch=false")


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(label, runs, base, loaded):
    """Each is a function that returns seconds. The first pair is a warm-up, shown apart."""
    pairs = [(base(), loaded()) for _ in range(runs + 1)]
    without, with_it = (statistics.median(each) for each in zip(*pairs[1:], strict=True))
    added, first = (with_it - without) * 1000, (pairs[0][1] - pairs[0][0]) * 1000
    print(f"{label}: {added:+.1f} ms, {with_it / without:.2f} x (the first time: {first:+.1f} ms)")


def timed(cli, *arguments):
    return seconds(lambda: cli(*arguments).check_returncode())


def resuming(folder, runs, entries):
    with closing(Rig(folder)) as rig:
        ids = []
        for count in (0, entries // 2):
            session = rig.start("sessions")
            session.log.append(Message.user("Work."))
            for number in range(count):
                made = Call("bash", {"command": f"echo {number}"}, f"call_{number}")
                session.log.append(Message("assistant", (made,)))
                session.log.append(Result("output\n" * 30, call_id=made.id))
            ids.append(session.id)
    with ChatServer() as server:
        cli = Command(folder)
        cli.use(server)
        resumes = (partial(timed, cli, "--resume", id) for id in ids)
        compare(f"Resuming {entries:,} entries", runs, *resumes)
        server.shutdown()


def listing(folder, runs, sessions):
    commands = []
    for count in (1, sessions):
        (inner := folder / f"{len(commands)}").mkdir()
        with closing(Rig(inner)) as rig:
            session = rig.start("sessions")
            rig.run("Work.", "Done.")
            for _ in range(count - 1):
                session.board.service(Catalog).fork_session(session.id)
        commands.append(partial(timed, Command(inner), "sessions", "list"))
    compare(f"Listing {sessions:,} sessions", runs, *commands)


def turns(folder, runs, files, exact, new_session, thinking_s):
    """A model that answers at once hides no scan. One that thinks first is more like a real one."""
    numbers, cli = itertools.count(), Command(folder)
    for number in range(files):
        cli.write(f"src/{number // 20}/{number}.py", f"# {number}\n" * 500)

    def say(process, line, last):
        print(line, file=process.stdin, flush=True)
        assert any(last in each for each in process.stdout), process.stderr.read()

    def turn(*options):
        with cli.start(*options, stdin=subprocess.PIPE) as process:
            say(process, "/help", "/exit")
            for _ in range(1 if new_session else 2):
                steps = [call("bash", command=f"echo {next(numbers)} > changed") for _ in range(5)]
                server.script += [[partial(time.sleep, thinking_s), steps[0]], *steps[1:], "Done."]
                took = seconds(partial(say, process, "Work.", "Done."))
            process.communicate()
        return took

    which = "a session's first turn" if new_session else "a later turn"
    how, options = ("exact", ()) if exact else ("comparing", COMPARING)
    label = f"Undo, {how}, {files:,} files, 5 commands in {which}, {thinking_s} s of thinking"
    with ChatServer() as server:
        cli.use(server)
        compare(label, runs, partial(turn, "--no-plugin", "undo"), partial(turn, *options))
        server.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    large = int(10_000 * options.scale)
    for measure, *arguments in [
        (resuming, large),
        (listing, large // 2),
        (turns, large, True, True, 0),
        (turns, large, True, False, 0),
        (turns, large, False, True, 0.5),
        (turns, large, False, True, 0),
        (turns, large, False, False, 0),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), options.runs, *arguments)


if __name__ == "__main__":
    main()
