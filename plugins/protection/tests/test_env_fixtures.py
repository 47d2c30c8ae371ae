"""A committed .env among tests or examples is readable, and nothing else becomes so through it."""

import shutil

import pytest

from pegboard.testing import call
from support.repositories import git, repository

FIXTURE = "tests/apps/.env"
pytestmark = pytest.mark.usefixtures("both_backends")


@pytest.fixture
def commit(cli):
    repository(cli.workspace)

    def commit(files):
        for name, text in files.items():
            cli.write(name, text)
        git(cli.workspace, "add", ".")
        git(cli.workspace, "commit", "-qm", "more")

    commit({FIXTURE: "KEY=plain\n"})
    return commit


def seen(agent, name):
    """By the file tools and by a command, together."""
    return "\n".join(agent.step(call("read", path=name), call("bash", command=f"F={name}; cat $F")))


def test_only_committed_files_among_tests_and_examples_are_readable(cli, commit, start):
    shown = ["a/__fixtures__/.env.local", "Examples/b/.env"]
    hidden = [".env.test", "app/.env", "contests/.env", "tests/denied/.env"]
    commit(dict.fromkeys(shown, "KEY=plain\n") | dict.fromkeys(hidden, "KEY=secret\n"))
    cli.write("tests/new/.env", "KEY=secret\n")
    agent = start(rules='deny.read = ["tests/denied/*"]')
    for name in (FIXTURE, *shown):
        assert seen(agent, name).count("KEY=plain") == 2
    for name in (*hidden, "tests/new/.env"):
        assert "KEY=" not in seen(agent, name)
    assert agent.call("grep", pattern="KEY=").count("KEY=") == 3
    assert cli("sandbox", "--", "cat", FIXTURE).stdout == "KEY=plain\n"


def test_it_is_hidden_for_as_long_as_it_differs(cli, commit, start):
    agent = start()
    assert agent.sh(f"cat {FIXTURE}") == "KEY=plain\n"
    cli.write(FIXTURE, "KEY=other\n")
    assert "KEY=" not in seen(agent, FIXTURE)
    git(cli.workspace, "checkout", FIXTURE)
    assert seen(agent, FIXTURE).count("KEY=plain") == 2


def test_a_change_while_the_user_is_asked_is_hidden_too(cli, commit, start, server):
    agent = start("--approval", "always", attended=True)
    send = agent.terminal.send
    agent.terminal.send = lambda key: (cli.write(FIXTURE, "KEY=other\n"), send(key))
    result = agent.sh(f"F={FIXTURE}; cat $F; echo ran", answer="y")
    assert ("ran" in result, "KEY=" in result) == (True, False)


@pytest.mark.parametrize("move", ["mv app tests/apps", "ln -s ../app tests/apps"])
def test_another_file_in_its_place_stays_hidden(cli, commit, start, move):
    cli.write("app/.env", "KEY=other\n")
    agent = start()
    assert "KEY=" not in agent.sh(f"mv tests/apps old && {move} && cat {FIXTURE}")
    assert (cli.workspace / FIXTURE).read_text() == "KEY=other\n"
    assert "KEY=" not in seen(agent, FIXTURE)


def test_a_committed_secret_that_is_moved_among_the_tests_stays_hidden(cli, commit, start):
    commit({"app/.env": "KEY=secret\n"})
    agent = start()
    assert agent.works("mv app tests/app")
    git(cli.workspace, "add", "--all")
    assert "KEY=" not in seen(agent, "tests/app/.env")
    assert "KEY=" not in seen(start(), "tests/app/.env")


def test_the_index_of_a_nested_repository_counts_for_nothing(cli, commit, start):
    repository(inner := cli.workspace / "inner")
    cli.write("inner/tests/.env", "KEY=secret\n")
    git(inner, "add", ".")
    shutil.rmtree(inner / ".git/objects")
    assert "KEY=" not in seen(start(), "inner/tests/.env")
