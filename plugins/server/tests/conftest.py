import pytest

from support.served import Served


@pytest.fixture
def serve(cli):
    started = []

    def start(*arguments):
        started.append(Served(cli, *arguments))
        return started[-1]

    yield start
    for served in started:
        if served.process.returncode is None:
            assert "Traceback" not in served.stop()
