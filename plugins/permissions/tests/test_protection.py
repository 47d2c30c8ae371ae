import os
import subprocess
import sys

import pytest

from pegboard import ToolError
from support import lacking, need

IDENTITY = ("-c", "user.name=test", "-c", "user.email=test@example.test")
COMMIT = "git add -A && git commit -qm second"


def start(rig, *more, backends=("bubblewrap", "landlock"), permissions=None, **config):
    rig.environ |= {"HOME": str(rig.home.parent)}
    rig.environ |= {
        f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    plugins = ("bash", "files", "permissions", *backends, *more)
    session = rig.start(
        *plugins, allow_all=False, settings={"permissions": permissions or {}}, **config
    )
    if len(rig.wait(session.limits.backends())) < len(backends):
        lacking(f"not all of {backends} work here")
    return session


def git(folder, *arguments):
    return subprocess.check_output([need("git"), "-C", folder, *IDENTITY, *arguments], text=True)


def repository(folder):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-qm", "first", "--allow-empty")


def sh(rig, command):
    return rig.call("bash", command=command)


def test_secrets_are_hidden_from_the_file_and_search_tools_too(rig):
    for name in (".env", "app/.env.local", "../.ssh/id", "../home/data/log", "private/a", "b.key"):
        rig.write(name, "needle secret")
    readable = (".env.example", ".env.test", "../home/skills/a", "../home/cache/output/a", ".envrc")
    for name in readable:
        rig.write(name, "needle plain")
    (rig.workspace / "link").symlink_to(".env")
    start(
        rig,
        "search",
        permissions={"reveal": [".env.test"], "deny": {"read": ["private/", "*.key"]}},
    )

    for name in (
        ".env",
        "link",
        "app/.env.local",
        "../.ssh/id",
        "../home/data/log",
        "private/a",
        "b.key",
    ):
        assert rig.call("read", path=name).status == "denied"
        assert "secret\n" not in sh(rig, f"F={name}; cat $F; echo").text
    for name in readable:
        assert "plain" in rig.call("read", path=name).text
        assert "plain" in sh(rig, f"cat {name}").text
    found = rig.call("grep", pattern="needle", path="..").text
    assert "plain" in found
    assert "needle secret" not in found


def test_an_env_file_that_is_saved_anew_or_made_later_stays_hidden(rig):
    rig.write(".env", "old value")
    start(rig)
    assert sh(rig, "cat .env").status == "error"
    os.replace(rig.write("draft", "new value"), rig.workspace / ".env")
    assert "value" not in sh(rig, "cat .env").text
    rig.write(".env.production", "later value")
    assert "value" not in sh(rig, "cat .env.production").text


def test_moving_a_folder_uncovers_nothing_in_it(rig, monkeypatch):
    monkeypatch.setattr("pegboard._workspace.hiding.REST_FACTOR", 1e9)  # as in a large workspace
    rig.write("app/.env", "value")
    rig.write("data/private/a", "value")
    start(rig, permissions={"deny": {"read": ["data/private/"]}})
    assert sh(rig, "mv app web; ! mv data other").status == "ok"
    assert "value" not in sh(rig, "cat web/.env */private/a; rm web/.env").text
    assert (rig.workspace / "web/.env").read_text() == "value"


def test_a_file_made_later_beside_a_hidden_folder_can_be_read(rig):
    rig.write("../.ssh/id", "key")
    start(rig)
    assert sh(rig, "cat ../.ssh/id").status == "error"
    rig.write("../notes", "later")
    assert sh(rig, "cat ../notes").text == "later"


def test_a_linked_env_file_hides_what_it_leads_to(rig):
    (rig.workspace / ".env").symlink_to(rig.write("../team-settings", "value"))
    start(rig)
    assert rig.call("read", path=".env").status == "denied"
    assert "value" not in sh(rig, "cat .env").text


def test_file_tools_cannot_write_protected_paths_even_with_yes(rig):
    repository(rig.workspace)
    session = start(rig, yes=True, interactive=False)
    for path in (".git/hooks/pre-commit", ".pegboard/config.toml", f"{sys.prefix}/a.pth"):
        assert rig.call("write", path=path, content="x").status == "denied"
    with pytest.raises(ToolError):
        rig.wait(session.files.write(".pegboard/config.toml", b"x"))


def test_a_folder_above_pegboards_config_cannot_be_swapped(rig):
    rig.environ["PEGBOARD_HOME"] = str(rig.workspace / "dot/pegboard")
    start(rig)
    assert sh(rig, "mv dot other").status == "error"
    assert sh(rig, "echo > dot/pegboard/config.toml").status == "error"
    assert sh(rig, "touch dot/else").status == "ok"


def test_read_only_mode_leaves_only_the_temporary_folder(rig):
    session = start(rig, sandbox="read-only")
    assert sh(rig, "touch a").status == "error"
    assert sh(rig, "touch $TMPDIR/a").status == "ok"
    session.limits.mode = "workspace-write"
    assert sh(rig, "touch a").status == "ok"


def test_variables_that_look_secret_are_left_out(rig):
    dropped = {"OPENAI_API_KEY", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "MY_THING"}
    kept = {"TOKENIZERS_PARALLELISM", "KEYBOARD", "GIT_CONFIG_KEY_0", "NPM_TOKEN"}
    rig.environ |= dict.fromkeys(dropped | kept, "a") | {"DATABASE_URL": "postgres://u:p@db/a"}
    start(rig, permissions={"secret_variables": ["MY_*"], "keep_variables": ["NPM_TOKEN"]})
    names = set(sh(rig, "compgen -e").text.split())
    assert (names & (dropped | {"DATABASE_URL"}), kept - names) == (set(), set())


def test_a_providers_key_is_left_out_whatever_its_variable_is_called(rig):
    rig.environ["WORK_LLM"] = "a key"
    endpoint = {"base_url": "https://llm.example.test/v1", "key_variable": "WORK_LLM"}
    settings = {"openai": {"endpoints": {"work": endpoint}}}
    session = rig.start("permissions", "openai", settings=settings)
    assert "WORK_LLM" not in session.processes.environ


@pytest.mark.parametrize("backends", [("bubblewrap", "landlock"), ("landlock",)], ids="+".join)
@pytest.mark.parametrize("linked", [False, True], ids=["plain", "worktree"])
def test_git_commit_works_after_one_approval_and_stays_sandboxed(rig, backends, linked):
    main = rig.workspace.with_name("main") if linked else rig.workspace
    repository(main)
    if linked:
        git(main, "worktree", "add", "-q", rig.workspace)
    rig.write("a.txt", "a")
    start(rig, backends=backends)
    assert "a.txt" in sh(rig, "git status --short").text
    assert not rig.questions

    rig.answers.append("y")
    result = sh(rig, f"{COMMIT} && ! touch ../outside")
    assert result.status == "ok", result.text
    assert "protected files" not in result.text
    assert len(rig.questions) == 1
    assert git(rig.workspace, "log", "--format=%s", "--name-only").split() == [
        "second",
        "a.txt",
        "first",
    ]
    assert not (main / ".git/commondir").exists()


def test_git_passes_over_the_stand_in_for_a_missing_settings_folder(rig):
    repository(rig.workspace)
    rig.write("new", "")
    start(rig, yes=True)
    for command in ("git stash -u && git stash pop && test -f new", "git clean -fd"):
        assert sh(rig, command).status == "ok"
    rig.write(".pegboard/skills/a", "made later")
    assert sh(rig, "cat .pegboard/skills/a").text == "made later"
    assert sh(rig, "touch .pegboard/b").status == "error"


def test_a_push_is_recorded_and_git_failures_that_the_sandbox_causes_are_explained(rig):
    repository(rig.workspace)
    rig.write(".env.test", "a")
    git(rig.workspace, "add", "-A")
    git(rig.workspace, "commit", "-qm", "second")
    git(rig.workspace, "init", "-q", "--bare", "remote")
    git(rig.workspace, "remote", "add", "origin", "./remote")
    start(rig, yes=True)
    assert "config is read-only" in sh(rig, "git push -u origin HEAD").text
    assert "origin/" in git(rig.workspace, "branch", "-r")
    assert "`reveal`" in sh(rig, "git diff").text
    assert sh(rig, "git diff -- . ':!.env.test'").status == "ok"
    assert "may not match" in sh(rig, "git restore .env.test").text


def test_an_approved_git_command_cannot_plant_what_git_would_later_run(rig):
    repository(rig.workspace)
    start(rig, yes=True)
    before = (rig.workspace / ".git/config").read_text()
    for path in ("hooks/post-commit", "config", "commondir"):
        result = sh(rig, f"git commit -qm a --allow-empty && echo made && echo x > .git/{path}")
        assert (result.status, result.text[:4]) == ("error", "made")
    assert (rig.workspace / ".git/config").read_text() == before
    assert sh(rig, "touch .git/later").status == "error"


def test_a_git_file_that_points_anywhere_opens_nothing(rig):
    repository(other := rig.workspace.with_name("other"))
    rig.write(".git", f"gitdir: {other}/.git\n")
    start(rig, yes=True)
    assert sh(rig, "git commit -qm second --allow-empty").status == "error"


def test_a_new_repository_can_be_made_and_is_protected_from_then_on(rig):
    start(rig)
    assert sh(rig, "git init -q").status == "ok"
    assert sh(rig, "touch .git/hooks/pre-commit").status == "error"


def test_under_landlock_alone_the_gap_and_any_change_are_reported(rig):
    repository(rig.workspace)
    start(rig, backends=["landlock"])
    assert "protected" not in sh(rig, "touch a").text
    assert "pegboard doctor" in rig.notices[-1]
    assert ".git/hooks/pre-commit" in sh(rig, "touch .git/hooks/pre-commit").text
    assert ".git/hooks/pre-commit" in rig.notices[-1]


def test_pegboard_sandbox_passes_streams_and_status_through(cli):
    ran = cli("sandbox", "--", "sh", "-c", "cat; seq 100000; echo e >&2; exit 3", stdin="in\n")
    assert (ran.returncode, ran.stderr) == (3, "e\n")
    assert ran.stdout.split() == ["in", *map(str, range(1, 100001))]
