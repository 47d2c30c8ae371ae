"""`/review`: the read-only review agent looks at uncommitted work, a commit or a branch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pegboard import Agents, Command, Message, Note, PegboardError, Session, hookimpl

__all__: list[str] = []

AGENT = "review"


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    about = "look for faults in uncommitted work, or in a COMMIT or BRANCH"
    return [Command("review", about, partial(_review, session))]


async def _review(session: Session, argument: str) -> str:
    from pegboard_review._changes import find_change

    if session.busy:
        raise PegboardError("Stop the turn, or let it end, before a review.")
    with _as_reviewer(session):
        change = await find_change(session, argument)
        if not change.text:
            return f"There is nothing to review in {change.name}."
        session.log.append(Note(f"Here is {change.name}.\n\n{change.text}"))
        text = f"Review {change.name}{f': {change.focus}' if change.focus else '.'}"
        await session.run(Message.user(text, title=f"/review {argument}"))
    return ""


@contextmanager
def _as_reviewer(session: Session) -> Iterator[None]:
    if not (agents := session.board.service(Agents)):
        raise PegboardError("/review needs the agents plugin, which keeps a reviewer from writing.")
    before = agents.current_agent(session)
    agents.use_agent(session, AGENT)
    try:
        if session.limits.mode != "read-only":
            raise PegboardError(f"Your {AGENT} agent could change files. Give it read_only: true.")
        yield
    finally:
        if agents.current_agent(session) == AGENT:  # Otherwise the user has chosen another since.
            agents.use_agent(session, before)
