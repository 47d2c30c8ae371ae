"""Git with LFS, a submodule and hooks. The remotes are on loopback."""

import pytest

COMMIT = """git commit -m "$(cat <<'END'
Draw a new logo

The old one was dull.
END
)" 2>&1 | tail -3"""
HOOK = "#!/bin/sh\ngit diff --cached --check && echo The hook has run\n"


@pytest.fixture
def origin(computer, registry):
    """The address of a repository with a second branch, a submodule and a committed .env.test."""
    computer.shell(f"""set -e; mkdir ~/served && cd ~/served
        git init -q library && cd library
        echo shared > shared.txt && git add . && git commit -qm 'Start the library'
        git update-server-info && cd ..
        git init -q app && cd app
        echo words > README && echo MODE=test > .env.test
        git -c protocol.file.allow=always submodule -q add ../library
        git config -f .gitmodules submodule.library.url {registry.url}/library.git
        git add . && git commit -qm 'Start the app' && git branch feature && git update-server-info
    """)
    for name in ("library", "app"):
        registry.add_folder(f"/{name}.git", computer.home / "served" / name / ".git")
    return f"{registry.url}/app.git"


def test_a_day_with_lfs_a_submodule_and_hooks_takes_one_question(computer, origin):
    computer.install("git-lfs")
    computer.shell(f"""set -e; git clone -q --recurse-submodules {origin} .
        git lfs install && git lfs track '*.png' && echo old > logo.png
        git add . && git commit -qm 'Add a logo'
    """)
    computer.write({".git/hooks/pre-commit": HOOK})
    (computer.project / ".git/hooks/pre-commit").chmod(0o755)
    job = {
        "echo new > logo.png && echo more >> README && git status --short": " M logo.png",
        "git diff --stat": "2 files changed",
        "git stash && git stash pop": "Dropped refs/stash",
        "git add -A": "",
        COMMIT: "The hook has run",
        "git commit --amend --no-edit": "Draw a new logo",
        "git lfs ls-files": "* logo.png",
        "git submodule status": "library (heads/main)",
        "git checkout feature": "set up to track 'origin/feature'",
        "git merge main && cat logo.png": "new",
        "cd library && echo more >> shared.txt && git commit -am 'Share more'": "1 file changed",
        "git status --short": " M library",
    }
    state = "git status -sb; git log --format='%T %s'; git lfs fsck; git config -l --local | sort"
    expected = computer.outside(job | {state: "Git LFS fsck OK"})
    assert "local git" in computer.attended(job, expected)
    assert computer.shell(state) == expected[state]


def test_cloning_into_the_empty_folder(computer, origin):
    job = {f"git clone --recurse-submodules {origin} .": "", "cat library/shared.txt": "shared"}
    computer.inside(job, computer.outside(job), told="Commands cannot read .env.test.")


def test_fetching_a_submodule_of_the_users_clone(computer, origin):
    computer.shell(f"git clone -q {origin} .")
    job = {"git submodule update --init": "checked out", "cat library/shared.txt": "shared"}
    computer.attended(job, computer.outside(job))
    assert "library (heads/main)" in computer.shell("git submodule status")
