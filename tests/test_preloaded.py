"""A run that is forked after the imports gives what a run from the start gives."""

from contextlib import closing

import pytest

from support.command import Command
from support.preloaded import Preloaded


@pytest.fixture(scope="module")
def forks():
    with closing(Preloaded()) as forks:
        yield forks


def test_its_input_output_status_folder_and_environment_are_the_same(tmp_path, server, forks):
    def outcomes(cli):
        cli.use(server)
        cli.write(".pegboard/config.toml", "")
        server.script.append(lambda request: request["messages"][-1]["content"])
        runs = [cli("exec", stdin="é" * 40_000), cli("exce", "go")]
        return [(run.returncode, run.stdout, run.stderr) for run in runs]

    cold = outcomes(Command(tmp_path))
    assert [(status, len(stdout)) for status, stdout, _ in cold] == [(0, 40_001), (2, 0)]
    assert outcomes(Command(tmp_path, forks)) == cold


def test_a_variable_that_python_reads_as_it_starts_gets_a_run_from_the_start(tmp_path, forks):
    cli = Command(tmp_path, forks)
    assert forks.can_run(cli.program, cli.environ)
    cli.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    assert "pegboard._cli.main" in cli("--version").stderr
