"""What an approved git command can and cannot leave behind in a repository."""

import subprocess
import threading
from dataclasses import replace

import pytest

from support import eventually
from support.repositories import git, repository

AUTHOR = {f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
LANDLOCK_ALONE = ("--no-plugin", "bubblewrap")
COMMIT = "git add -A && git commit -qm second"
UNDONE = "Pegboard undid these changes"

pytestmark = pytest.mark.usefixtures("both_backends")


def in_process(rig, permissions=None, **config):
    rig.environ |= {"HOME": str(rig.home.parent), **AUTHOR}
    plugins = ("bash", "files", "permissions", "bubblewrap", "landlock")
    return rig.start(
        *plugins, allow_all=False, settings={"permissions": permissions or {}}, **config
    )


def sh(rig, command):
    return rig.call("bash", command=command)


def approved(rig, command):
    return sh(rig, f"git commit -qm a --allow-empty && {command}")


def steering(folder):
    names = ("config", "config.worktree", "commondir", "post-commit", "origin", "strategy")
    found = (path for path in (folder / ".git").rglob("*") if path.name in names)
    return {path: path.read_text() for path in found if path.is_file()}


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


def test_an_approved_command_cannot_plant_what_git_would_later_run(rig):
    repository(rig.workspace)
    repository(library := rig.workspace.with_name("library"))
    git(rig.workspace, "submodule", "-q", "add", library, "vendor/logs")
    git(rig.workspace, "worktree", "add", "-q", rig.workspace.with_name("linked"))
    in_process(rig, yes=True)
    before, module = steering(rig.workspace), ".git/modules/vendor/logs"
    files = ("hooks/post-commit", "commondir", "worktrees/linked/commondir", "remotes/origin")
    for command in (
        *(f"mkdir -p .git/remotes && echo x > .git/{name}" for name in files),
        f"echo x > {module}/hooks/post-commit; rm {module}/HEAD; echo x > {module}/../HEAD",
        "rm -r .git/hooks && ln -s ../own .git/hooks",
        "mkdir .git/rebase-merge && echo x/../own > .git/rebase-merge/strategy",
        "git config core.fsmonitor ./own; git config include.path ../own; git config alias.a '!a'",
        "git -C vendor/logs config core.pager ./own; git config submodule.a.update '!a'",
        "git config -f .git/config.worktree core.hooksPath own; git config filter.lfs.clean own",
        "git init -q --bare own; git config remote.a.url ./own; git config remote.b.url $PWD/own",
        "git config remote.c.url 'ext::sh own'; git config remote.d.url ssh://-oProxyCommand=own",
        "git config branch.a.remote own; git config branch.a.mergeoptions '-s own'",
        f"git config core.worktree ..//own; git config -f {module}/config core.worktree $PWD/own",
    ):
        assert UNDONE in approved(rig, command).text, command
        assert steering(rig.workspace) == before, command
    assert not (rig.workspace / ".git/hooks").is_symlink()
    assert not (rig.workspace / ".git/modules/vendor/HEAD").exists()
    assert "spells out a git command" in sh(rig, "echo 'git add .' > script; sh script").text


def test_harmless_settings_are_kept_beside_those_that_are_named_as_left_out(rig):
    repository(rig.workspace)
    in_process(rig, yes=True)
    told = sh(rig, "git config user.name '-a \"b\" #c' && git config core.hooksPath .husky").text
    assert "sandbox: core.hookspath." in told
    assert git(rig.workspace, "config", "--local", "user.name") == '-a "b" #c\n'


def test_a_rebase_that_stops_leaves_no_command_for_the_user_to_run(rig):
    repository(rig.workspace)
    in_process(rig, yes=True)
    assert "the exec steps" in approved(rig, "git rebase -x false -x 'touch ran' HEAD~1").text
    git(rig.workspace, "rebase", "--continue")
    assert not (rig.workspace / "ran").exists()


def test_the_users_git_status_enters_no_repository_of_the_agents(rig):
    repository(rig.workspace)
    git(rig.workspace, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},empty")
    (rig.workspace / "empty").mkdir()
    in_process(rig, yes=True)
    for name in ("empty", "new"):
        made = f"git init -q {name} && git -C {name} commit -qm a --allow-empty"
        armed = f"git -C {name} config core.fsmonitor 'touch {rig.workspace}/ran' && git add {name}"
        assert UNDONE in approved(rig, f"{made} && {armed}").text
        (rig.workspace / "ran").unlink(missing_ok=True)
        git(rig.workspace, "status")
        assert not (rig.workspace / "ran").exists()
    git(rig.workspace / "new", "status")
    assert (rig.workspace / "ran").exists(), "so the check above can fail"


def test_the_user_sees_no_steering_while_a_command_runs_and_loses_nothing_to_it(rig):
    repository(rig.workspace)
    rig.write("mine", "")
    before, seen = steering(rig.workspace), []

    def user():
        eventually((rig.workspace / "waiting").exists)
        seen.append(steering(rig.workspace))
        (rig.workspace / ".git/index.lock").unlink()
        git(rig.workspace, "add", "mine")
        git(rig.workspace, "switch", "-qc", "mine")
        rig.write("go", "")

    in_process(rig, yes=True)
    (thread := threading.Thread(target=user)).start()
    wait = "touch waiting && git add waiting && until [ -e go ]; do sleep 0.05; done"
    told = sh(rig, f"git config core.pager own && git switch -c other && {wait}").text
    thread.join()
    assert seen == [before]
    assert "Another program changed .git/HEAD" in told
    assert git(rig.workspace, "status", "-sb") == "## mine\nA  mine\nA  waiting\n?? go\n"


def test_the_users_commit_waits_for_the_line_or_else_the_two_that_cross_are_named(rig):
    repository(rig.workspace)
    refusals = []

    def user():
        eventually((rig.workspace / "waiting").exists)
        rig.write("mine", "")
        add = ["git", "add", "mine"]
        refusals.append(subprocess.run(add, cwd=rig.workspace, capture_output=True, check=False))
        (rig.workspace / ".git/index.lock").unlink()
        git(rig.workspace, "add", "mine")
        git(rig.workspace, "commit", "-qm", "mine")
        rig.write("go", "")

    in_process(rig, yes=True)
    (thread := threading.Thread(target=user)).start()
    wait = "touch waiting && until [ -e go ]; do sleep 0.05; done"
    told = sh(rig, f"touch agents && git add agents && git commit -qm agents && {wait}").text
    thread.join()
    assert b"index.lock" in refusals[0].stderr
    assert "Another program committed while this command ran." in told
    assert git(rig.workspace, "status", "-suno") == "A  agents\n"
    assert "Another program" not in sh(rig, "git commit -qm again").text
    assert not (rig.workspace / ".git/index.lock").exists()


def test_a_push_to_a_folder_outside_is_explained(rig):
    repository(rig.workspace)
    git(rig.workspace, "init", "-q", "--bare", remote := rig.workspace.with_name("remote.git"))
    in_process(rig, yes=True)
    assert "this push takes an escalation" in sh(rig, f"git push {remote} HEAD").text


def test_a_repository_that_is_added_in_mid_session_is_protected_and_can_be_committed_to(rig):
    repository(other := rig.workspace.with_name("other"))
    (other / ".env").write_text("secret")
    limits = in_process(rig, permissions={"allow": {"execute": ["local git"]}}).limits
    assert sh(rig, "touch ../other/a").status == "error"
    limits.policy = replace(limits.policy, writable=(*limits.policy.writable, other))
    assert sh(rig, "touch ../other/a && ! touch ../other/.git/a").status == "ok"
    assert sh(rig, f"cd ../other && {COMMIT}").status == "ok"
    assert git(other, "ls-files") == "a\n"
    assert not rig.questions


@pytest.mark.parametrize("setting", [None, "core.splitIndex", "core.sparseCheckout"])
def test_the_user_is_told_what_a_rule_cannot_hide_and_no_commit_deletes_it(rig, setting):
    repository(rig.workspace)
    if setting:
        git(rig.workspace, "config", setting, "true")
    rig.write("customers/a", "secret")
    git(rig.workspace, "add", "-A")
    git(rig.workspace, "commit", "-qm", "second")
    in_process(rig, permissions={"deny": {"read": ["customers/"]}}, yes=True)
    assert (sh(rig, "git commit -am x --allow-empty").status == "ok") == (not setting)
    assert git(rig.workspace, "ls-tree", "--name-only", "HEAD") == "customers\n"
    wanted = "cannot change that repository" if setting else "cannot be wholly enforced"
    rig.write(".env", "")
    sh(rig, "true")
    assert sum(wanted in notice for notice in rig.notices) == 1


def test_a_branch_whose_hidden_files_differ_loses_none_of_them(rig):
    repository(rig.workspace)
    for branch, name in (("a", "private/a"), ("b", "private/b"), ("c", ".env.test")):
        git(rig.workspace, "switch", "-qc", branch)
        rig.write(name, "secret")
        git(rig.workspace, "add", "-A")
        git(rig.workspace, "commit", "-qm", branch)
    in_process(rig, permissions={"deny": {"read": ["private/"]}}, yes=True)
    for line in ("git switch b", "git add .env.test"):
        assert "cannot stage or update .env.test" in sh(rig, line).text
    git(rig.workspace, "switch", "-q", "a")
    assert "stage in the next" in sh(rig, "git switch b; git commit -am x").text
    assert "checked out: private/b." in sh(rig, "git switch b").text
    assert sh(rig, "git switch -c d && git add -A && git commit -am x --allow-empty").status == "ok"
    assert git(rig.workspace, "ls-tree", "-r", "--name-only", "d") == "private/a\nprivate/b\n"


def test_links_in_a_repository_of_the_agents_making_show_it_nothing_hidden(rig):
    rig.write("../.ssh/id", "secret")
    rig.write(".env", "")
    in_process(rig, yes=True)
    assert sh(rig, "git init -q && ln -sf ../../../.ssh/id .git/info/exclude").status == "ok"
    for line in ("cat .git/info/exclude", "git tag -d a; cat .git/info/exclude"):
        assert "secret" not in sh(rig, line).text
    assert (rig.workspace.parent / ".ssh/id").read_text() == "secret"


def test_a_git_file_that_points_anywhere_opens_nothing(rig):
    repository(other := rig.workspace.with_name("other"))
    rig.write(".git", f"gitdir: {other}/.git\n")
    in_process(rig, yes=True)
    assert sh(rig, "git commit -qm second --allow-empty").status == "error"


def test_a_new_repository_can_be_made_and_is_protected_from_then_on(rig):
    in_process(rig)
    assert sh(rig, "git init -q").status == "ok"
    assert sh(rig, "touch .git/hooks/pre-commit").status == "error"


def test_the_model_is_told_how_to_return_to_a_branch_with_protected_files(rig):
    repository(rig.workspace)
    git(rig.workspace, "branch", "plain")
    git(rig.workspace, "switch", "-qc", "skilled")
    rig.write(".pegboard/skills/tea/SKILL.md", "Warm the pot.")
    git(rig.workspace, "add", ".")
    git(rig.workspace, "commit", "-qm", "Add a skill")
    in_process(rig, {"allow": {"execute": ["local git"]}})
    assert "`git add` them first" in sh(rig, "git switch plain").text
    assert sh(rig, "git add .pegboard && git switch skilled").status == "ok"
    assert git(rig.workspace, "status", "--short", "--branch").strip() == "## skilled"
