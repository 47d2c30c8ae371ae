"""One plugin's mistake, or one old setting, costs nobody else anything."""

import asyncio
import json
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated

import pytest
from typing_extensions import deprecated

from pegboard import CallContext, CallOutput, Effects, Note, Notice, StoreError, tool
from pegboard.testing import call
from support import plugin


def test_a_listener_that_raises_is_named_once_and_the_turn_goes_on(rig):
    def count_words(event):
        raise OSError("no counter")

    heard = []
    rig.start().subscribe(count_words)
    rig.session.subscribe(heard.append)
    assert rig.run("Go", "All is well.").answer == "All is well."
    (notice,) = rig.notices
    assert notice == f"The listener {__name__}.count_words failed: OSError: no counter"
    assert len(heard) == len(rig.events)


def test_a_tool_in_a_thread_may_write_emit_and_log_while_an_async_hook_listens(rig):
    threads, texts = set(), []

    @tool(effects=Effects())
    def work(context: CallContext) -> str:
        """Work."""
        context.write(b"half\n")
        context.session.emit(Notice("busy"))
        context.session.log.append(Note("noted"))
        return "done"

    async def hear(event):
        if isinstance(event, CallOutput | Notice):
            texts.append(event.text)

    rig.start(plugin("a", tools=lambda: [work], event=hear))
    rig.session.subscribe(lambda _: threads.add(threading.get_ident()))
    rig.run("Go", call("work"), "ok")
    assert (rig.results[0].text, texts) == ("half\ndone", ["half\n", "busy"])
    assert threads == {threading.get_ident()}


def test_a_file_is_written_and_diffed_off_the_loop_and_reported_even_if_interrupted(
    rig, monkeypatch
):
    def slow_disk(descriptor):
        asyncio.run_coroutine_threadsafe(interrupt(), loop).result(10)  # The loop must be free.

    async def interrupt():
        rig.session.cancel()
        await asyncio.sleep(0.01)

    async def running_loop():
        return asyncio.get_running_loop()

    rig.start("files")
    loop = rig.wait(running_loop())
    monkeypatch.setattr("os.fsync", slow_disk)
    assert rig.run("Go", call("write", path="a", content="new")).status == "interrupted"
    assert [change.kind for change in rig.results[0].changes] == ["add"]


def test_nothing_is_sent_or_run_before_a_buffered_journal_has_saved(rig):
    pending, at_request, at_call = [], [], []

    async def wait_until_saved():
        if any(entry.type == "message" and entry.data.text == "full" for entry in pending):
            raise StoreError("The disk is full.")
        pending.clear()

    @tool()
    async def look() -> None:
        """Look."""
        at_call.extend(pending)

    def reply(request):
        at_request.extend(entry for entry in pending if entry.type != "prefix")
        return [call("look"), call("look")]

    journal = SimpleNamespace(id="j", entries=list, append=pending.append)
    journal.wait_until_saved = wait_until_saved
    store = SimpleNamespace(create_session=lambda *_: nullcontext(journal))
    store.open_session = store.latest_session = print
    rig.start(plugin("a", services=lambda: [store], tools=lambda: [look]))
    ended = rig.run("Go", reply, "full")
    assert (at_request, at_call) == ([], [])
    assert (ended.status, ended.reason) == ("failed", "The disk is full.")
    rig.stop()
    assert rig.notices == ["The end of this session could not be saved. The disk is full."]


@pytest.mark.parametrize(
    "config",
    [
        "colour = 1\n[plugins.bash]\nold = 1\ntimeout = 9\n[plugins.todo]\ngone = true\n",
        'profile = "p"\ncolour = 1\nplugins.bash.timeout = 9\nplugins.todo.gone = true\n'
        "plugins.bash.old = 1\n[profiles.p]\n",
    ],
    ids=["tables", "dotted"],
)
def test_settings_that_an_upgrade_dropped_are_named_and_can_be_removed_one_by_one(cli, config):
    (cli.home / "config.toml").write_text(config)
    stale = ["colour", "plugins.bash.old", "plugins.todo.gone"]
    assert cli("exec", "go").returncode == 2
    listed, checked = cli("plugins", "--json"), cli("doctor")
    assert "bash" in [row["name"] for row in json.loads(listed.stdout)]
    for key in stale:
        assert f"pegboard config unset {key}" in listed.stderr
        assert f"pegboard config unset {key}" in checked.stdout
    assert cli("config", "set", "plugins.bash.old", "2").returncode == 2
    assert [cli("config", "unset", key).returncode for key in stale] == [0, 0, 0]
    assert cli("config", "get", "plugins.bash.timeout").stdout == "9\n"


def test_a_wrong_flag_is_still_refused_by_the_commands_that_mend(cli):
    assert cli("doctor", "--config", "colour=1").returncode == 2


@deprecated("Implement pegboard_a_new.")
def pegboard_a_old():
    """A hook on its way out."""


def test_a_deprecated_setting_or_hook_still_works_and_its_user_is_told(rig):
    @dataclass
    class Settings:
        wait: Annotated[int, deprecated("Use seconds.")] = 0
        seconds: int = 0

    owner = plugin("a", settings=lambda: Settings, hooks=lambda: [pegboard_a_old])
    rig.start(owner, settings={"a": {"seconds": 1}})
    assert rig.notices == []
    board = rig.start(owner, plugin("b", a_old=lambda: "old"), settings={"a": {"wait": 3}}).board
    assert (board.settings(Settings).wait, rig.wait(board.call_hook(pegboard_a_old))) == (
        3,
        ["old"],
    )
    assert rig.notices == [
        "The b plugin uses pegboard_a_old, which is deprecated. Implement pegboard_a_new.",
        "config: plugins.a.wait is deprecated. Use seconds.",
    ]
