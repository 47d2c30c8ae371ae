"""Reading the config afresh: once its folder is trusted, and for `/reload`."""

from pegboard._agent.agents import Agents
from pegboard._agent.session import Session
from pegboard._plugins.board import Board
from pegboard._types.entries import Store
from pegboard._types.errors import PegboardError
from pegboard._types.events import Asker, Choice, Question

CHOICES = (Choice("y", "yes"), Choice("n", "no, ignore them"))


async def offer_trust(board: Board, ask: Asker) -> Board:
    """Ask, unless these very files were answered for. Returns the board to go on with."""
    trust = board._trust
    if board.trusted or not trust.files or trust.declined:
        return board
    news = "have changed since you trusted them" if trust.changed else "are not trusted yet"
    text = f"The settings in {trust.project} {news}. Trust them?"
    if not (answer := await ask(Question(text, CHOICES, trust.describe()))):
        return board
    trust.save(answer.key == "y")
    return board._reloaded()


async def fresh_board(session: Session) -> Board:
    """Raises if the session could not go on with it, and then nothing has changed."""
    board = await offer_trust(session.board._reloaded(), session.ask)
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
