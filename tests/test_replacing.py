"""A stranger's stub in the place of each service and guard of ours, under the real commands.

The session store and the permission system are recipes in the cookbook, and are tested there.
"""

import pytest

from pegboard.testing import call
from support import need
from support.served import Served

STRANGER = """
from pegboard import Answer, Change, Choice, Question, Restoration, Verdict

class Stub:
    agent = "calm"

    def list_agents(self, session): return {"calm": "takes its time", "bold": "does not"}
    def current_agent(self, session): return self.agent
    def use_agent(self, session, name): self.agent = name

    async def revert(self, session, entry_id, *, files=True, conversation=True, preview=False):
        (session.cwd / "reverted").write_text(entry_id)
        return Restoration()
    async def unrevert(self, session, *, preview=False):
        (session.cwd / "reverted").unlink()
        return Restoration()
    async def session_changes(self, session):
        return [Change(str(session.cwd / "theirs.py"), "add", "+theirs")]

    async def list_files(self, session): return ["indexed.py"]

    def cost(self, model, usage): return 2.0
    def context_window(self, model): return 123_000

    async def approve(self, session, action, reason):
        choices = (Choice("1", "fine", consent="once"), Choice("0", "never", consent="no"))
        answer = await session.ask(Question("Well?", choices))
        return Verdict("allow") if answer == Answer("1") else Verdict("deny", "not by zed")

def pegboard_services(): return [Stub()]
"""
OURS = {
    "Agents": "agents",
    "Approver": "permissions",
    "Checkpoints": "undo",
    "FileIndex": "search",
    "Prices": "costs",
}


@pytest.fixture
def chosen(cli, install):
    """Ours stay installed, and the stranger's name sorts after theirs."""
    install("zed", STRANGER)
    (cli.home / "config.toml").write_text("".join(f'services.{name} = "zed"\n' for name in OURS))


def test_until_the_config_chooses_each_clash_is_told(cli, server, install):
    install("zed", STRANGER)
    server.script.append("ok")
    told = cli("exec", "go").stderr
    assert [name for name, ours in OURS.items() if f"{ours} and zed each supply" not in told] == []
    assert all(f"config set services.{name} zed" in told for name in OURS)


def test_the_server_runs_on_a_strangers_agents_approver_and_checkpoints(cli, server, chosen):
    server.script += [
        call("write", path="a", content=""),
        call("write", path="b", content=""),
        "ok",
    ]
    served = Served(cli, "--approval", "always")
    try:
        assert [each["name"] for each in served.get("/agent")] == ["calm", "bold"]
        session = served.new_session()
        with served.events() as events:
            served.say(session, "go", "prompt_async", agent="bold")
            replies = ["once", "reject"]
            for event in events:
                if event["type"] == "permission.asked":
                    served.post(
                        f"/permission/{event['properties']['id']}/reply", reply=replies.pop(0)
                    )
                elif event["type"] == "session.idle":
                    break
        assert [path.name for path in cli.workspace.glob("[ab]")] == ["a"]
        assert server.results[-1] == "Refused: not by zed"
        first, second, *_ = (each["info"] for each in served.get(f"{session}/message"))
        assert (first["agent"], second["cost"]) == ("bold", 2.0)
        assert "theirs.py" in str(served.get(f"{session}/diff"))
        served.post(f"{session}/revert", messageID=first["id"])
        assert (cli.workspace / "reverted").exists()
        served.post(f"{session}/unrevert")
        assert not (cli.workspace / "reverted").exists()
    finally:
        served.stop()


def test_costs_and_completion_run_on_a_strangers_prices_and_index(cli, server, repl, chosen):
    server.script += [call("ls"), call("ls"), "never"]
    untitled = ["--config", "plugins.sessions.titles=false"]  # A title would cost $2 too.
    terminal = repl(*untitled, "--max-cost", "3", "go", columns=200)
    terminal.wait_for("$4.00")
    assert len(server.requests) == 2
    terminal.enter("/context")
    terminal.wait_for("of 123,000 tokens")
    terminal.send("@inde")
    terminal.wait_for("indexed.py")
    assert "$4.00" in cli("sessions", "list").stdout


SANDBOX = """
from contextlib import contextmanager
from pegboard import Sandbox, prove

class Jail(Sandbox):
    name = "jail"
    def __init__(self, session): self.session = session
    async def guarantees(self): return await prove(self, self.session.board.folders.cache)
    @contextmanager
    def wrap(self, argv, policy):
        binds = [w for p in map(str, (*policy.writable, policy.temp)) for w in ("--bind", p, p)]
        yield [BWRAP, "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net", *binds, *argv]

def pegboard_sandboxes(session): return [Jail(session)]
"""


def test_commands_and_undo_run_in_a_strangers_sandbox_alone(cli, server, install):
    install("jail", f"BWRAP = {need('bwrap')!r}\n{SANDBOX}")
    off = ["--no-plugin", "bubblewrap", "--no-plugin", "landlock"]
    server.script += [call("bash", command="touch inside; touch ~/outside"), "ok"]
    cli("exec", *off, "go")
    assert "Read-only file system" in server.results[0]
    assert (cli.workspace / "inside").exists()
    assert cli("undo", "--yes", *off).returncode == 0
    assert not (cli.workspace / "inside").exists()
