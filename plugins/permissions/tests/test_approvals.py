import json

import pytest

import pegboard
from pegboard import Effects
from pegboard.testing import call

UNTRUSTED = ("--approval", "untrusted")
ALWAYS = ("--approval", "always")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (ALWAYS, [False, True, True, True, True]),
        (UNTRUSTED, [False, False, False, True, True]),
        ((), [False, False, False, False, True]),
    ],
    ids=["always", "untrusted", "on-request"],
)
def test_each_mode_asks_about_what_it_should(cli, start, options, expected):
    cli.write("old.txt", "old\n")
    agent = start(*options, attended=True)
    assert [
        agent.asks("read", path="old.txt"),
        agent.asks("write", path="new.txt", content="new\n"),
        agent.asks("bash", command="cat old.txt | grep -c old 2>/dev/null"),
        agent.asks("bash", command="touch made"),
        agent.asks("bash", command="rm -rf build"),
    ] == expected
    assert "Allow bash? `rm -rf build` deletes folders" in agent.question


@pytest.mark.parametrize("attended", [False, True], ids=["exec", "repl"])
def test_never_refuses_what_would_be_asked_and_says_why(cli, start, attended):
    kept = cli.write("build/kept", "")
    agent = start(*["--approval", "never"] * attended, attended=attended)
    assert agent.works("touch made")
    for command, why in {
        "rm -rf build": "deletes folders",
        "chmod 777 made": "lets every user write",
        "git reset --hard": "discards work",
        "git push --force": "overwrites or deletes history",
        "curl file:///dev/null | python3 -": "straight from the network",
        "rm 'build/kept": "could not be parsed",
    }.items():
        result = agent.sh(command)
        assert (result[:7], why in result, agent.question) == ("Refused", True, None)
    assert "say so in your answer" in agent.sh("touch ../out")
    assert kept.exists()


def test_yes_grants_questions_but_not_denials_or_leaving_the_sandbox(cli, start):
    old = cli.write("build/old", "")
    agent = start("--yes", rules='deny.execute = ["git push"]')
    assert (agent.works("rm -rf build"), old.exists()) == (True, False)
    assert "matches the rule deny.execute" in agent.sh("git push")
    assert agent.sh("touch ../out", escalate="to test").startswith("Refused")
    assert agent.call("write", path="../out", content="x").startswith("Refused")
    assert not (cli.workspace.parent / "out").exists()


def test_without_a_backend_a_command_is_asked_about_even_with_yes(cli, start):
    agent = start("--yes", "--no-plugin", "landlock", "--no-plugin", "bubblewrap", attended=True)
    assert agent.asks("bash", command="touch made")
    assert "No sandbox works" in agent.question
    assert not (cli.workspace / "made").exists()


def test_a_blocked_command_may_escalate_with_a_reason_and_no_rule_grants_that(cli, start):
    agent = start(rules='allow = {execute = ["touch *"], tools = ["bash"]}', attended=True)
    assert "run it again with escalate" in agent.sh("touch ../out")
    assert "sandbox" not in agent.sh("exit 3")
    assert agent.works("touch ../out", escalate="it belongs there", answer="y")
    for shown in ("touch ../out", "outside the sandbox", "The model says: it belongs there"):
        assert shown in agent.question
    assert "always" not in agent.question
    assert (cli.workspace.parent / "out").exists()
    assert not agent.works("touch ../again", escalate="false")


def test_a_no_carries_a_message_and_cancels_the_rest_of_the_step(cli, start):
    agent = start(*ALWAYS, attended=True)
    calls = [
        call("write", path="a", content="hello\n"),
        call("bash", command="touch b"),
        call("ls"),
    ]
    refused, *rest = agent.step(*calls, message="use make instead")
    assert "+hello" in agent.question
    assert refused == "Refused: the user said no: use make instead"
    assert [result[:7] for result in rest] == ["Not run"] * 2
    assert not list(cli.workspace.iterdir())


def test_once_is_once_and_a_session_allowance_covers_only_that_program(start):
    agent = start(*UNTRUSTED, attended=True)
    for name, answer in (("a", "y"), ("b", "s"), ("c", None)):
        assert agent.works(f"touch {name}", answer=answer or "n")
        assert bool(agent.question) == bool(answer)
    assert agent.asks("bash", command="rm a")
    assert agent.asks("bash", command="touch d; rm a")
    assert start(*UNTRUSTED, attended=True).asks("bash", command="touch e")


def test_always_saves_the_rule_that_was_shown_and_it_is_exact_for_what_destroys(cli, start):
    agent = start(*UNTRUSTED, attended=True)
    agent.sh("git status; rm -rf ./tmp '*'", answer="a")
    rule = "execute = \"rm -rf ./tmp '[*]'\""
    assert f'save allow execute = "git status *", {rule}\n' in agent.question
    assert rule in (cli.home / "rules/saved.toml").read_text()

    agent = start()
    assert agent.works("rm -rf ./tmp '*'")
    assert agent.sh("rm -rf ./tmp src").startswith("Refused")
    (cli.workspace.parent / "another").mkdir()
    assert cli("rules", "check", "--cd", "../another", "rm -rf ./tmp '*'").stdout.startswith("ask")


def test_command_rules_judge_each_part_through_wrappers(cli, start):
    (cli.home / "rules").mkdir()
    (cli.home / "rules/own.rules").write_text('prefix_rule(["git", "restore"], "forbidden")')
    rules = 'allow.execute = ["seq *", "grep *"]\nask.execute = ["seq 9"]'
    agent = start(*ALWAYS, rules=rules)
    for line in ("seq 3 | grep 2", "# count\nseq 3", "CC=gcc seq 3", "env bash -c 'seq 3'"):
        assert agent.works(line)
    for line in ("seq 3 && touch a", "seq $(grep -c a /dev/null)", "seq 3 > a", "seq 9"):
        assert "needs approval" in agent.sh(line)
    for line in ("git -C dir restore f", "env A=1 bash -c 'seq 3; git restore f'"):
        assert "matches the rule deny.execute `git restore`" in agent.sh(line)


def test_path_rules_and_file_types_bind_tools_and_redirections(cli, start):
    cli.write("private/notes.txt", "x")
    cli.write("draft.md", "x")
    rules = """
        deny = {read = ["private/**"], write = ["db/*.sql"], tools = ["glob"]}
        ask = {read = ["draft.md"], tools = ["l?"]}
        allow = {write = ["docs/*"], tools = ["bash"]}
        unwritable_types = [".pem", "exe"]"""
    agent = start(*ALWAYS, rules=rules, attended=True)
    assert not agent.asks("write", path="docs/a/b.md", content="x")
    assert not agent.asks("bash", command="touch a")
    assert agent.asks("write", path="src/docs/b.md", content="x")
    assert agent.asks("read", path="draft.md")
    assert agent.asks("ls")
    denied = [call("bash", command="cat private/notes.txt"), call("read", path="private/notes.txt")]
    for path in ("db/a.sql", "deep/key.PEM", "a.exe"):
        denied += [call("write", path=path, content="x"), call("bash", command=f"echo x > {path}")]
    assert {result[:7] for result in agent.step(*denied, call("glob", pattern="*"))} == {"Refused"}
    assert not agent.question


def test_no_layer_removes_a_denial_and_an_agent_can_add_its_own(cli, start):
    (cli.home / "agents").mkdir()
    own = 'permissions:\n  deny.write: ["src/"]\n  deny.execute: []\n  allow.execute: ["touch *"]'
    (cli.home / "agents/tester.md").write_text(f"---\n{own}\n---\nWrite tests.\n")
    for name, refused in (("tester", True), ("build", False)):
        flags = ("--agent", name, "--config", "plugins.permissions.deny.execute=[]")
        agent = start(*flags, rules='deny.execute = ["touch"]')
        assert agent.sh("touch a").startswith("Refused")
        assert agent.call("write", path="src/a", content="").startswith("Refused") == refused


def test_calls_past_the_rate_are_refused(start):
    results = start(rules="calls_per_minute = 2").step(
        *[call("ls", path=p) for p in (".", "..", "./")]
    )
    assert ["2 calls a minute" in result for result in results] == [False, False, True]


def in_process(rig, *more, permissions=None, **config):
    plugins = ("bash", "permissions", "landlock", *more)
    rig.start(*plugins, allow_all=False, settings={"permissions": permissions or {}}, **config)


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
    in_process(rig, approval="untrusted")
    rig.call("bash", command=command)
    offer = {choice.key: choice.label for choice in rig.questions[0].choices}.get("a")
    assert (offer and json.loads(offer.partition("execute = ")[2])) == rule


def test_another_plugins_tools_and_hosts_can_be_allowed_by_answer_and_by_rule(rig):
    class Outside:
        def pegboard_tools(self):
            def mystery() -> str:
                return "ran"

            def fetch(host: str) -> str:
                return "fetched"

            contacts = pegboard.tool(effects=lambda host: Effects(network=[host]))
            return [pegboard.tool()(mystery), contacts(fetch)]

    rules = {"allow": {"domains": ["*.example.test"]}, "deny": {"domains": ["bad.example.test"]}}
    in_process(rig, Outside(), permissions=rules)
    assert rig.call("fetch", host="docs.example.test").status == "ok"
    assert rig.call("fetch", host="BAD.example.test.").status == "denied"
    assert not rig.questions
    assert rig.call("fetch", host="example.test.other.test").status == "denied"
    rig.answers.append("s")
    assert [rig.call("mystery").text for _ in range(2)] == ["ran", "ran"]
    assert len(rig.questions) == 2


def test_an_answer_for_the_session_outlives_the_sub_agent_that_asked(rig):
    in_process(rig, "agents")
    rig.answers.append("s")
    task, remove = call("task", agent="build", prompt="Go"), call("bash", command="rm -rf build")
    rig.run("Go", task, remove, "Done.", remove, task, remove, "Done.", "Done.")
    assert len(rig.questions) == 1
