"""Plays a short session in the web page, and takes a picture of it."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from pegboard.testing import call
from support.browser import Tab, chromium
from support.chat_server import ChatServer
from support.command import Command
from support.served import Served

SOURCE = '''"""Splitting a list into pages."""


def page_count(items, per_page):
    return len(items) // per_page
'''
TEST = """from paging import page_count

assert page_count(range(25), 10) == 3
print("1 passed")
"""
ANSWER = (
    "`page_count` rounded down, so the **last partial page** was lost. It now rounds up, "
    "and the test passes."
)
CONFIG = """context_window = 4000
plugins.memory.enabled = false
[plugins.costs.prices."*"]
input = 30
output = 150
"""


@contextmanager
def scene(folder):
    """A server, and the path of a session in which a turn is done and a question waits."""
    server, cli = ChatServer(), Command(folder)
    cli.use(server)
    (cli.home / "config.toml").write_text(CONFIG)
    cli.write("paging.py", SOURCE)
    cli.write("test_paging.py", TEST)
    rounded_up = "(len(items) + per_page - 1) //"
    server.script += [
        "Done.",
        "Done.",
        [call("grep", pattern="page_count"), call("read", path="paging.py")],
        call("edit", path="paging.py", old_string="len(items) //", new_string=rounded_up),
        call("bash", command="python3 test_paging.py"),
        ANSWER,
        call("bash", command="git push --force"),
    ]
    served = Served(cli)
    try:
        for title in ("Explain the cache", "Add a --json flag"):
            served.say(served.new_session(title=title), title)
        session = served.new_session(title="Show the last page")
        served.say(session, "The last page is missing. Fix it.")
        served.say(session, "Push it.", "prompt_async")
        yield served, session
    finally:
        served.stop()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        scene(Path(scratch)) as at,
        chromium() as browser,
    ):
        tab = Tab(browser, *at, viewport={"width": 1120, "height": 960}, color_scheme="dark")
        expect(tab.button("yes, once")).to_be_enabled()
        tab.page.screenshot(path=sys.argv[1])
