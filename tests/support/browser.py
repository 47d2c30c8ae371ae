"""The web page in Chromium."""

import os
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support import need

expect.set_options(timeout=30_000)

DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}
SIDEWAYS = {**PHONE, "viewport": {"width": 667, "height": 375}}


@contextmanager
def chromium():
    # No name resolves, so that nothing can leave this computer even if a test fails.
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=need("chromium"), args=[*offline, "--disable-background-networking"]
        )
        yield browser
        browser.close()


class Tab:
    """A Playwright page, with words for what a user does. `faults` has its errors and strays."""

    def __init__(self, browser, served, session="", **device):
        self.page = browser.new_context(**(DESKTOP | device)).new_page()
        self.faults = []
        home = served.url.removeprefix("http://")
        self.page.on("pageerror", lambda error: self.faults.append(error.message))
        self.page.on("request", lambda sent: home in sent.url or self.faults.append(sent.url))
        self.page.goto(f"{served.link}#{session.rpartition('/')[2]}")
        self.draft = self("#draft")
        self.question = self.page.get_by_role("region", name="Question")
        self.panel = self.page.get_by_role("dialog")
        self.links = self("#sessions a")
        expect(self("#model")).to_have_value("openai-compatible/scripted")
        if session:
            expect(self("#others")).to_be_visible()

    def __call__(self, selector):
        return self.page.locator(selector)

    @property
    def session(self):
        """The path of the session that is shown, once there is one."""
        expect(self("#others")).to_be_visible()
        return f"/session/{self.page.evaluate('location.hash')[1:]}"

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=isinstance(name, str))

    def menu(self, name):
        self.button("More").click()
        self.button(name).click()

    def say(self, text):
        self.draft.fill(text)
        self.button("Send").click()

    def sees(self, text):
        expect(self("#column")).to_contain_text(text)

    def turn(self, text, answer):
        self.say(text)
        self.sees(answer)
        self.wait_until_idle()

    def wait_until_idle(self):
        expect(self("#conversation.idle")).to_have_count(1)

    def look(self, name):
        if folder := os.environ.get("PEGBOARD_TEST_SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}.png")
