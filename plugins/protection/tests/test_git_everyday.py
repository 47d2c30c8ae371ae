"""Ordinary git work gives the same result in the sandbox as outside it.

Each test makes the same repositories twice, and types each line in both.
"""

import re
import subprocess

import pytest

from pegboard.testing import call
from support import eventually, need

LOCAL_GIT = 'allow.execute = ["local git"]\n'
SETTINGS = """
[user]
name = Test
email = test@example.test
[init]
defaultBranch = main
[protocol "file"]
allow = always
[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
process = git-lfs filter-process
required = true
"""
FIRST = "git init -q; mkdir sub; echo a > a.txt; echo b > sub/b.txt; git add .; git commit -qm one"
LIBRARY = "git init -q ../lib; (cd ../lib; echo l > l.txt; git add .; git commit -qm lib)"
STATE = """git status --short --branch; git log --all --format='%H %D'; git stash list
git ls-files -v --stage; git config --local --list | sort; git fsck --no-dangling; git worktree list
git submodule foreach --recursive 'git status -sb; git config --local --list | sort'"""
MESSAGE = "\"$(cat <<'EOF'\nSay it's `done`\n\nBecause.\nEOF\n)\""

pytestmark = pytest.mark.usefixtures("both_backends")


class Twins:
    def __init__(self, cli, start):
        self.cli, self._start, self.agent = cli, start, None
        self.inside = cli.workspace
        self.outside = cli.workspace.parent / "twin" / cli.workspace.name
        self.outside.mkdir(parents=True)
        (cli.workspace.parent / ".gitconfig").write_text(SETTINGS)
        cli.environ |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1700000000 +0000")

    def user(self, line, folder=None, check=True):
        done = subprocess.run(
            [need("bash"), "-ec" if check else "-c", line],
            cwd=folder or self.inside,
            env=self.cli.environ | {"GIT_EDITOR": "true", "TERM": "dumb"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        assert not (check and done.returncode), done.stdout
        ending = f"\n[Exit status {done.returncode}]" if done.returncode else ""
        return done.stdout.decode().removesuffix("\n") + ending

    def begin(self, setup, *options, rules=LOCAL_GIT, **more):
        for folder in (self.inside, self.outside):
            self.user(setup, folder)
        self.agent = self._start(*options, rules=rules, **more)

    def same(self, *lines, fails=False, **more):
        for line in lines:
            expected = self.user(line, self.outside, check=not fails)
            assert _plain(self.agent.sh(line, **more)) == _plain(expected), line
        states = (self.user(STATE, folder, check=False) for folder in (self.inside, self.outside))
        assert _plain(next(states)) == _plain(next(states))


def _plain(output):
    """Without what differs from run to run: the folder, and progress."""
    output = re.sub(r"[^\n\r]*\r", "", output.replace("/twin/", "/"))
    return output.replace("(no output)", "").strip()


@pytest.fixture
def twins(cli, start):
    return Twins(cli, start)


def test_one_answer_covers_a_day_of_local_git(twins):
    twins.begin(FIRST, rules="", attended=True)
    twins.same("echo wip >> a.txt && git stash push -m wip", answer="a")
    assert 'save allow execute = "local git"' in twins.agent.question
    twins.same(
        "git switch -c topic && git stash pop",
        f"git add -A && git commit -m {MESSAGE} 2>&1 | tail -2",
        "python3 -c 'print(1)' && git commit --amend -m two",
        "git checkout main && cd sub && echo more >> b.txt && git commit -am three",
        "git rebase main topic",
        "git checkout -q main && git merge --no-ff topic && git branch -d topic",
        "git -C sub mv b.txt c.txt && git -C sub commit -m four && git tag -a v1 -m v1",
        "git branch -M trunk && git config user.name Other",
        "git checkout -qb side HEAD~3 && echo other > a.txt && git commit -qam five && git gc -q",
    )
    twins.same("git rebase trunk", "git status", fails=True)
    twins.same("echo both > a.txt && git add a.txt && GIT_EDITOR=true git rebase --continue")
    twins.same("git cherry-pick HEAD@{3} trunk~1^2", "git cherry-pick --abort", fails=True)
    twins.user("echo tool > a.txt")
    assert "add 'a.txt'" in twins.agent.call("git", action="add", paths=["a.txt"])
    assert "1 file changed" in twins.agent.call("git", action="commit", message="By the\n\ntool")
    twins.user("echo tool > a.txt; git commit -am 'By the' -m tool", twins.outside)
    for line in ("git reset --hard HEAD~1", "git checkout a.txt", "git push"):
        assert twins.agent.asks("bash", command=line)
    assert not twins.agent.works("touch .git/later")

    twins.agent = twins._start()
    twins.same("git commit --allow-empty -m 'The answer was saved'")


def test_branches_get_their_upstreams(twins):
    remote = "git branch topic; git clone -q --bare . ../remote.git; git branch -qD topic"
    setup = f"{FIRST}; {remote}; git remote add origin ../remote.git; git clone -q . ../other"
    twins.begin(setup, "--yes", "--add-dir", "../remote.git")
    twins.same(
        "git fetch && git checkout topic && git status -sb",
        "git switch -c new && git push -u origin new && git pull --rebase",
        "git branch -u origin/main main && git branch -vv",
        "git remote add up https://example.test/a.git && git remote add b git@example.test:b.git",
        "git remote add other ../other && git fetch other && git checkout -b o other/main",
        "git remote rename other fork && git remote remove b && git branch -d topic",
    )


def test_lfs(twins):
    need("git-lfs")
    tracked = "git lfs track '*.bin'; echo one > big.bin; git add .; git commit -qm big"
    twins.begin(f"{FIRST}; {tracked}")
    twins.same(
        "touch big.bin && git status",
        "echo two > big.bin && git status --short && git diff && git lfs ls-files",
        "git switch -c topic && git add -A && git commit -m two",
        "git checkout main && cat big.bin && git checkout topic && cat big.bin",
        "git lfs track '*.psd' && echo p > a.psd && git add . && git commit -m art && git lfs fsck",
    )
    assert twins.user("git lfs fsck") == "Git LFS fsck OK"


def test_submodules(twins):
    library = twins.inside.parent / "lib"
    twins.user(LIBRARY)
    added = f"git submodule -q add {library}; git commit -qm lib"
    origin = f"(mkdir ../origin; cd ../origin; {FIRST}; {added})"
    twins.begin(f"{origin}; git clone -q ../origin .")
    assert not twins.agent.works("git init -q lib")
    twins.same(
        "git submodule update --init --recursive && cat lib/l.txt",
        "cd lib && git switch -c fix && echo fix >> l.txt && git commit -am fix",
        "git status --short && git add lib && git commit -m bump && git submodule status",
        f"git submodule add {library} vendor/second && git commit -m second",
        "git mv a.txt vendor/ && git mv vendor/a.txt .",
        "git -C vendor/second commit --allow-empty -m more && git submodule update",
    )
    for line in ("echo 'gitdir: ../own' > lib/.git", "mv vendor/second gone", "mv vendor gone"):
        assert not twins.agent.works(line)
        assert not twins.agent.works(f'git add a.txt && bash -c "{line.replace(".git", ".gi?")}"')
    assert "cannot be moved or removed" in twins.agent.sh("git rm lib")


def test_hooks_and_linked_worktrees(twins):
    hooks = """printf '#!/bin/sh\\n! grep -q bad a.txt && touch made && git add made' > pre-commit
    printf '#!/bin/sh\\necho Checked >> "$1"' > commit-msg; chmod +x *-*; mv *-* .git/hooks"""
    main = f"(mkdir ../main; cd ../main; {FIRST}; {hooks}; git worktree add -q ../workspace -b own)"
    twins.begin(main)
    twins.same("echo bad > a.txt && git commit -am bad", fails=True)
    twins.same(
        "echo good > a.txt && git commit -am good && git log -1 --format=%B",
        "git branch -u main && git branch -m renamed && git stash list",
        "git worktree add trees/x -b x && cd trees/x && git commit --allow-empty -m x",
        "git worktree remove trees/x",
    )


def test_hidden_files_are_left_alone(twins):
    secrets = "mkdir -p data/private; echo secret | tee .env.test 'data/private/a b' data/private/c"
    own_mark = "git update-index --skip-worktree data/private/c"
    setup = f"{FIRST}; {secrets}; git add .; git commit -qm two; {own_mark}"
    twins.begin(setup, rules=f'{LOCAL_GIT}deny.read = ["data/private/"]')
    assert ".env.test" in twins.agent.sh("sh -c :"), "the model is told once that it is hidden"
    twins.same(
        "echo more >> a.txt && git status && git diff && git diff HEAD --stat",
        "git stash && git stash pop",
        "git commit -am three",
        "git switch -c topic HEAD~1",
        "echo new > new.txt && git add -A && git commit -m four",
        "git rebase main && git switch main && git merge topic && git reset HEAD~1",
    )
    twins.user("echo secret > .env; echo secret2 | tee -a .env.test data/private/a*")
    agent = twins.agent
    agent.sh("sh -c :")
    assert agent.sh("git add -A && git commit -qm five && git stash -u && git status -s") == (
        "No local changes to save\n"
    )
    assert twins.user("git status -s") == ' M .env.test\n M "data/private/a b"\n?? .env'
    assert twins.user("git show --format= --name-status") == "A\tnew.txt"

    twins.user("git commit -qam six")
    for line in ("git log -p", "git show", "git diff HEAD~1", "git grep . HEAD", "git diff"):
        assert "secret" not in agent.sh(line)
    for line in ("git show HEAD:.env.test", "cd data && git cat-file -p @:./private/c"):
        assert "in git's history too" in agent.sh(line)
    agent.sh("git checkout -q HEAD~1")
    agent.sh("git commit -qam seven --allow-empty")
    assert twins.user("cat .env.test data/private/a*") == "secret\nsecret2\nsecret\nsecret2"
    assert twins.user("git show --format= --name-status") == ""


def test_a_command_that_is_cut_short_by_a_crash_is_finished_by_the_next_session(cli, twins, server):
    twins.user(FIRST)
    line = "git switch -c topic && git rm -q a.txt && touch done && sleep 60"
    server.script.append(call("bash", command=line))
    with cli.start("exec", "--yes", "Go.") as process:
        eventually((cli.workspace / "done").exists)
        process.kill()
    assert "was killed" in cli("sandbox", "--", "true").stderr
    assert twins.user("git status -sb") == "## topic\nD  a.txt\n?? done"
    assert not (cli.workspace / ".git/index.lock").exists()
