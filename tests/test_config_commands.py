"""`pegboard config`, `pegboard plugins` and `/reload`."""

import json
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pegboard
from pegboard._plugins.toml_editing import with_value
from pegboard.testing import call
from support import progress

pytestmark = pytest.mark.preloaded


@pytest.fixture
def run(cli):
    del cli.environ["PEGBOARD_MODEL"]

    def run(*words, status=0):
        done = cli(*words)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_show_gives_each_source_and_hides_secrets(cli, run):
    user = cli.home / "config.toml"
    user.write_text("retries = 1\nmax_steps = 2\n[plugins.other]\napi_key = 'hunter2'\n")
    project = cli.write(".pegboard/config.toml", "max_steps = 3\n")
    shown = run("config", "show", "--json", "--trust", "--model", "a/b")
    rows = {row["name"]: (row["value"], row["source"]) for row in json.loads(shown)}
    assert rows["retries"] == (1, str(user))
    assert rows["max_steps"] == (3, str(project))
    assert rows["model"] == ("a/b", "--model")
    assert rows["plugins.bash.timeout"][1] == "default"
    assert "hunter2" not in shown + run("config", "show")
    assert run("config", "get", "max_steps") == "2\n"
    assert "Did you mean model?" in run("config", "get", "modle", status=2)


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_set_keeps_comments_and_the_way_the_file_was_saved(cli, run, mark, end):
    before = "# 私の設定\nmodel  =  'a/b'  # why\n\n[plugins.bash]\n# slow tests\ntimeout = 5\n"
    path = cli.home / "config.toml"
    path.write_bytes((mark + before.replace("\n", end)).encode())
    run("config", "set", "plugins.bash.timeout", "300")
    run("config", "set", "model", "c/d")
    run("plugins", "disable", "search")
    after = before.replace("5", "300").replace("a/b", "c/d")
    after += "\n[plugins.search]\nenabled = false\n"
    assert path.read_bytes().decode() == mark + after.replace("\n", end)
    run("plugins", "enable", "search")
    assert run("config", "get", "plugins.search.enabled") == "true\n"


@pytest.mark.parametrize(
    "words",
    [
        "config set modle x",
        "config set sandbox none --sandbox read-only",
        "config set plugins.bash.timeout soon",
        "config set plugins.bash.enabled maybe",
        "config set retries.more 1",
        "config set profile absent",
        "config set profiles.unused.modle x",
        "config set format 2",
        "plugins disable bsah",
    ],
)
def test_a_wrong_setting_is_refused_and_nothing_is_written(cli, run, words):
    (cli.home / "config.toml").write_text("retries = 1\n")
    run(*words.split(), status=2)
    assert (cli.home / "config.toml").read_text() == "retries = 1\n"


def test_your_own_change_keeps_trust_but_does_not_grant_it_to_anothers(cli, run):
    for steps in "12":
        run("config", "set", "--project", "max_steps", steps)
        assert run("config", "get", "max_steps") == f"{steps}\n"
    cli.write(".mcp.json", "{}")
    run("config", "set", "--project", "max_steps", "3")
    board = pegboard.Board(cli.workspace, environ=cli.environ)
    assert (board.config.max_steps, [*board.trusted_files]) == (3, [".pegboard/config.toml"])
    cli.write(".pegboard/config.toml", "network = true\n")
    assert "pegboard trust" in run("config", "set", "--project", "max_steps", "4")
    assert run("config", "get", "max_steps") == ""


def test_changes_made_at_once_are_all_kept(rig):
    board = pegboard.Board(rig.workspace, only=(), environ=rig.environ)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: board.save_setting(("profiles", name, "yes"), True), "abcdefgh"))
    assert len(tomllib.loads((rig.home / "config.toml").read_text())["profiles"]) == 8


@settings(max_examples=50)
@given(
    st.sampled_from(["", "a = {b = {}}", "a.b.z = 1", "[a.b]\n[z]\n[a.y]", "[a.b.y] # note"]),
    st.text(st.characters(codec="utf-8", exclude_characters="\x1b"), max_size=8),
)
def test_any_text_reads_back_however_the_tables_are_laid_out(layout, text):
    edited = with_value(layout.encode(), ("a", "b", "c", text), text)
    assert tomllib.loads(edited.decode())["a"]["b"]["c"] == {text: text}


LAYOUTS = [
    "a.b.list = [\n  1,  # one\n]\na.z = 0  # two",
    "[a]  # one\nb.list = [1]\ny.z = 0  # two\nz = 0\n",
    "[a.b]\nlist = [1  # one\n]\n[z]\n[a.y]  # two\nz = 0",
    "[[a.b.list]]  # one\nn = 1\n[a.y]\nz = 0\n[[a.b.list]]\nn = 2  # two",
]
KEYS = [("top",), ("a", "new"), ("a", "b", "x", "y"), ("a", "y", "/a b.c", "d"), ("a", "b", "list")]


@settings(max_examples=60)
@given(st.sampled_from(LAYOUTS), st.lists(st.sampled_from(KEYS), max_size=3))
def test_adding_a_key_or_an_item_moves_no_value_and_loses_no_comment(layout, keys):
    data, expected = layout.encode(), tomllib.loads(layout)
    for key in keys:
        table = expected
        for part in key[:-1]:
            table = table.setdefault(part, {})
        item = {"n": 3, "env": {"A": "b"}}
        table[key[-1]] = [*table[key[-1]], item] if key[-1] == "list" else item
        data = with_value(data, key, table[key[-1]])
    assert tomllib.loads(data.decode()) == expected
    assert data.count(b"# one") == data.count(b"# two") == 1


def test_the_schema_covers_plugins_and_profiles(run):
    schema = json.loads(run("config", "schema"))
    valid = jsonschema.Draft202012Validator(schema).is_valid
    assert valid({"model": "a/b", "plugins": {"bash": {"timeout": 5, "enabled": True}, "x": {}}})
    assert not valid({"plugins": {"bash": {"timeuot": 5}}})
    assert not valid({"profiles": {"p": {"sandbox": "none"}}})


def test_the_listing_says_what_each_plugin_supplies(run):
    rows = {row["name"]: row for row in json.loads(run("plugins", "--json"))}
    assert "read" in rows["files"]["supplies"]["tools"]
    assert (rows["files"]["load_ms"] > 0, rows["files"]["version"]) == (
        True,
        version("pegboard-files"),
    )
    listing = run("plugins")
    assert "policies: protection, reveal" in listing
    assert listing.endswith("To add one: pegboard plugins add SOURCE\n")


def test_a_project_switches_configures_and_requires_plugins(cli, server, run):
    text = "\ufeff# 設定\r\nrequired_plugins=['Pegboard_Files']\r\n"
    text += "[ plugins . bash ]\r\nenabled\t= false\r\n"
    text += "[plugins.instructions]\r\nextra_prompt = 'Réponds.'\r\n"
    path = cli.write(".pegboard/config.toml", text)
    words = ["exec", "--trust", "--model", "openai-compatible/m", "go"]
    server.script.append("ok")
    assert progress(run(*words)) == "ok\n"
    assert "Réponds." in server.requests[0]["messages"][0]["content"]
    assert "bash" not in [each["function"]["name"] for each in server.requests[0]["tools"]]

    path.write_text(text.replace("extra_", "extar_"))
    assert run(*words, status=2).startswith(f"pegboard: {path}: line 6: there is no key plugins.")
    path.write_text(text.replace("Pegboard_Files", "acme-lint"))
    assert re.search(
        r"requires acme-lint.* pegboard plugins add acme-lint\n$", run(*words, status=2)
    )
    assert len(server.requests) == 1


def test_a_new_plugin_passes_its_own_tests_and_overwrites_nothing(cli, run):
    assert "pegboard plugins add -e " in run("plugins", "new", "my-tools")
    folder = cli.workspace / "pegboard-my-tools"
    environ = {**cli.environ, "PYTHONPATH": str(folder / "src")}
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, env=environ, check=True)
    assert "exists already" in run("plugins", "new", "my-tools", status=2)
    assert "lowercase" in run("plugins", "new", "../up", status=2)


def test_debug_traces_hook_calls(cli, server):
    server.script.append("ok")
    assert "pegboard_tools of files" in cli("exec", "--debug", "go").stderr


def test_reload_keeps_the_conversation_and_asks_before_it_trusts(cli, server, repl):
    server.script += ["First answer.", "Second answer."]
    terminal = repl("Remember me", columns=300)
    terminal.wait_for("First answer.")
    (cli.home / "config.toml").write_text("modle = 1")
    terminal.enter("/reload")
    terminal.wait_for("Did you mean model?")

    (cli.home / "config.toml").write_text("add_dirs = ['absent']")
    terminal.enter("/reload")
    terminal.wait_for("The settings stay as they were.")

    (cli.home / "config.toml").unlink()
    cli.write(".pegboard/skills/tea/SKILL.md", "---\ndescription: Brews\n---\nWarm the pot.")
    cli.write(".pegboard/commands/again.md", "Again, $1")
    cli.write(".pegboard/config.toml", "temperature = 0.25")
    terminal.enter("/reload")
    terminal.wait_for("are not trusted yet. Trust them?")
    terminal.send("y")
    terminal.wait_for("Reloaded.")
    terminal.enter("/again please")
    terminal.wait_for("Second answer.")
    (request,) = (each for each in server.requests if "Again, please" in str(each["messages"][-1]))
    assert request["temperature"] == 0.25
    assert "tea: Brews" in str(request["messages"][0])
    assert "Remember me" in str(request["messages"])


def test_reload_asks_before_it_stops_a_job(server, repl):
    server.script += [call("bash", command="sleep 600", background=True), "Started."]
    terminal = repl("Start it", columns=200)
    terminal.wait_for("Started.")
    terminal.enter("/tea")
    terminal.wait_for("If you have just added it, run /reload.")
    terminal.enter("/reload")
    terminal.wait_for("A reload stops the background jobs. Go on?")
    terminal.send("n")
    terminal.wait_for("Nothing was reloaded.")
    assert "Stopped" not in terminal.text
