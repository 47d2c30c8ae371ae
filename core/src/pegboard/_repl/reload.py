"""`/reload`: the same conversation, on a board that has read the config afresh."""

from pegboard._agent.agents import Agents
from pegboard._agent.session import Session
from pegboard._plugins.board import Board
from pegboard._types.entries import Store
from pegboard._types.errors import PegboardError
from pegboard._types.events import Choice, Question

CHOICES = (Choice("y", "yes"), Choice("n", "no, ignore them"))


async def fresh_board(session: Session) -> Board:
    """Raises if the session could not go on with it, and then nothing has changed."""
    board = session.board._reloaded()
    trust = board._trust
    if not board.trusted and trust.files and not trust.declined:
        texts = {name: data.decode(errors="replace") for name, data in trust.files.items()}
        detail = "\n".join(f"{name}:\n{text}" for name, text in texts.items())
        answer = await session.ask(Question("Trust this project's settings?", CHOICES, detail))
        if answer:
            trust.save(answer.key == "y")
            board = board._reloaded()
    if session.messages and not (session.board.service(Store) and board.service(Store)):
        raise PegboardError("No plugin stores sessions, so a reload would lose this one.")
    board._require_plugins()
    return board


def keep_agent(last: Session, session: Session) -> None:
    """`--agent` named the first agent, and the user may have chosen another since."""
    before, now = last.board.service(Agents), session.board.service(Agents)
    if before and now:
        try:
            now.use_agent(session, before.current_agent(last))
        except PegboardError as error:
            session.warn(str(error))
