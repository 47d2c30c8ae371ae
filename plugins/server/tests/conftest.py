import socket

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


@pytest.fixture
def same_port():
    """Arguments for servers that follow one another. Between them, the port stays this test's."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield "--port", held.getsockname()[1]


@pytest.fixture(scope="module")
def browser():
    """Not for longer: while Playwright runs, other tests cannot start an event loop."""
    from support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def browse(browser):
    """Opens a link, and fails the test if the page has an error or reaches for another address."""
    from support.browser import Tab

    tabs = []

    def open_tab(served, session="", **device):
        tabs.append(Tab(browser, served, session, **device))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []
