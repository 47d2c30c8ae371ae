"""The one question that the REPL asks in a folder with settings of its own."""

from pegboard._plugins.board import Board, loaded, reloaded
from pegboard._types.events import Asker, Choice, Question

CHOICES = (Choice("y", "yes"), Choice("n", "no, ignore them"))


async def offer_trust(board: Board, ask: Asker) -> Board | None:
    """Ask, unless these very files were answered for. None if the user dismissed it."""
    trust = loaded(board).trust
    if trust.files.keys() <= board.trusted_files.keys() or trust.is_answered:
        return board
    news = "have changed since you trusted them" if trust.changed else "are not trusted yet"
    text = f"The settings in {trust.project} {news}. Trust them?"
    if not (answer := await ask(Question(text, CHOICES, trust.describe()))):
        return None
    trust.save(answer.key == "y")
    return reloaded(board)
