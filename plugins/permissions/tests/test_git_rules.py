"""Which git commands are asked about, and what one answer covers."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard import Action, Call, Effects
from pegboard_permissions._judge import decide
from pegboard_permissions._offers import rules_to_offer
from pegboard_permissions._shell.parsing import parse
from support import need

MESSAGE = '"$(cat <<\'EOF\'\nSay it\'s `done` (at last)\n\nWith $HOME and "quotes".\nEOF\n)"'
COMMIT = f"git commit -m {MESSAGE} 2>&1 | tail -2"
EVERYDAY = [
    *(f"git add -A && {COMMIT}", "pytest -q && git commit -am x", "git commit -F - <<'E'\nx\nE"),
    *("git stash push -m wip", "git stash pop", "git merge --no-ff topic", "git rebase main"),
    *("git commit --amend --no-edit", "GIT_EDITOR=true git rebase --continue", "git tag v1"),
    *("git -c core.editor=true cherry-pick --continue", "cd sub && git add .", "git -C sub add ."),
    *("git checkout -b topic origin/topic", "git checkout topic", "git switch -c a", "git pull"),
    *("git reset --soft $(git merge-base HEAD main)", "git restore --staged a.txt", "git fetch"),
    *('for f in *.py; do git add "$f"; done', 'git commit -m "Release $(cat VERSION)" > log'),
    *("git branch -u origin/main", "git branch -M main", "git branch -d topic", "git rm a.txt"),
    *("git remote add up https://example.test/a.git", "git submodule update --init --recursive"),
    *("git config user.name Test", "git lfs track '*.bin'", "git checkout --theirs a.txt"),
]
WEIGHTY = [
    *("git push", "git commit -am x && git push -u origin HEAD", "git lfs push origin main"),
    *("git reset --hard", "git checkout .", "git checkout a.txt", "git checkout HEAD~1 gone.txt"),
    *("cd sub && git checkout b.txt", "git -C sub checkout b.txt", "git checkout '*.txt'"),
    *("git restore a.txt", "git restore -SW a.txt", "git stash drop", "git clean -fd"),
    *("git branch -D a", "git branch -d --force a", "git rm -f a.txt", "git reset $HOW"),
    *("git checkout $WHAT", "git worktree remove --force a", "git submodule update --force"),
    *("git reflog expire --all", "git gc --prune=now", "git update-ref -d refs/heads/a"),
    *("git rebase -x 'git push' main", "git submodule foreach git reset --hard"),
    *("git remote set-url origin https://example.test/b", "git add . && rm -rf src"),
    *("git add . && rm .git/HEAD", "git add . && echo x > .git/HEAD"),
    "git reset \"$(cat <<'E'\n--hard\nE\n)\"",
]
READING = [
    *("git branch -vv", "git branch -a --sort=-committerdate", "git branch --contains HEAD"),
    *("git tag -l 'v*'", "git remote -v", "git remote get-url origin", "git config user.name"),
    *("git config --get-regexp a b", "git submodule status", "git lfs ls-files", "git reflog -5"),
    *("git stash list", "git worktree list", "git symbolic-ref --short HEAD"),
]


def action(line):
    return Action(Call("bash", {}), Effects(command=line))


@pytest.fixture
def judged(rig):
    """Gives the lines that do not get the decision."""
    for name in (".git/objects/a", "a.txt", "sub/b.txt"):
        rig.write(name, "")

    def judged(decision, lines, approval="on-request", **lists):
        rules = {name: {"execute": texts} for name, texts in lists.items()}
        session = rig.start("permissions", approval=approval, settings={"permissions": rules})
        return [line for line in lines if decide(session, action(line)).decision != decision]

    return judged


def test_local_git_covers_everyday_work_and_nothing_that_discards_or_publishes(judged):
    assert not judged("ask", EVERYDAY + WEIGHTY)
    assert not judged("allow", EVERYDAY, allow=["local git"])
    assert not judged("ask", WEIGHTY, allow=["local git"])
    assert not judged("allow", READING, "untrusted")
    assert not judged("deny", EVERYDAY, deny=["local git"])


def test_the_rest_of_a_line_is_still_judged_by_the_mode(judged):
    assert not judged("allow", [f"git add -A && {COMMIT}"], "untrusted", allow=["local git"])
    others = ["pytest -q && git commit -am x", "./git add .", "git -c core.fsmonitor=x add ."]
    assert not judged("ask", others, "untrusted", allow=["local git"])


def test_a_rule_for_commits_covers_them_as_models_write_them_and_no_more(judged):
    covered = [COMMIT, "git commit -F - <<'E'\nx\nE", "git commit -m x >/dev/null && git log -1"]
    assert not judged("allow", covered, allow=["git commit *"])
    others = [
        *("make && git commit -m x", 'git commit -m "$(make)"', "git add . && git commit -m x"),
        *('git commit -m "$(cat <<E\n$(make)\nE\n)"', "git commit -m x > log"),
        "git commit -m \"$(cat <<'E' | sh\nmake\nE\n)\"",
    ]
    assert not judged("ask", others, allow=["git commit *"])
    assert not judged("ask", ["python3 - <<'E'\nx\nE"], "always", allow=["python3 -"])


def test_the_offer_is_local_git_and_whatever_else_is_needed(rig, judged):
    def offer(line):
        return [rule.text for rule in rules_to_offer(rig.session, action(line))]

    judged("ask", [])
    assert {line: offer(line) for line in EVERYDAY} == {line: ["local git"] for line in EVERYDAY}
    assert offer(f"{COMMIT} && git push 2>&1 | tail") == ["local git", "git push"]
    assert offer("git checkout a.txt") == ["git checkout a.txt"]
    judged("ask", [], "untrusted")
    assert offer("pytest -q && git commit -am x") == ["local git", "pytest *"]


PIECES = ["a", " ", "\t", "\n", "'", '"', "`", "$", "$(x)", "\\", "(", ")", "#", "E", "é", "<<E"]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(PIECES), max_size=8).map("".join),
    st.sampled_from(["<<'E'", '<<"E"', "<<E", "<<-'E'", "<< 'E' "]),
    st.sampled_from(["@", "-m@", "@ 2>&1", "'a'@", '"a@', "\\@", "'@'", "# @", "$@"]),
)
def test_a_text_quoted_through_cat_is_the_word_that_bash_makes_of_it(body, operator, place):
    line = "printf '%s\\0' x " + place.replace("@", f'"$(cat {operator}\n{body}\nE\n)"')
    script = parse(line)
    if script.plain and len(script.parts) == 1:
        printed = subprocess.check_output([need("bash"), "-c", line]).decode()
        assert printed.split("\0")[:-1] == list(script.parts[0].words[2:])
    else:
        assert not (place == "@" and "'" in operator and "E" not in body)
