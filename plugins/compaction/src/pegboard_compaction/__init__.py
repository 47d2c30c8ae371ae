"""Endless context: watch the size of each request, and shorten the history before it overflows."""

from functools import partial

from pegboard import Command, Compactor, PegboardError, ReplPart, Session, Stop, hookimpl
from pegboard_compaction._budget import Budget, report
from pegboard_compaction._history import cut, prune
from pegboard_compaction._settings import Settings
from pegboard_compaction._summary import summarize

__all__: list[str] = []

COMPACT = "shorten the history; say what to keep"


@hookimpl
def pegboard_compactors(session: Session) -> list[Compactor]:
    wanted = session.board.settings(Settings).compactors
    compactors = [
        Compactor("prune", partial(prune, before_summary="summary" in wanted), order=20),
        Compactor("summary", partial(summarize, session), order=50),
        Compactor("cut", partial(cut, session), order=80),
    ]
    return [compactor for compactor in compactors if compactor.name in wanted]


# Last, because measuring the request fixes its tools, which other plugins may still be fetching.
@hookimpl(trylast=True)
async def pegboard_before_request(session: Session) -> str | Stop | None:
    return await session.state(Budget).check(session)


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    return [
        Command("compact", COMPACT, partial(_compact, session, False)),
        Command("context", "show what fills the model's window", partial(_context, session)),
    ]


@hookimpl
def pegboard_repl(session: Session) -> list[ReplPart]:
    """In a terminal, the summary can be edited first."""
    return [ReplPart(commands=[Command("compact", COMPACT, partial(_compact, session, True))])]


@hookimpl
def pegboard_roles() -> list[str]:
    return ["summarizer"]


@hookimpl
def pegboard_settings() -> type:
    return Settings


async def _compact(session: Session, editable: bool, focus: str) -> str:
    from pegboard_compaction._review import SummaryReview

    if session.busy:
        raise PegboardError("A turn is running. Compact once it has ended.")
    if not session.model.name:
        await session.use_model()
    before = session.context_size
    review = SummaryReview(session)
    if not await session.compact(focus=focus, review=review if editable else None):
        return (
            "The history stays as it was." if review.cancelled else "There is nothing to compact."
        )
    return f"Compacted from about {before:,} to {session.context_size:,} tokens."


async def _context(session: Session, _: str) -> str:
    if not session.model.name:
        await session.use_model()
    return report(session)
