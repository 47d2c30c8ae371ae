"""The check, as a tool that the model is not offered, so that rules, undo and the screen see it."""

from pegboard import CallContext, Effects, Result, Session, Tool, ToolError
from pegboard_goal._goal import Settings, Standing

NAME = "check_goal"
EVIDENCE_LINES = 12
EVIDENCE_COLUMNS = 300


def check_tool(session: Session) -> Tool:
    def effects(command: str = "") -> Effects:
        goal = session.state(Standing).goal
        if not (goal and goal.command):
            raise ToolError("No goal has a command to run.")
        return Effects(command=goal.command)

    return Tool(name=NAME, description="", function=_run, effects=effects, offered=False)


async def _run(context: CallContext, command: str = "") -> Result:
    """`command` is only for people to see: what runs is always the goal's own."""
    session = context.session
    argv = [session.processes.shell, "-c", context.action.effects.command or ""]
    return await context.run(argv, session.board.settings(Settings).timeout)


async def run_check(session: Session, command: str) -> Result:
    return await session.call(NAME, {"command": command})


def evidence(command: str, result: Result) -> str:
    """The verdict, and the end of the output, which is where test runners sum up."""
    verdict = {"ok": "passes", "denied": "was not run"}.get(result.status, "fails")
    lines = result.text.strip().splitlines()[-EVIDENCE_LINES:]
    return "\n".join([f"`{command}` {verdict}:", *(f"  {x[:EVIDENCE_COLUMNS]}" for x in lines)])
