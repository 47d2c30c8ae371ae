import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import support
from pegboard.testing import call

pytestmark = pytest.mark.preloaded

HERE = Path(__file__).parent
PATIENT = {"wait": 90, "start_wait": 150}
AWKWARD = f"""
odd.command = {json.dumps([sys.executable, str(HERE / "awkward_server.py")])}
odd.extensions = ["odd"]
odd.markers = ["root"]
"""
others = pytest.mark.opt_in("PEGBOARD_TEST_SERVERS")


def configure(cli, servers=AWKWARD, **settings):
    lines = "".join(f"{key} = {value}\n" for key, value in (PATIENT | settings).items())
    (cli.home / "config.toml").write_text(f"[plugins.lsp]\n{lines}[plugins.lsp.servers]\n{servers}")


def need(cli, program):
    if not shutil.which(program, path=cli.environ["PATH"]):
        support.lacking(f"{program} is not installed (npm install in {HERE} gives Node's)")


@pytest.fixture
def run(cli, server):
    """Runs a turn of these steps. Gives each result, or only what was added to an edit's."""
    cli.environ["PATH"] = f"{HERE / 'node_modules/.bin'}{os.pathsep}{cli.environ['PATH']}"
    cli.environ["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    configure(cli)

    def run(*steps):
        server.script += [*steps, "Done."]
        done = cli("exec", "go")
        assert done.stdout == "Done.\n", done.stderr
        return [r.partition("\n\n")[2] if r.startswith("Edited") else r for r in server.results]

    return run


def read(name):
    return call("read", path=name)


def edit(name, old, new):
    return call("edit", path=name, old_string=old, new_string=new)


def shell(command):
    return call("bash", command=command)


def ask(action, path, **more):
    return call("lsp", action=action, path=path, **more)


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
def test_a_real_server_tells_of_a_break_and_then_of_its_mending(cli, run, program):
    need(cli, program)
    name, source, mistake, files = SOURCES[program]
    if name == "a.py" and program != "ty":
        command = [program, "server" if program == "ruff" else "--stdio"]
        configure(cli, f"python.command = {command}")
    for each in {**files, name: source}.items():
        cli.write(*each)
    _, broken, asked, mended, harmless = run(
        read(name),
        edit(name, "1234", mistake),
        ask("diagnostics", name),
        edit(name, mistake, "5"),
        edit(name, "5", "6"),
    )
    short = program.removesuffix("-langserver")
    assert broken.startswith(f"[{short} finds new errors:]\n{name}:2:")
    assert asked.startswith(f"{name}:2:")
    assert (mended, harmless) == (f"[{short}: no errors are left in {name}.]", "")


@pytest.mark.parametrize("program", ["ty", "typescript-language-server"])
def test_a_file_as_windows_saves_it_and_with_an_odd_name_gives_the_same_line(cli, run, program):
    need(cli, program)
    name, source, mistake, _ = SOURCES[program]
    name = f"my café [1] #%/{name}"
    cli.write(name, "\ufeff" + source.replace("\n", "\r\n"))
    _, broken = run(read(name), edit(name, "1234", mistake))
    assert broken.splitlines()[1].startswith(f"{name}:2:")


def test_old_errors_are_not_news_even_when_they_move(cli, run):
    cli.write("a.py", "x = 1\nprint(gone)\n")
    steps = edit("a.py", "x = 1", "\n\nx = 2"), edit("a.py", "x = 2", "x = gone")
    _, moved, broken = run(read("a.py"), *steps)
    (error,) = broken.splitlines()[1:]
    assert (moved, error[:9]) == ("", "a.py:3:5 ")


def test_a_patch_is_judged_as_a_whole(cli, run):
    cli.write("a.py", "x = 1\n")
    lines = "*** Update File: a.py\n-x = 1\n+from b import x\n*** Add File: b.py\n+x = gone"
    _, told = run(
        read("a.py"), call("apply_patch", patch=f"*** Begin Patch\n{lines}\n*** End Patch")
    )
    assert "b.py:1:5" in told
    assert "a.py:" not in told


def test_what_commands_change_is_noticed_in_open_files_and_in_others(cli, run):
    cli.write("lib.py", "one = 1\n")
    cli.write("a.py", "import lib\nprint(lib.one, 1)\n")
    _, first, _, second, broken, harmless = run(
        read("a.py"),
        edit("a.py", "1)", "2)"),
        shell("echo 'two = 2' >> lib.py"),
        edit("a.py", "lib.one", "lib.two"),
        shell("echo gone >> a.py"),
        shell("echo hi"),
    )
    assert (first, second, harmless) == ("", "", "hi\n")
    assert "a.py:3:1" in broken


def test_a_command_is_not_told_of_the_errors_that_the_user_made_between_turns(cli, server, repl):
    configure(cli)
    cli.write("a.py", "x = 1\n")
    server.script += [read("a.py"), "Seen.", shell("true"), shell("echo models >> a.py"), "Ran."]
    terminal = repl("look")
    terminal.wait_for("Seen.")
    terminal.wait_until_idle()
    cli.write("a.py", "x = users\n")
    terminal.enter("go on")
    terminal.wait_for("Ran.", 150)
    _, harmless, broken = server.results
    assert (harmless, "models" in broken, "users" in broken) == ("(no output)", True, False)


def test_the_tool_finds_its_way_in_code(cli, run):
    cli.write("lib.py", 'class Box:\n    def open(self) -> int:\n        "Lifts the lid."\n')
    cli.write("a.py", 'from lib import Box\nprint("😀😀😀😀😀😀", Box().open())\n')
    cases = [
        (ask("definition", "a.py", symbol="open", line=2), "lib.py:2: def open(self) -> int:"),
        (ask("references", "lib.py", symbol="Box"), "a.py:2: print("),
        (ask("hover", "a.py", symbol="open"), "Lifts the lid."),
        (ask("symbols", "lib.py"), "1\tBox\n2\t  open"),
        (ask("symbols", "a.py", symbol="Box"), "lib.py:1: class Box:"),
        (ask("hover", "a.py", symbol="open", line=1), "open is not on line 1."),
        (ask("definition", "a.py"), "needs symbol"),
        (ask("symbols", "b.py"), "does not exist"),
    ]
    for (_, wanted), result in zip(cases, run(*(step for step, _ in cases)), strict=True):
        assert wanted in result


def test_only_errors_of_this_version_and_file_are_told_and_they_are_capped(cli, run):
    cli.write("a.odd", "one\n")
    flood = "\n".join([f"BAD {'x' * 1000}"] * 500)
    steps = edit("a.odd", "one", "a hint"), edit("a.odd", "a hint", flood)
    _, hinted, flooded = run(read("a.odd"), *steps)
    lines = flooded.splitlines()
    assert (hinted, len(lines), lines[-1]) == ("", 22, "[and 480 more]")
    assert max(map(len, lines)) < 400


def test_silence_is_unknown_and_the_edit_stands(cli, run):
    configure(cli, wait=0.1)
    path = cli.write("a.odd", "one\n")
    *_, told = run(read("a.odd"), edit("a.odd", "one", "two"), edit("a.odd", "two", "SILENCE"))
    assert "no answer in 0.1 s" in told
    assert "unknown" in told
    assert path.read_text() == "SILENCE\n"


def test_errors_that_a_starting_server_missed_are_told_with_the_next_edit(cli, run):
    configure(cli, start_wait=0.1)
    cli.write("a.odd", "one\n")
    cli.write("b.odd", "one\n")
    _, missed, _, told = run(
        read("a.odd"),
        edit("a.odd", "one", "BAD\nSILENCE"),
        ask("diagnostics", "b.odd"),
        edit("a.odd", "SILENCE", "talk"),
    )
    assert "unknown" in missed
    assert told.endswith("a.odd:1:1 BAD")


def test_sub_agents_share_their_parents_server_and_it_hears_what_they_broke(cli, server, run):
    cli.write("a.odd", "BAD of old\none\n")
    task = call("task", agent="build", prompt="Go")
    first = [task, read("a.odd"), edit("a.odd", "one", "BAD and new"), "Changed."]
    changed, _ = run(*first, task, ask("diagnostics", "a.odd"), "Looked.")
    assert changed.endswith("finds new errors:]\na.odd:2:1 BAD and new")
    assert (cli.workspace / "starts").read_text() == "started\n"


def test_a_sub_agent_that_may_read_less_has_a_server_of_its_own(cli, server, run):
    (cli.home / "agents").mkdir()
    (cli.home / "agents/blind.md").write_text("---\npermissions:\n  deny.read: [lib.py]\n---\n")
    cli.write("lib.py", 'def f():\n    "Hush."\n')
    cli.write("a.py", "from lib import f\n")
    hover = ask("hover", "a.py", symbol="f")
    own, _ = run(hover, call("task", agent="blind", prompt="Go"), hover, "Looked.")
    assert "Hush." in own
    assert "Hush." not in json.dumps(server.requests[-2])


def shows(terminal, state):
    """Ask `/lsp` until it gives this state."""

    def look():
        listings = terminal.text.count("\nodd ")
        terminal.send("/lsp")
        support.eventually(lambda: "/lsp" in terminal.text.rpartition("\nc ")[2])
        terminal.enter(" ")
        support.eventually(lambda: terminal.text.count("\nodd ") > listings)
        return state in terminal.text.rpartition("\nodd ")[2].partition("\n")[0]

    terminal.wait_until_idle()
    support.eventually(look, 90)


def turn(terminal, server, *steps):
    """Gives the last result."""
    server.script += [*steps, answer := f"Done after {len(server.requests)}."]
    terminal.enter(f"go on from {len(server.requests)}")
    terminal.wait_for(answer, 150)
    terminal.wait_until_idle()
    return server.results[-1]


def test_many_reads_at_once_start_one_server_which_stops_when_idle(cli, server, repl):
    configure(cli, idle=0.2)
    names = [f"{n}/a.odd" for n in range(11)]
    for name in ("root", "3/root", *names):
        cli.write(name, "one\n")
    terminal = repl(columns=200)
    shows(terminal, "not needed yet")
    turn(terminal, server, [*map(read, names)])
    shows(terminal, "stopped while idle")
    assert [path.read_text() for path in cli.workspace.rglob("starts")] == ["started\n"]
    assert turn(terminal, server, edit(names[0], "one", "BAD")).endswith("BAD")


def test_a_crashed_server_is_started_again_but_not_for_ever(cli, server, repl):
    configure(cli)
    cli.write("a.odd", "one\n")
    terminal = repl(columns=200)
    assert "status 3" in turn(terminal, server, read("a.odd"), edit("a.odd", "one", "CRASH"))
    shows(terminal, "failed")
    assert turn(terminal, server, edit("a.odd", "CRASH", "BAD")).endswith("BAD")
    shows(terminal, "running")
    for old, new in [("BAD", "CRASH"), ("CRASH", "CRASH again")]:
        assert "unknown" in turn(terminal, server, edit("a.odd", old, new))
        shows(terminal, "failed")
    assert turn(terminal, server, edit("a.odd", "CRASH", "BAD")) == "Edited a.odd."
    assert "is off" in terminal.text
    terminal.enter("/lsp restart")
    terminal.wait_for("starts again")
    assert "BAD again" in turn(terminal, server, ask("diagnostics", "a.odd"))


def test_a_message_of_any_length_is_not_waited_for(cli, run):
    cli.write("a.odd", "one\n")
    assert "over 64 MiB" in run(read("a.odd"), edit("a.odd", "one", "FLOOD"))[1]


def test_the_projects_own_server_is_found_and_runs_in_the_sandbox(cli, run):
    outside = cli.workspace.parent / "outside"
    cli.write(".venv/bin/ty", f"#!/bin/sh\ntouch inside {outside}\n").chmod(0o755)
    cli.write("a.py", "")
    assert "unknown" in run(ask("diagnostics", "a.py"))[0]
    assert (cli.workspace / "inside").exists()
    assert not outside.exists()


def test_doctor_and_lsp_say_how_to_install_a_server(cli):
    off = "".join(f"{name}.enabled = false\n" for name in ("typescript", "rust", "c"))
    configure(cli, f"{off}zig = {{ command = ['no-zls'], extensions = ['zig'] }}")
    cli.write(".venv/bin/gopls", "#!/bin/sh\necho broken >&2\n").chmod(0o755)
    rows = {row["name"]: row for row in json.loads(cli("doctor", "--json").stdout)}
    assert "/ty: start" in rows["python"]["detail"]
    assert not rows["go"]["ok"]
    assert rows["go"]["advice"].startswith("go install")
    assert "rust" not in rows
    assert "missing: install no-zls" in cli("exec", "/lsp").stdout


def test_a_server_that_only_checks_files_names_one_that_can_do_more(cli, run):
    need(cli, "ruff")
    configure(cli, "")
    programs = cli.workspace / ".venv/bin"
    programs.mkdir(parents=True)
    (programs / "ruff").symlink_to(shutil.which("ruff", path=cli.environ["PATH"]))
    ty = shutil.which("ty", path=cli.environ["PATH"])
    cli.environ["PATH"] = os.defpath
    cli.write("a.py", "def f(): ...\n")
    rename = ask("rename", "a.py", symbol="f", new_name="g")
    refused, _, _ = run(rename, shell(f"ln -s {ty} .venv/bin/ty"), rename)
    assert "ruff: it cannot do this. Use grep, or get a server that can: pip install ty" in refused
    assert (cli.workspace / "a.py").read_text() == "def g(): ...\n"


def test_a_new_error_that_looks_like_an_old_one_is_named_at_its_own_line(cli, run):
    need(cli, "ty")
    cli.write("a.py", "x = 1\ny = 2\nmissing\n")
    _, told = run(read("a.py"), edit("a.py", "x = 1\n", "missing\nx = 1\n"))
    assert told.startswith("[ty finds new errors:]\na.py:1:")
    assert "a.py:4:" not in told
