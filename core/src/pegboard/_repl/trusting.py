"""The one question that is asked in a folder with settings of its own."""

from pathlib import PurePosixPath

from pegboard._plugins.board import Board, loaded, reloaded
from pegboard._plugins.trust import Trust
from pegboard._plugins.trust_report import review
from pegboard._types.events import Asker, Choice, Question

CHOICES = (Choice("y", "yes"), Choice("n", "no, ignore them"))
CHOICES_FOR_CHANGES = (Choice("y", "yes"), Choice("n", "no, go on without these files"))


async def offer_trust(board: Board, ask: Asker) -> Board | None:
    """Ask, unless these very files were answered for. None if the user dismissed it."""
    trust = loaded(board).trust
    if loaded(board).recipe.trust or trust.problem or trust.is_answered:
        return board
    return reloaded(board) if await ask_for_trust(trust, ask) else None


async def ask_for_trust(trust: Trust, ask: Asker) -> bool:
    """Show what is not trusted yet, and store the answer. False if there was none."""
    if trust.record.trusted:
        text = f"These settings in {trust.project} have changed since you trusted it. Trust them?"
        choices = CHOICES_FOR_CHANGES
    else:
        text, choices = f"The settings in {trust.project} are not trusted yet. Trust them?", CHOICES
    if not (answer := await ask(Question(text, choices, review(trust, trust.pending)))):
        return False
    if answer.key == "y":
        trust.grant()
    else:
        trust.decline()
    return True


def why_no_command(board: Board, name: str) -> str:
    """A sentence, led by a space, on why a command that a file defines may be missing."""
    for file in loaded(board).trust.files.keys() - board.trusted_files.keys():
        if PurePosixPath(file).stem == name.rpartition(":")[2] and file.endswith(".md"):
            return f" {file} is ignored, as it is not trusted. Run `pegboard trust`, then /reload."
    return " If you have just added it, run /reload."
