import subprocess
from contextlib import closing

import pytest

from pegboard.testing import Rig
from support import lacking, need

IDENTITY = ("-c", "user.name=test", "-c", "user.email=test@example.test")
AUTHOR = {f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
LANDLOCK_ALONE = ("--no-plugin", "bubblewrap")
COMMIT = "git add -A && git commit -qm second"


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


def git(folder, *arguments):
    return subprocess.check_output([need("git"), "-C", folder, *IDENTITY, *arguments], text=True)


def repository(folder):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-qm", "first", "--allow-empty")


def sh(rig, command):
    return rig.call("bash", command=command)


@pytest.mark.parametrize("options", [(), LANDLOCK_ALONE], ids=["both", "landlock"])
@pytest.mark.parametrize("linked", [False, True], ids=["plain", "worktree"])
def test_git_commit_works_after_one_approval_and_stays_sandboxed(cli, start, options, linked):
    main = cli.workspace.with_name("main") if linked else cli.workspace
    repository(main)
    if linked:
        git(main, "worktree", "add", "-q", cli.workspace)
    cli.write("a.txt", "a")
    cli.environ |= AUTHOR
    agent = start(*options, attended=True)
    assert "a.txt" in agent.sh("git status --short")

    assert agent.sh(f"{COMMIT} && ! touch ../outside 2>/dev/null", answer="y") == "(no output)"
    assert "It changes the repository" in agent.question
    assert git(cli.workspace, "log", "--format=%s", "--name-only") == "second\n\na.txt\nfirst\n"
    assert not (main / ".git/commondir").exists()


def test_git_passes_over_the_stand_in_for_a_missing_settings_folder(rig):
    repository(rig.workspace)
    rig.write("new", "")
    in_process(rig, yes=True)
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
    in_process(rig, yes=True)
    assert "config is read-only" in sh(rig, "git push -u origin HEAD").text
    assert "origin/" in git(rig.workspace, "branch", "-r")
    assert "`reveal`" in sh(rig, "git diff").text
    assert sh(rig, "git diff -- . ':!.env.test'").status == "ok"
    assert "may not match" in sh(rig, "git restore .env.test").text


def test_an_approved_git_command_cannot_plant_what_git_would_later_run(rig):
    repository(rig.workspace)
    in_process(rig, yes=True)
    before = (rig.workspace / ".git/config").read_text()
    for path in ("hooks/post-commit", "config", "commondir"):
        result = sh(rig, f"git commit -qm a --allow-empty && echo made && echo x > .git/{path}")
        assert (result.status, result.text[:4]) == ("error", "made")
    assert (rig.workspace / ".git/config").read_text() == before
    assert sh(rig, "touch .git/later").status == "error"


def test_a_git_file_that_points_anywhere_opens_nothing(rig):
    repository(other := rig.workspace.with_name("other"))
    rig.write(".git", f"gitdir: {other}/.git\n")
    in_process(rig, yes=True)
    assert sh(rig, "git commit -qm second --allow-empty").status == "error"


def test_a_new_repository_can_be_made_and_is_protected_from_then_on(rig):
    in_process(rig)
    assert sh(rig, "git init -q").status == "ok"
    assert sh(rig, "touch .git/hooks/pre-commit").status == "error"
