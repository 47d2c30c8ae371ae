"""Processor time for jobs of a usual size and of ten times that. Linear growth is a ratio of 10.

Only Pegboard's own process is counted. Each figure is the least of several runs.
"""

import argparse
import fnmatch
import tempfile
import time
from contextlib import closing
from pathlib import Path

from pegboard import Message, Reply, Store, TextDelta, calls_in_text
from pegboard._repl.paint import Painter
from pegboard._repl.transcript import Transcript
from pegboard.testing import Rig, WireServer, call

SANDBOXED = ("bash", "permissions", "bubblewrap", "landlock")
JOBS = {}


def job(usual, unit):
    """A job sets itself up for a size, and returns the work to time."""

    def register(function):
        JOBS[function.__name__.replace("_", " ")] = function, usual, unit

    return register


def source(lines, word="value"):
    return "".join(f"    {word}_{number} = compute({number})\n" for number in range(lines))


def with_file(rig, lines):
    rig.start("files")
    rig.session.files.mark_seen("a.py", rig.write("a.py", source(lines)).read_bytes())


def expecting(status, rig, tool, **arguments):
    def work():
        result = rig.call(tool, **arguments)
        assert result.status == status, result.text

    return work


def turn(rig, *script):
    def work():
        ended = rig.run("Go", *script)
        assert ended.status == "done", ended.reason

    return work


def talk(rig, messages):
    for number in range(messages):
        rig.session.log.append(Message.user(f"Question {number}. {'word ' * 40}"))


@job(2000, "lines")
def edit_with_the_wrong_indentation(rig, size):
    with_file(rig, size)
    old = f"value_{size - 2} = compute({size - 2})\nvalue_{size - 1} = compute({size - 1})"
    return expecting("ok", rig, "edit", path="a.py", old_string=old, new_string="pass")


@job(2000, "lines")
def edit_that_fits_nowhere(rig, size):
    with_file(rig, size)
    return expecting("error", rig, "edit", path="a.py", old_string="x = compute()", new_string="")


@job(300, "lines")
def edit_of_every_other_line(rig, size):
    with_file(rig, size)
    lines = source(size).splitlines(keepends=True)
    lines[::2] = source(size, "other").splitlines(keepends=True)[::2]
    return expecting("ok", rig, "write", path="a.py", content="".join(lines))


@job(20, "chunks")
def patch(rig, size):
    with_file(rig, size * 100)
    chunks = "".join(f"@@\n-    value_{n}00 = compute({n}00)\n+    pass\n" for n in range(1, size))
    text = f"*** Begin Patch\n*** Update File: a.py\n{chunks}*** End Patch"
    return expecting("ok", rig, "apply_patch", patch=text)


@job(50, "commands")
def judging_a_script(rig, size):
    rig.start(*SANDBOXED, allow_all=False)
    script = "; ".join(f"echo {time.time_ns()} {number}" for number in range(size))
    return expecting("ok", rig, "bash", command=script)


@job(50, "rules")
def judging_by_rules(rig, size):
    rules = {"execute": [f"tool{number} *" for number in range(size)]}
    rig.start(*SANDBOXED, allow_all=False, settings={"permissions": {"deny": rules}})
    return expecting("ok", rig, "bash", command="true")


@job(2000, "files")
def keeping_a_workspace_for_undo(rig, size):
    for number in range(size):
        rig.write(f"{number // 50}/{number}.py", source(3, f"file{number}"))
    rig.start(*SANDBOXED, "undo")
    return turn(rig, call("bash", command="touch new"), "Done.")


@job(50, "calls")
def one_turn(rig, size):
    rig.start("files", "sessions", "loops", "costs", "compaction", context_window=10**7)
    for number in range(size):
        rig.write(f"{number}.py", source(20))
    # Whole replies, as the scripted model would otherwise count every request's tokens.
    replies = (Reply((call("read", path=f"{number}.py"),)) for number in range(size))
    return turn(rig, *replies, "Done.")


@job(1000, "messages")
def resuming(rig, size):
    rig.start("sessions")
    talk(rig, size)
    latest = rig.session.board.service(Store).latest_session(rig.workspace)
    rig.stop()
    return lambda: rig.start("sessions", resume=latest)


@job(1000, "messages")
def compacting(rig, size):
    rig.model.asides["summarizer"] = "A summary."
    rig.start("compaction", context_window=size * 70)
    talk(rig, size)
    return lambda: rig.wait(rig.session.compact())


@job(20, "skills")
def finding_skills(rig, size):
    for number in range(size):
        rig.write(f".agents/skills/s{number}/SKILL.md", "---\ndescription: A skill\n---\nDo it.")
    return lambda: rig.start("skills")


@job(100, "kB")
def receiving_a_call(rig, size):
    server = WireServer()
    server.script += [call("write", path="a", content="x" * 1000 * size), "Done."]
    rig.start("openai", "files", model="openai-compatible/model", base_url=server.url)

    def work():
        with server:
            turn(rig)()

    return work


@job(50, "calls")
def reading_calls_from_text(rig, size):
    text = 'Some `words`. <tool_call>{"name": "read", "path": "a"}</tool_call>\n' * size
    return lambda: calls_in_text(text, ["read"])


@job(2000, "chunks")
def showing_a_reply(rig, size):
    transcript = Transcript(Painter(True, lambda: 100), lambda lines: None)
    deltas = [TextDelta("**word** " if number % 60 else "\n\n") for number in range(size)]
    return lambda: [*map(transcript.show, deltas), transcript.settle()]


def milliseconds(set_up, size):
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        work = set_up(rig, size)
        started = time.process_time()
        work()
        return (time.process_time() - started) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="a glob of jobs")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print("| job | usual size | ms | ms at ten times | ratio |\n| --- | --- | --- | --- | --- |")
    for name in fnmatch.filter(JOBS, arguments.only):
        set_up, usual, unit = JOBS[name]
        sizes = (usual, 10 * usual)
        runs = [[milliseconds(set_up, size) for size in sizes] for _ in range(arguments.runs)]
        small, large = map(min, zip(*runs, strict=True))
        print(f"| {name} | {usual:,} {unit} | {small:.1f} | {large:.1f} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
