import json

import pytest

import pegboard
from pegboard import Answer, Effects
from pegboard.testing import call


def start(rig, *more, permissions=None, **config):
    settings = {"permissions": permissions or {}}
    plugins = ("bash", "files", "permissions", "landlock", *more)
    return rig.start(*plugins, allow_all=False, settings=settings, **config)


def asked(rig, tool, **arguments):
    before = len(rig.questions)
    result = rig.call(tool, **arguments)
    assert (result.status == "denied") == (len(rig.questions) > before and not rig.answers), result
    return result.status == "denied"


def labels(rig):
    return {choice.key: choice.label for choice in rig.questions[-1].choices}


class Outside:
    def pegboard_tools(self):
        def mystery() -> str:
            return "ran"

        def fetch(host: str) -> str:
            return "fetched"

        contacts = pegboard.tool(effects=lambda host: Effects(network=[host]))
        return [pegboard.tool()(mystery), contacts(fetch)]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("always", [False, True, True, True, True, True]),
        ("untrusted", [False, False, False, True, True, True]),
        ("on-request", [False, False, False, False, True, True]),
    ],
)
def test_each_mode_asks_about_what_it_should(rig, mode, expected):
    rig.write("old.txt", "old\n")
    start(rig, Outside(), approval=mode)
    assert [
        asked(rig, "read", path="old.txt"),
        asked(rig, "write", path="new.txt", content="new\n"),
        asked(rig, "bash", command="cat old.txt | grep -c old 2>/dev/null"),
        asked(rig, "bash", command="touch made"),
        asked(rig, "bash", command="rm -rf build"),
        asked(rig, "mystery"),
    ] == expected


def test_never_refuses_what_would_be_asked_and_says_why(rig):
    rig.write("build/kept", "")
    start(rig, approval="never")
    assert rig.call("bash", command="touch made").status == "ok"
    result = rig.call("bash", command="rm -rf build")
    assert result.status == "denied"
    assert "deletes folders" in result.text
    assert not rig.questions
    assert (rig.workspace / "build/kept").exists()


def test_yes_grants_questions_but_not_denials_or_leaving_the_sandbox(rig):
    rig.write("build/old", "")
    start(rig, yes=True, interactive=False, permissions={"deny": {"execute": ["git push"]}})
    assert rig.call("bash", command="rm -rf build").status == "ok"
    assert rig.call("bash", command="git push").status == "denied"
    assert rig.call("bash", command="touch ../out", escalate="to test").status == "denied"
    assert rig.call("write", path="../out", content="x").status == "denied"
    assert not (rig.workspace.parent / "out").exists()


def test_without_a_backend_a_command_is_asked_about_even_with_yes(rig):
    rig.start("bash", "permissions", allow_all=False, yes=True)
    assert asked(rig, "bash", command="touch made")
    assert "No sandbox works" in rig.questions[0].text
    assert not (rig.workspace / "made").exists()


def test_a_blocked_command_gets_a_hint_and_may_escalate_with_a_reason(rig):
    start(rig)
    assert "escalate" in rig.call("bash", command="touch ../out").text
    assert "sandbox" not in rig.call("bash", command="exit 3").text
    rig.answers.append("y")
    assert rig.call("bash", command="touch ../out", escalate="it belongs there").status == "ok"
    assert "it belongs there" in rig.questions[0].text
    assert rig.questions[0].detail == "touch ../out"
    assert "a" not in labels(rig)
    assert (rig.workspace.parent / "out").exists()
    assert rig.call("bash", command="touch ../again", escalate="false").status == "error"


def test_an_allow_rule_does_not_lift_the_sandbox(rig):
    start(rig, permissions={"allow": {"execute": ["touch *"], "tools": ["bash"]}})
    assert rig.call("bash", command="touch ../out").status == "error"
    assert asked(rig, "bash", command="touch ../out", escalate=True)


def test_the_question_about_an_edit_shows_the_diff(rig):
    start(rig, approval="always")
    rig.call("write", path="a.txt", content="hello\n")
    assert (rig.questions[0].syntax, "+hello" in rig.questions[0].detail) == ("diff", True)


def test_a_no_carries_a_message_and_cancels_the_rest_of_the_step(rig):
    start(rig, approval="always")
    rig.answers.append(Answer("n", "use make instead"))
    rig.run("go", [call("bash", command="touch a"), call("bash", command="touch b")], "ok")
    assert "use make instead" in rig.results[0].text
    assert [result.status for result in rig.results] == ["denied", "denied"]
    assert len(rig.questions) == 1
    assert not list(rig.workspace.iterdir())


def test_once_is_once_and_a_session_allowance_covers_only_that_program(rig):
    start(rig, approval="untrusted")
    rig.answers += ["y", "s"]
    for name in "abc":
        assert rig.call("bash", command=f"touch {name}").status == "ok"
    assert len(rig.questions) == 2
    assert asked(rig, "bash", command="rm a")
    assert asked(rig, "bash", command="touch d; rm a")
    start(rig, approval="untrusted")
    assert asked(rig, "bash", command="touch e")


def test_always_saves_the_rule_that_was_shown_and_it_is_exact_for_what_destroys(rig):
    start(rig, approval="untrusted")
    rig.answers.append("a")
    rig.call("bash", command="git status; rm -rf ./tmp '*'")
    rule = "execute = \"rm -rf ./tmp '[*]'\""
    assert labels(rig)["a"].endswith(f'allow execute = "git status *", {rule}')
    assert rule in (rig.home / "rules/saved.toml").read_text()

    start(rig, approval="untrusted")
    assert not asked(rig, "bash", command="rm -rf ./tmp '*'")
    assert asked(rig, "bash", command="rm -rf ./tmp src")
    rig.workspace = rig.workspace.with_name("another")
    rig.workspace.mkdir()
    start(rig, approval="untrusted")
    assert asked(rig, "bash", command="rm -rf ./tmp '*'")


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("npm test --silent", "npm test *"),
        ("python3 script.py", "python3 script.py"),
        ("env CC=gcc timeout 5 npm run build", "npm run build"),
        ("bash script.sh", "bash script.sh"),
        ("echo $(touch a)", None),
        ("touch a > log", None),
    ],
)
def test_the_rule_on_offer_is_no_wider_than_is_safe(rig, command, rule):
    start(rig, approval="untrusted")
    rig.call("bash", command=command)
    offer = labels(rig).get("a")
    assert (offer and json.loads(offer.partition("execute = ")[2])) == rule


def test_tools_and_hosts_can_be_allowed_by_answer_and_by_rule(rig):
    rules = {"allow": {"domains": ["*.example.test"]}, "deny": {"domains": ["bad.example.test"]}}
    start(rig, Outside(), permissions=rules)
    assert not asked(rig, "fetch", host="docs.example.test")
    assert rig.call("fetch", host="BAD.example.test.").status == "denied"
    assert asked(rig, "fetch", host="example.test.other.test")
    rig.answers.append("s")
    rig.call("mystery")
    assert not asked(rig, "mystery")


def test_path_rules_and_file_types_bind_tools_and_redirections(rig):
    rig.write("private/notes.txt", "x")
    rig.write("draft.md", "x")
    rules = {
        "deny": {"read": ["private/**"], "write": ["db/*.sql"]},
        "ask": {"read": ["draft.md"]},
        "allow": {"write": ["docs/*"]},
        "unwritable_types": [".pem", "exe"],
    }
    session = start(rig, permissions=rules, approval="always")
    assert not asked(rig, "write", path="docs/a/b.md", content="x")
    assert asked(rig, "write", path="src/docs/b.md", content="x")
    assert asked(rig, "read", path="draft.md")
    assert not session.limits.can_read(rig.workspace / "private/notes.txt")
    rig.questions.clear()
    for path in ("db/a.sql", "deep/key.PEM", "a.exe"):
        assert rig.call("write", path=path, content="x").status == "denied"
        assert rig.call("bash", command=f"echo x > {path}").status == "denied"
    assert rig.call("bash", command="cat private/notes.txt").status == "denied"
    assert not rig.questions


def test_no_layer_removes_a_denial_and_an_agent_can_add_its_own(rig):
    (rig.home / "config.toml").write_text('[plugins.permissions.deny]\nexecute = ["touch"]\n')
    rules = {"deny": {"execute": []}, "allow": {"execute": ["touch *"]}}
    session = start(rig, permissions=rules)
    own = {"plugins": {"permissions": {"deny": {"tools": ["write"]}}}}

    async def as_agent():
        board = session.board.extended(pegboard.Layer("agent", own))
        async with pegboard.open_session(board, parent=session) as agent:
            writing = await agent.call("write", {"path": "a", "content": ""})
            return writing.status, (await agent.call("bash", {"command": "touch a"})).status

    assert rig.wait(as_agent()) == ("denied", "denied")
    assert rig.call("write", path="a", content="").status == "ok"


def test_calls_past_the_rate_are_refused(rig):
    rig.write("a", "a")
    start(rig, permissions={"calls_per_minute": 2})
    results = [rig.call("read", path="a") for _ in range(3)]
    assert [result.status for result in results] == ["ok", "ok", "denied"]
    assert "2 calls a minute" in results[2].text


def test_an_answer_for_the_session_outlives_the_sub_agent_that_asked(rig):
    start(rig, "agents")
    rig.answers.append("s")
    task, remove = call("task", agent="build", prompt="Go"), call("bash", command="rm -rf build")
    rig.run("Go", task, remove, "Done.", remove, task, remove, "Done.", "Done.")
    assert len(rig.questions) == 1
