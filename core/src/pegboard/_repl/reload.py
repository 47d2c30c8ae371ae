"""`/reload`: the same conversation, on a board that has read the config afresh."""

from pegboard._agent.protocols import Agents
from pegboard._agent.session import Session
from pegboard._plugins.board import Board, loaded, reloaded
from pegboard._plugins.loading import require
from pegboard._repl.trusting import offer_trust
from pegboard._types.entries import Store
from pegboard._types.errors import PegboardError
from pegboard._types.events import YES_OR_NO, Question
from pegboard._workspace.processes import has_jobs

STOPS_JOBS = Question("A reload stops the background jobs. Go on?", YES_OR_NO)
RELOADED = "Reloaded. The modes are the configured ones, and approvals for the session have ended."


async def fresh_board(session: Session) -> Board:
    """Raises if the session could not go on with it, and then nothing has changed."""
    board = reloaded(session.board)
    if has_jobs(session.processes) and session.interactive:
        answer = await session.ask(STOPS_JOBS)
        if not (answer and answer.key == "y"):
            raise PegboardError("Nothing was reloaded.")
    board = await offer_trust(board, session.ask) or board
    if session.messages and not (session.board.service(Store) and board.service(Store)):
        raise PegboardError("No plugin stores sessions, so a reload would lose this one.")
    require(loaded(board).plugins, board.config.required_plugins)
    return board


def keep_agent(last: Session, session: Session) -> None:
    """`--agent` named the first agent, and the user may have chosen another since."""
    before, now = last.board.service(Agents), session.board.service(Agents)
    if before and now:
        try:
            now.use_agent(session, before.current_agent(last))
        except PegboardError as error:
            session.warn(str(error))
