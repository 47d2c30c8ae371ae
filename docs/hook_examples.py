"""One example of each hook, for hooks.md. Together they are a plugin, which a test installs."""

import time
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pegboard


def pegboard_providers():
    class Echo(pegboard.Provider):
        name = "echo"  # as in --model echo/any

        async def stream(self, request):
            yield pegboard.Reply((pegboard.Text(request.messages[-1].text),))

    return [Echo()]


def pegboard_tools():
    @pegboard.tool(effects=pegboard.Effects())
    def add(a: int, b: int) -> str:
        """Add two numbers."""
        return str(a + b)

    return [add]


def pegboard_policies():
    def judge(action):
        if any(path.suffix == ".lock" for path in action.effects.writes):
            return pegboard.Verdict("deny", "lock files are generated")
        return None

    return [pegboard.Policy("locks", judge)]


def pegboard_sandboxes(session):
    class Offline(pegboard.Sandbox):
        name, order = "offline", 0  # Outermost: bubblewrap allows no namespace inside its own.

        async def guarantees(self):
            return await pegboard.prove(self, session.board.folders.cache)

        @contextmanager
        def wrap(self, argv, policy):
            unshare = ["/usr/bin/unshare", "--user", "--map-current-user", "--net"]
            yield list(argv) if policy.network else [*unshare, *argv]

    return [Offline()]


def pegboard_prompt_layers():
    return [pegboard.PromptLayer("spelling", "Write British English.")]


def pegboard_compactors():
    async def last_turn(job):
        starts = [n for n, message in enumerate(job.messages) if message.origin == "user"]
        return job.messages[starts[-1] :] if starts else None

    return [pegboard.Compactor("last-turn", last_turn, order=10)]


def pegboard_services():
    class OnlyYes:  # It fits the Protocol `Approver`.
        async def approve(self, session, action, reason):
            answer = await session.ask(pegboard.Question(f"Type yes to run {action.call.summary}"))
            agreed = answer and answer.text == "yes"
            return pegboard.Verdict("allow") if agreed else pegboard.Verdict("deny", "no yes")

    return [OnlyYes()]


def pegboard_commands(session):
    return [pegboard.Command("where", "show the working folder", lambda _: str(session.cwd))]


def pegboard_cli():
    def root(board, arguments):
        print(board.project)

    return [pegboard.Subcommand("root", "print the project's folder", root)]


def pegboard_repl(session):
    def status():
        return pegboard.Styled(f"{len(session.messages)} messages", "cyan")

    return [pegboard.ReplPart(status=status)]


def pegboard_remote_repl(remote):
    return [pegboard.ReplPart(status=lambda: "working there" if remote.busy else "idle there")]


def pegboard_checkups(session):
    def check():
        found = (session.board.project / "README.md").exists()
        return [pegboard.Finding("README", found, advice="Write one.")]

    return [pegboard.Checkup("Manners", check)]


@dataclass(frozen=True)
class Settings:
    max_calls: int = 100


def pegboard_settings():
    return Settings


async def second_opinion(session, diff):
    reply = await session.complete([pegboard.Message.user(diff)], purpose="reviewer")
    return pegboard.Message("assistant", reply.blocks).text


def pegboard_roles():
    return ["reviewer"]


def tasks(session):
    return tomllib.loads(session.board.trusted_files.get("tasks.toml", b"").decode("utf-8-sig"))


def pegboard_project_files():
    return [pegboard.ProjectFile("tasks.toml", "names commands that /task runs")]


def pegboard_example_signature(session):
    """Other plugins implement this, to return a line for the end of each commit message."""


def pegboard_hooks():
    return [pegboard_example_signature]


def pegboard_rewrite_message(message):
    if "hunter2" in message.text:
        return pegboard.Stop("It holds a password.")
    return message.text.replace("pls", "please")


def pegboard_rewrite_call(call):
    if call.name == "bash" and "timeout" not in call.arguments:
        return replace(call, arguments={**call.arguments, "timeout": 600})
    return None


def pegboard_rewrite_result(result):
    return result.text.replace("hunter2", "*******")


def pegboard_rewrite_tools(tools):
    return [replace(each, offered=False) if each.name == "todo" else each for each in tools]


def pegboard_rewrite_layers(layers):
    return [layer for layer in layers if layer.name != "environment"]


def pegboard_rewrite_ending(ending):
    if ending.answer.startswith("I give up"):
        return replace(ending, status="failed", reason="The model gave up.")
    return None


@contextmanager
def pegboard_session(session):
    opened = time.monotonic()
    yield
    session.emit(pegboard.Notice(f"That took {time.monotonic() - opened:.0f} s."))


def pegboard_no_model(session):
    return "echo/any" if "echo" in session.providers else None


def pegboard_before_turn():
    return f"It is now {time.strftime('%H:%M')}."


def pegboard_before_request(session):
    calls = sum(len(message.calls) for message in session.messages)
    if calls >= session.board.settings(Settings).max_calls:
        return pegboard.Stop(f"That makes {calls} calls.")
    return None


def pegboard_before_change(paths):
    if any(path.name == "LICENSE" for path in paths or ()):
        raise pegboard.ToolError("The licence is not yours to change.")


def pegboard_prepare_command(launch):
    launch.env["PYTHONWARNINGS"] = "error"


def pegboard_before_command(launch, sandbox):
    launch.env["HAS_OWN_NETWORK"] = str(sandbox.has_own_network)


def pegboard_after_call(result):
    if any(change.path.endswith(".proto") for change in result.changes):
        return "Run make proto next."
    return None


def pegboard_before_stop(session):
    answer = session.messages[-1].text
    return "Do it, and do not only offer to." if answer.startswith("Shall I") else None


def pegboard_event(session, event):
    match event:
        case pegboard.Entry(data=pegboard.TurnEnded(status="done")):
            session.emit(pegboard.Notice(f"{session.log.usage.output} tokens so far."))
