import os
import sys
from contextlib import closing

import pytest

from pegboard import ToolError
from pegboard.testing import Rig, call
from support import lacking
from support.repositories import repository

AUTHOR = {f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
LANDLOCK_ALONE = ("--no-plugin", "bubblewrap")


def in_process(rig, permissions=None, **config):
    rig.environ |= {"HOME": str(rig.home.parent), **AUTHOR}
    plugins = ("bash", "files", "permissions", "bubblewrap", "landlock")
    return rig.start(
        *plugins, allow_all=False, settings={"permissions": permissions or {}}, **config
    )


@pytest.fixture(scope="module", autouse=True)
def _both_backends(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("backends"))) as rig:
        if len(rig.wait(in_process(rig).limits.backends())) < 2:
            lacking("bubblewrap and Landlock do not both work here")


def sh(rig, command):
    return rig.call("bash", command=command)


def test_secrets_are_hidden_from_commands_and_the_file_and_search_tools_alike(cli, start):
    hidden = [".env", "app/.env.local", "../.ssh/id", "../.aws/credentials", "../home/data/log"]
    hidden += ["private/a", "b.key"]
    readable = (".env.example", ".env.test", "../home/skills/a", "../home/cache/output/a", ".envrc")
    for name in (*hidden, *readable):
        cli.write(name, "needle secret" if name in hidden else "needle plain")
    (cli.workspace / "link").symlink_to(".env")
    agent = start(rules='reveal = [".env.test"]\ndeny.read = ["private/", "*.key"] # needle secret')

    for name in (*hidden, "link", "../home/config.toml"):
        assert agent.call("read", path=name).startswith("Refused: the sandbox hides")
        assert "needle" not in agent.sh(f"F={name}; cat $F")
    for name in readable:
        assert "plain" in agent.call("read", path=name)
        assert "plain" in agent.sh(f"cat {name}")
    found = agent.call("grep", pattern="needle", path="..")
    assert "plain" in found
    assert "needle secret" not in found
    assert "credentials" not in agent.call("glob", pattern="../.aws/*")
    assert "credentials" not in agent.call("ls", path="../.aws")


def test_an_env_file_that_is_saved_anew_or_made_later_stays_hidden(cli, start):
    cli.write(".env", "old value")
    agent = start()
    assert not agent.works("cat .env")
    os.replace(cli.write("draft", "new value"), cli.workspace / ".env")
    assert "value" not in agent.sh("cat .env")
    cli.write(".env.production", "later value")
    assert "value" not in agent.sh("cat .env.production")


def test_moving_a_folder_uncovers_nothing_in_it(rig, monkeypatch):
    monkeypatch.setattr("pegboard._workspace.patterns.REST_FACTOR", 1e9)  # as in a large workspace
    rig.write("app/.env", "value")
    rig.write("data/private/a", "value")
    in_process(rig, permissions={"deny": {"read": ["data/private/"]}})
    assert sh(rig, "mv app web; ! mv data other").status == "ok"
    assert "value" not in sh(rig, "cat web/.env */private/a; rm web/.env").text
    assert (rig.workspace / "web/.env").read_text() == "value"


def test_a_file_made_later_beside_a_hidden_folder_can_be_read(rig):
    rig.write("../.ssh/id", "key")
    in_process(rig)
    assert sh(rig, "cat ../.ssh/id").status == "error"
    rig.write("../notes", "later")
    assert sh(rig, "cat ../notes").text == "later"


def test_a_linked_env_file_hides_what_it_leads_to(rig):
    (rig.workspace / ".env").symlink_to(rig.write("../team-settings", "value"))
    in_process(rig)
    assert rig.call("read", path=".env").status == "denied"
    assert "value" not in sh(rig, "cat .env").text


def test_file_tools_write_only_in_the_workspace_and_added_folders_even_with_yes(cli, start):
    repository(cli.workspace)
    cli.write("../added/old", "")
    agent = start("--yes", "--add-dir", "../added")
    for path in ("a", "../added/a", "../a", ".git/hooks/pre-commit", ".pegboard/config.toml"):
        agent.call("write", path=path, content="x")
        assert (cli.workspace / path).exists() == (path in ("a", "../added/a"))


def test_pegboards_own_environment_and_the_file_layer_are_bound_too(rig):
    session = in_process(rig, yes=True, interactive=False)
    assert rig.call("write", path=f"{sys.prefix}/a.pth", content="x").status == "denied"
    with pytest.raises(ToolError):
        rig.wait(session.files.write(".pegboard/config.toml", b"x"))


def test_a_folder_above_pegboards_config_cannot_be_swapped(rig):
    rig.environ["PEGBOARD_HOME"] = str(rig.workspace / "dot/pegboard")
    in_process(rig)
    assert sh(rig, "mv dot other").status == "error"
    assert sh(rig, "echo > dot/pegboard/config.toml").status == "error"
    assert sh(rig, "touch dot/else").status == "ok"


def test_read_only_mode_leaves_only_the_temporary_folder(rig):
    session = in_process(rig, sandbox="read-only")
    assert sh(rig, "touch a").status == "error"
    assert sh(rig, "touch $TMPDIR/a").status == "ok"
    session.limits.mode = "workspace-write"
    assert sh(rig, "touch a").status == "ok"


def test_variables_that_look_secret_or_hold_a_providers_key_are_left_out(cli, start):
    dropped = {"OPENAI_API_KEY", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "MY_THING"}
    dropped |= {"WORK_LLM", "DATABASE_URL"}
    kept = {"TOKENIZERS_PARALLELISM", "KEYBOARD", "GIT_CONFIG_KEY_0", "NPM_TOKEN"}
    cli.environ |= dict.fromkeys(dropped | kept, "a") | {"DATABASE_URL": "postgres://u:p@db/a"}
    rules = f"""
        secret_variables = ["MY_*"]
        keep_variables = ["NPM_TOKEN"]
        [plugins.openai.endpoints.work]
        base_url = "{cli.environ["PEGBOARD_BASE_URL"]}"
        key_variable = 'WORK_LLM'"""
    names = set(start(rules=rules).sh("compgen -e").split())
    assert (names & dropped, kept - names) == (set(), set())


def test_under_landlock_alone_the_gap_and_any_change_are_reported(cli, server):
    repository(cli.workspace)
    server.script += [call("bash", command=f"touch {name}") for name in ("a", ".git/hooks/b")]
    server.script.append("Done.")
    told = cli("exec", *LANDLOCK_ALONE, "Go.").stderr
    assert told.count("See pegboard doctor") == 1
    assert "A command changed protected files: .git/hooks/b." in told
    assert ["protected" in result for result in server.results] == [False, True]


def test_pegboard_sandbox_passes_streams_and_status_through(cli):
    ran = cli("sandbox", "--", "sh", "-c", "cat; seq 100000; echo e >&2; exit 3", stdin="in\n")
    assert (ran.returncode, ran.stderr) == (3, "e\n")
    assert ran.stdout.split() == ["in", *map(str, range(1, 100001))]


def test_hidden_files_are_named_once_each_and_only_where_they_may_explain_a_result(rig):
    rig.write(".env", "A=1")
    rig.write("secrets/key", "needle")
    in_process(rig, {"deny": {"read": ["./.env", "./secrets/**", "./missing/**"]}})
    env = "[Hidden from commands, which get no variables from them: .env. Only the user can"
    notes = {
        "echo 'a; b' | grep a 2>&1": [],
        "git status --short": [],
        "sh -c true": [f"{env} reveal them.]"],
        "sh -c :": [],
        "grep -rs needle .": [
            "[Hidden by the user's rules, so searches find nothing there: secrets/]",
            "[Hidden, in case it matters: .env]",
        ],
        "grep -rs needle . | head": ["[Hidden, in case it matters: .env, secrets/]"],
        "cat nothing": [],
    }
    rig.run("Go", *(call("bash", command=command) for command in notes), "Done.")
    results = [result for each in rig.model.requests[-1].messages for result in each.results]
    found = [[line for line in each.text.split("\n") if "[Hidden" in line] for each in results]
    assert found == list(notes.values())


def test_the_note_on_hidden_files_stays_out_of_the_users_message(cli, server):
    cli.write(".env", "A=1")
    cli.write(".claude/commands/go.md", "One !`sh -c 'echo 1'` two !`sh -c 'echo 2'` end")
    server.script.append("Done.")
    cli("exec", "--trust", "/go")
    sent = str(server.requests[0]["messages"][1:])
    assert ("One 1 two 2 end" in sent, sent.count("[Hidden from commands")) == (True, 1)
