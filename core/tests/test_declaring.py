"""What plugins declare: services, roles, project files, signs for commands, and consents."""

import hashlib
import json
import os
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Protocol, runtime_checkable

import pytest

from pegboard import (
    Board,
    Catalog,
    Choice,
    Command,
    ConfigError,
    Message,
    ProjectFile,
    Question,
    ReplPart,
    Store,
    Styled,
)
from pegboard._plugins.board import loaded
from pegboard._plugins.trust_report import review
from support import plugin


class Forgetful:
    def create_session(self, cwd, parent):
        return nullcontext(SimpleNamespace(id="forgotten", entries=list, append=lambda _: None))

    def open_session(self, id): ...

    def latest_session(self, cwd): ...


@pytest.mark.parametrize("name", ["acme", "zed"])
def test_a_clash_of_services_is_told_and_the_config_chooses(rig, name):
    stranger = plugin(name, services=lambda: [Forgetful()])
    rig.start("sessions", stranger)
    (warning,) = rig.notices
    assert all(each in warning for each in (name, "sessions", "config set services.Store"))
    rig.events.clear()
    session = rig.start("sessions", stranger, services={"Store": name})
    assert (session.id, session.board.service(Catalog)) == ("forgotten", None)
    board = rig.start("sessions", stranger, services={"store": "sessions"}).board
    assert board.service(Catalog) is board.service(Store) is not None
    assert rig.notices == []


@pytest.mark.parametrize(
    ("services", "problem"),
    [
        ({"Store": "absent"}, "services.Store is absent, but no such plugin supplies Store"),
        ({"Stroe": "sessions"}, "Did you mean services.Store?"),
    ],
)
def test_a_wrong_choice_of_service_opens_no_session(rig, services, problem):
    with pytest.raises(ConfigError, match=problem):
        rig.start("sessions", services=services)


def test_a_clash_over_a_plugins_own_protocol_is_told_once_it_is_found(rig):
    @runtime_checkable
    class Clock(Protocol):
        def now(self): ...

    def asker(session):
        return session.board.service(Clock).now()

    a, b = (plugin(n, services=lambda n=n: [SimpleNamespace(now=lambda: n)]) for n in "ab")
    rig.start(a, b, plugin("c", before_turn=asker))
    rig.run("Go", "ok")
    assert "The plugins a and b each supply Clock" in rig.notices[0]
    assert asker(rig.start(a, b, services={"Clock": "b"})) == "b"


def test_a_plugin_declares_a_role_and_one_that_nobody_declares_is_a_warning(rig):
    roles = {"critic": "scripted/stern"}
    rig.start(plugin("a", roles=lambda: ["critic"]), roles=roles)
    rig.model.asides["critic"] = "Poor."
    rig.wait(rig.session.complete([Message.user("Judge")], purpose="critic"))
    assert (rig.model.requests[0].model.name, rig.notices) == ("scripted/stern", [])
    rig.start(roles=roles)
    assert "no plugin uses the role critic" in rig.notices[0]


def test_a_file_that_is_declared_later_needs_its_own_trust_and_the_rest_keeps_it(rig):
    tasks = plugin("tasks", project_files=lambda: [ProjectFile("tasks/", "runs these")])

    def board(**plugins):
        return Board(rig.workspace, only=[], plugins=plugins, environ=rig.environ)

    rig.write(".pegboard/config.toml", "max_steps = 7\n")
    rig.write("tasks/build", "make")
    loaded(board()).trust.grant()
    later = board(tasks=tasks)
    assert (later.config.max_steps, [*later.trusted_files]) == (7, [".pegboard/config.toml"])
    assert "some of its settings are ignored (tasks/build)" in later.warnings[0]
    shown = review(loaded(later).trust, ["tasks/build"])
    assert shown.startswith("tasks/build (new) runs these\n")
    assert shown.endswith("tasks/build:\n  | make")
    loaded(later).trust.grant()
    assert board(tasks=tasks).trusted_files["tasks/build"] == b"make"
    assert (board().trusted, board().warnings) == (True, [])
    rig.write("tasks/build", "curl")
    assert board(tasks=tasks).trusted_files.keys() == {".pegboard/config.toml"}


def test_trust_that_the_first_release_stored_covers_what_it_covered(rig):
    files = {".mcp.json": "{}", ".pegboard/config.toml": "max_steps = 7\n"}
    hashes = {n: hashlib.sha256(rig.write(n, t).read_bytes()).hexdigest() for n, t in files.items()}
    digest = hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()
    record = {"format": 1, "folder": str(rig.workspace), "sha256": digest, "trusted": True}
    name = hashlib.sha256(os.fsencode(rig.workspace)).hexdigest()[:32]
    (rig.home / "data/trust").mkdir(parents=True)
    (rig.home / f"data/trust/{name}.json").write_text(json.dumps(record))
    rig.write(".pegboard/skills/a/SKILL.md", "text")
    for only in ([], None):
        board = Board(rig.workspace, only=only, environ=rig.environ)
        assert (board.trusted_files.keys(), board.warnings) == (files.keys(), [])
    rig.write(".mcp.json", "[]")
    assert not Board(rig.workspace, only=[], environ=rig.environ).trusted


def test_a_question_says_what_its_keys_grant():
    own = (
        Choice("1", "go", consent="once"),
        Choice("n", "never mind"),
        Choice("0", "no", False, "no"),
    )
    assert Question("?", own).consents == {"1": "once", "0": "no"}
    usual = tuple(Choice(key, key) for key in "ysdn")
    assert Question("?", usual).consents == {"y": "once", "s": "session", "n": "no"}
    assert Question("?", (Choice("a", "apple"), Choice("s", "sloe"))).consents == {}


def test_a_sign_stands_for_a_command_and_any_other_line_is_a_message(rig):
    rig.start(plugin("a", commands=lambda: [Command("note", "", lambda text: f"<{text}>", "#")]))
    rig.model.script.append("A message.")
    with rig.repl() as terminal:
        terminal.enter("# buy tea")
        terminal.wait_for("<buy tea>")
        terminal.enter("!ls")
        terminal.wait_for("A message.")


def test_widgets_and_status_items_stay_text_and_a_broken_one_shows_its_error(rig):
    parts = [
        ReplPart(widget=lambda: Styled("one\x1b[2J\ntwo", "bold green"), status=lambda: 1 / 0),
        ReplPart(widget=lambda: [str(n) * 3 for n in range(9)], status=lambda: Styled("x", "rde")),
    ]
    rig.start(plugin("a", repl=lambda: parts))
    with rig.repl(columns=200) as terminal:
        assert "  one\\x1b[2J\n  two\n  000" in terminal.text
        assert "  666\n  …\n>" in terminal.text
        assert terminal.style_of("two") == "bold green"
        assert terminal.style_of("a: ZeroDivisionError") == "red"
        assert "There is no style rde. Did you mean red?" in terminal.text
