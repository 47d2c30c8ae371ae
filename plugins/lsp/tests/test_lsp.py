import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import support
from pegboard.testing import call
from pegboard_lsp._pool import Pool

HERE = Path(__file__).parent
PROGRAMS = f"{HERE / 'node_modules/.bin'}{os.pathsep}{Path(sys.executable).parent}"
PATIENT = {"wait": 90, "start_wait": 150}
AWKWARD = {"command": [sys.executable, str(HERE / "awkward_server.py")], "extensions": ["odd"]}
others = pytest.mark.opt_in("PEGBOARD_TEST_SERVERS")


def start(rig, program=None, **settings):
    rig.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    if program and not shutil.which(program, path=rig.environ["PATH"]):
        support.lacking(f"{program} is not installed (npm install in {HERE} gives Node's)")
    plugins = ("files", "bash", "lsp", "landlock", "bubblewrap")
    session = rig.start(*plugins, settings={"lsp": {**PATIENT, **settings}})
    if gap := rig.wait(session.limits.gap()):
        support.lacking(gap)


def seen(rig, name, content):
    path = rig.write(name, content)
    rig.call("read", path=name)
    return path


def edit(rig, name, old, new):
    result = rig.call("edit", path=name, old_string=old, new_string=new)
    assert result.status == "ok"
    return result.text.removeprefix(f"Edited {name}.").strip()


def until(rig, condition):
    async def poll():
        while not await condition():
            await asyncio.sleep(0.02)

    rig.wait(asyncio.wait_for(poll(), 60))


def shows(rig, text):
    async def condition():
        return text in await rig.session.commands["lsp"].run("")

    until(rig, condition)


PYTHON = ("a.py", "def f() -> int:\n    return 1234\n", "missing", {})
SOURCES = {
    "ty": PYTHON,
    "ruff": PYTHON,
    "pyright-langserver": PYTHON,
    "basedpyright-langserver": PYTHON,
    "typescript-language-server": ("a.ts", "//\nexport const a: number = 1234;\n", "'text'", {}),
    "gopls": ("a.go", "package a\nvar A int = 1234\n", "missing", {"go.mod": "module a\n"}),
    "rust-analyzer": (
        "src/lib.rs",
        "pub fn f() -> i32 {\n    1234\n}\n",
        "true",
        {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n'},
    ),
    "clangd": ("a.c", "int f(void) {\n  return 1234;\n}\n", "missing", {}),
}
OPT_IN = ("basedpyright-langserver", "gopls", "rust-analyzer", "clangd")


@pytest.mark.parametrize(
    "program", [pytest.param(each, marks=[others] * (each in OPT_IN)) for each in SOURCES]
)
def test_a_real_server_tells_of_a_break_and_then_of_its_mending(rig, program):
    name, source, mistake, files = SOURCES[program]
    second_choice = {"command": [program, "server" if program == "ruff" else "--stdio"]}
    chosen = name == "a.py" and program != "ty"
    start(rig, program, servers={"python": second_choice} if chosen else {})
    for each in files.items():
        rig.write(*each)
    seen(rig, name, source)
    short = program.removesuffix("-langserver")
    assert edit(rig, name, "1234", mistake).startswith(f"[{short} finds new errors:]\n{name}:2:")
    assert rig.call("lsp", action="diagnostics", path=name).text.startswith(f"{name}:2:")
    assert edit(rig, name, mistake, "5") == f"[{short}: no errors are left in {name}.]"
    assert edit(rig, name, "5", "6") == ""


def test_old_errors_are_not_news_even_when_they_move(rig):
    start(rig, "ty")
    seen(rig, "a.py", "x = 1\nprint(gone)\n")
    assert edit(rig, "a.py", "x = 1", "\n\nx = 2") == ""
    (error,) = edit(rig, "a.py", "x = 2", "x = gone").splitlines()[1:]
    assert error.startswith("a.py:3:5 ")


def test_a_patch_is_judged_as_a_whole(rig):
    start(rig, "ty")
    seen(rig, "a.py", "x = 1\n")
    lines = "*** Update File: a.py\n-x = 1\n+from b import x\n*** Add File: b.py\n+x = gone"
    text = rig.call("apply_patch", patch=f"*** Begin Patch\n{lines}\n*** End Patch").text
    assert "b.py:1:5" in text
    assert "a.py:" not in text


def test_what_commands_change_is_noticed_in_open_files_and_in_others(rig):
    start(rig, "ty")
    rig.write("lib.py", "one = 1\n")
    seen(rig, "a.py", "import lib\nprint(lib.one, 1)\n")
    assert edit(rig, "a.py", "1)", "2)") == ""
    rig.call("bash", command="echo 'two = 2' >> lib.py")
    assert edit(rig, "a.py", "lib.one", "lib.two") == ""
    assert "a.py:3:1" in rig.call("bash", command="echo gone >> a.py").text
    assert rig.call("bash", command="echo hi").text == "hi\n"


def test_a_command_is_told_its_own_errors_in_a_file_that_was_only_read(rig):
    start(rig, "ty")
    seen(rig, "a.py", "x = 1\n")
    rig.write("a.py", "x = the_users\n")
    commands = (call("bash", command=each) for each in ("true", "echo the_models >> a.py"))
    rig.run("go", *commands, "Done.")
    assert rig.results[0].text == "(no output)"
    assert "the_models" in rig.results[1].text
    assert "the_users" not in rig.results[1].text


@pytest.mark.parametrize("program", ["ty", "typescript-language-server"])
def test_a_file_as_windows_saves_it_and_with_an_odd_name_gives_the_same_line(rig, program):
    name, source, mistake, _ = SOURCES[program]
    name = f"my café [1] #%/{name}"
    start(rig, program)
    seen(rig, name, "\ufeff" + source.replace("\n", "\r\n"))
    assert edit(rig, name, "1234", mistake).splitlines()[1].startswith(f"{name}:2:")


def test_the_tool_finds_its_way_in_code(rig):
    start(rig, "ty")
    rig.write("lib.py", 'class Box:\n    def open(self) -> int:\n        "Lifts the lid."\n')
    rig.write("a.py", 'from lib import Box\nprint("😀😀😀😀😀😀", Box().open())\n')

    def ask(action, path="a.py", **more):
        return rig.call("lsp", action=action, path=path, **more).text

    assert ask("definition", symbol="open", line=2) == "lib.py:2: def open(self) -> int:"
    assert "a.py:2: print(" in ask("references", "lib.py", symbol="Box")
    assert "Lifts the lid." in ask("hover", symbol="open")
    assert ask("symbols", "lib.py") == "1\tBox\n2\t  open"
    assert "lib.py:1: class Box:" in ask("symbols", symbol="Box")
    assert ask("hover", symbol="open", line=1) == "open is not on line 1."
    assert "needs symbol" in ask("definition")
    assert "does not exist" in ask("symbols", "b.py")


def test_only_errors_of_this_version_and_file_are_told_and_they_are_capped(rig):
    start(rig, servers={"odd": AWKWARD})
    seen(rig, "a.odd", "one\n")
    assert edit(rig, "a.odd", "one", "a hint") == ""
    lines = edit(rig, "a.odd", "a hint", "\n".join([f"BAD {'x' * 1000}"] * 500)).splitlines()
    assert (len(lines), lines[-1]) == (22, "[and 480 more]")
    assert max(map(len, lines)) < 400


def test_silence_is_unknown_and_the_errors_are_told_with_the_next_edit(rig):
    start(rig, servers={"odd": AWKWARD}, wait=0.1)
    path = seen(rig, "a.odd", "one\n")
    edit(rig, "a.odd", "one", "two")
    assert "unknown" in edit(rig, "a.odd", "two", "BAD\nSILENCE")
    assert path.read_text() == "BAD\nSILENCE\n"
    (server,) = rig.session.state(Pool).servers.values()
    server.warm = False  # so that the patient limit holds, however slow this computer is
    assert edit(rig, "a.odd", "SILENCE", "talk").endswith("a.odd:1:1 BAD")


def test_many_calls_at_once_start_one_server_which_stops_when_idle(rig):
    start(rig, servers={"odd": {**AWKWARD, "markers": ["root"]}}, idle=0.2)
    names = [f"{n}/a.odd" for n in range(11)]
    for name in ("root", "3/root", *names):
        rig.write(name, "one\n")
    rig.call("bash", command="true")
    assert "not needed yet" in rig.command("/lsp").splitlines()[0]
    rig.run("go", [call("read", path=name) for name in names], "done")
    shows(rig, "stopped while idle")
    assert [path.read_text() for path in rig.workspace.rglob("starts")] == ["started\n"]
    assert edit(rig, names[0], "one", "BAD").endswith("BAD")


def test_a_crashed_server_is_started_again_but_not_for_ever(rig):
    start(rig, servers={"odd": AWKWARD})
    seen(rig, "a.odd", "one\n")
    assert "status 3" in edit(rig, "a.odd", "one", "CRASH")
    shows(rig, "failed")
    assert edit(rig, "a.odd", "CRASH", "BAD").endswith("BAD")
    for old, new in [("BAD", "CRASH"), ("CRASH", "CRASH again")]:
        assert "unknown" in edit(rig, "a.odd", old, new)
        shows(rig, "failed")
    assert edit(rig, "a.odd", "CRASH", "BAD") == ""
    assert any("is off" in notice for notice in rig.notices)
    rig.command("/lsp restart")
    assert "BAD again" in rig.call("lsp", action="diagnostics", path="a.odd").text


def test_the_projects_own_server_is_found_and_runs_in_the_sandbox(rig):
    script = f"#!/bin/sh\ntouch inside {rig.home}/outside\n"
    rig.write(".venv/bin/ty", script).chmod(0o755)
    start(rig)
    seen(rig, "a.py", "")
    shows(rig, "ty in .: failed")
    assert (rig.workspace / "inside").exists()
    assert not (rig.home / "outside").exists()


def test_doctor_tries_each_server_and_says_how_to_install_one(cli):
    off = "".join(f"{name}.enabled = false\n" for name in ("typescript", "rust", "c"))
    (cli.home / "config.toml").write_text(f"[plugins.lsp.servers]\n{off}")
    cli.write(".venv/bin/gopls", "#!/bin/sh\necho broken >&2\n").chmod(0o755)
    rows = {row["name"]: row for row in json.loads(cli("doctor", "--json").stdout)}
    assert "/ty: start" in rows["python"]["detail"]
    assert not rows["go"]["ok"]
    assert rows["go"]["advice"].startswith("go install")
    assert "rust" not in rows
