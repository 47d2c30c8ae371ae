"""The turn loop and the everyday tools, as a model meets them in the real command."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pegboard import Reply, Text
from pegboard.testing import WireServer, call
from support import need
from support.repositories import git


def results_of(cli, server, *steps):
    server.script += [*steps, "Done."]
    done = cli("exec", "go")
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    return server.results


def edit(old, new, **more):
    return call("edit", path="f.txt", old_string=old, new_string=new, **more)


def test_files_are_read_in_pages_and_changed_only_as_last_seen(cli, server):
    path = cli.write("f.txt", "")
    path.write_bytes(b"\xef\xbb\xbfx = 1\r\nx = 1\r\n# caf\xe9\r\ny = 2")
    path.chmod(0o755)

    def change_it_behind_its_back(request):
        path.write_bytes(path.read_bytes().replace(b"y = 2", b"y = 3"))
        return edit("y = 2", "y = 4")

    unread, page, ambiguous, everywhere, stale, _, _, _, created = results_of(
        cli,
        server,
        call("write", path="f.txt", content="a guess"),
        call("read", path="f.txt", offset=2, limit=1),
        edit("x = 1", "x = 0"),
        edit("x = 1", "x = 0", replace_all=True),
        change_it_behind_its_back,
        call("read", path="f.txt"),
        [edit("y = 3", "y = 4"), edit("y = 4", "y = 5\nz = 6")],
        call("write", path="new/g.txt", content="fresh"),
    )
    assert "Read it first" in unread
    assert page == "2\tx = 1\n[Lines 2-2 of 4. For more, read with offset=3.]"
    assert "2 places (lines 1, 2)" in ambiguous
    assert everywhere == "Edited f.txt in 2 places."
    assert "Read it again" in stale
    assert path.read_bytes() == b"\xef\xbb\xbfx = 0\r\nx = 0\r\n# caf\xe9\r\ny = 5\r\nz = 6"
    assert path.stat().st_mode & 0o777 == 0o755
    assert (created, (cli.workspace / "new/g.txt").read_text()) == ("Created new/g.txt.", "fresh")


def test_a_bad_call_is_told_how_to_mend_and_the_turn_goes_on(cli, server):
    cli.write("main.py", "pass\n")
    cli.write("blob", "\x7fELF\0\0")
    bad = {
        "There is no tool raed. Did you mean read?": call("raed", path="main.py"),
        "path is missing. Call it as read(path, [offset], [limit]).": call("read"),
        "mian.py does not exist. Did you mean main.py?": call("read", path="mian.py"),
        "binary file": call("read", path="blob"),
    }
    for advice, result in zip(bad, results_of(cli, server, *bad.values()), strict=True):
        assert advice in result


@pytest.mark.parametrize("with_ripgrep", [True, False])
def test_searches_honour_ignore_files(cli, server, tmp_path, with_ripgrep):
    (programs := tmp_path / "bin").mkdir()
    if with_ripgrep:
        shutil.copy(need("rg"), programs)
    cli.environ["PATH"] = str(programs)
    cli.write(".gitignore", "build/\n")
    cli.write("src/app.py", "import os\nneedle = 1\n")
    cli.write("build/app.py", "needle = 1\n")
    searches = [call("grep", pattern="need.e"), call("glob", pattern="*.py"), call("ls")]
    assert results_of(cli, server, searches) == [
        "src/app.py:2:needle = 1",
        "src/app.py",
        ".gitignore\nsrc/\n[Ignored: build/]",
    ]


def test_a_command_is_bounded_in_time_and_output_and_has_no_terminal(cli, server):
    def count_the_saved_lines(request):
        saved = re.search(r"The whole output is in (\S+)\]", server.results[-1])[1]
        assert not Path(saved).is_relative_to(cli.workspace)
        return call("bash", command=f"wc -l < {saved}")

    cli.environ["GIT_EDITOR"] = "vi"
    late, long, counted, left_behind, no_input = results_of(
        cli,
        server,
        call("bash", command="echo early; sleep 600 | cat", timeout=1),
        call("bash", command="seq 100000"),
        count_the_saved_lines,
        call("bash", command="sleep 600 & echo hi"),
        call("bash", command="cat; echo $GIT_EDITOR; read line < /dev/tty"),
    )
    assert late.startswith("early\n[Stopped after 1 s]\nGive it a longer timeout")
    assert (long[:4], long[-7:], len(long) < 50_000) == ("1\n2\n", "100000\n", True)
    assert (counted, left_behind) == ("100000\n", "hi\n")
    assert no_input.startswith("true\n")
    assert no_input.endswith("[Exit status 1]")


def test_a_background_job_is_read_and_stopped(cli, server):
    started, _, output, stopped = results_of(
        cli,
        server,
        call("bash", command="echo serving; touch up; sleep 600", background=True),
        call("bash", command="until [ -e up ]; do sleep 0.01; done"),
        call("job_output", job=1, wait=0.2),
        call("job_stop", job=1),
    )
    assert "job 1" in started
    assert output.startswith("serving\n")
    assert "signal 15" in stopped


MEETING = """
import asyncio
from pegboard import Effects, tool

both = asyncio.Barrier(2)

@tool(effects=Effects())
async def meet() -> str:
    "Only two at once get past this."
    await asyncio.wait_for(both.wait(), 30)
    return "met"

def pegboard_tools():
    return [meet]
"""


def test_read_only_calls_run_together_and_a_broken_plugin_costs_only_itself(cli, server, tmp_path):
    (tmp_path / "meeting.py").write_text(MEETING)
    (tmp_path / "broken.py").write_text("raise RuntimeError('no good')")
    (info := tmp_path / "two-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: two\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pegboard]\nmeeting = meeting\nbroken = broken\n")
    cli.environ["PYTHONPATH"] = str(tmp_path)
    assert results_of(cli, server, [call("meet"), call("meet")]) == ["met", "met"]
    assert "no good" in cli("plugins").stdout


def test_a_reply_cut_for_length_is_continued(cli):
    with WireServer() as wire:
        wire.script += [Reply((Text("One, tw"),), cut_off=True), "o."]
        done = cli("exec", "--no-plugin", "sessions", "--base-url", wire.url, "count")
    assert done.stdout == "One, two.\n"


def test_with_no_sandbox_a_command_is_refused_even_with_yes(cli, server):
    server.script += [call("bash", command="touch ran"), "Done."]
    cli("exec", "--yes", "--no-plugin", "landlock", "--no-plugin", "bubblewrap", "go")
    assert "no sandbox works" in server.results[0]
    assert not (cli.workspace / "ran").exists()


def test_mentions_attach_files_lines_and_folders_but_no_secret(repl, cli, server):
    cli.write("src/a.py", "one\ntwo\nthree\nfour\n")
    cli.write("b.txt", "all of b\n")
    cli.write(".env", "KEY=hunter2\n")
    server.script.append("Seen.")
    terminal = repl()
    terminal.enter("See @b.txt, @src/a.py:2-3, @.env and @src/ please")
    terminal.wait_for("Seen.")
    sent = "".join(each["content"] for each in server.requests[0]["messages"][1:])
    for attached in ("1\tall of b\n", "<attached>\n2\ttwo\n3\tthree\n[", "<attached>\na.py\n"):
        assert attached in sent
    assert "hunter2" not in sent
    assert re.search(r"\.env.*(hidden|denied|Refused)", terminal.text)


@pytest.mark.parametrize(("model", "headless"), [("gpt-x", True), ("any", True), ("any", False)])
def test_the_prompt_and_tools_stay_within_10_kb(cli, server, repl, model, headless):
    git(cli.workspace, "init", "-q", "-b", "feature/a-name-of-the-usual-length")
    for name in ("package.json", "pnpm-lock.yaml", "go.mod", "Cargo.toml", ".venv/bin/python"):
        cli.write(name, "")
    for number in range(200):
        cli.write(f"module_{number}.py", "")
    server.script.append("Hello there.")
    if headless:
        cli("exec", "--model", f"openai-compatible/{model}", "Hi")
    else:
        terminal = repl()
        terminal.enter("Hi")
        terminal.wait_for("Hello there.")
    (request,) = server.requests
    assert "Branch: feature/" in request["messages"][0]["content"]
    sent = json.dumps([request["messages"], request["tools"]], separators=",:", ensure_ascii=False)
    # The scratch folder's name is longer than a project's, and differs from run to run.
    size = len(sent.replace(str(cli.workspace), "/home/someone/code/project").encode())
    assert size <= 10_000
