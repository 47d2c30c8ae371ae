"""Running the compactors, and accepting only an outcome that is shorter and still valid."""

from collections.abc import Awaitable, Callable, Sequence

from pegboard._agent.history import History, estimate_tokens
from pegboard._plugins.dispatch import Warn
from pegboard._types.entries import Compaction
from pegboard._types.errors import StoreError, explain
from pegboard._types.messages import Message
from pegboard._types.supplies import CompactionJob, Compactor

Review = Callable[[Sequence[Message]], Awaitable[Sequence[Message] | None]]


async def compact(
    history: History,
    compactors: Sequence[Compactor],
    target: int | None,
    focus: str,
    warn: Warn,
    review: Review | None = None,
) -> Compaction | None:
    pinned = history.pinned
    # A replaced note goes now. A compactor could keep it and drop the news of its end.
    original = [each for each in history.messages if each in pinned or not history.was_pinned(each)]
    messages: Sequence[Message] = [each for each in original if each not in pinned]
    size = estimate_tokens(messages)
    target = size // 2 if target is None else max(target - estimate_tokens(pinned), 0)
    used = []
    for compactor in sorted(compactors, key=lambda compactor: compactor.order):
        try:
            shorter = await compactor.compact(CompactionJob(messages, target, focus))
            if not shorter or estimate_tokens(shorter) >= size:
                continue
            _check(shorter)
        except StoreError:
            raise
        except Exception as error:
            warn(f"The {compactor.name} compactor failed: {explain(error)}")
            continue
        messages, size = shorter, estimate_tokens(shorter)
        used.append(compactor.name)
        if size <= target:
            break
    if used and review:
        if not (reviewed := await review(messages)):
            return None
        _check(messages := reviewed)
    return Compaction(_with_pins(messages, original, pinned), tuple(used)) if used else None


def _with_pins(
    shorter: Sequence[Message], original: Sequence[Message], pinned: Sequence[Message]
) -> tuple[Message, ...]:
    """Each pinned note keeps its place among the latest steps, or else goes first.

    At the end, an order that was carried out long ago would read as the newest one.
    """
    unplaced = list(shorter)
    latest: list[Message] = []  # last first
    for message in reversed(original):
        if message in pinned:
            latest.append(message)
        elif unplaced and _is_same_step(unplaced[-1], message):
            latest.append(unplaced.pop())
        else:
            break
    older = [each for each in pinned if each not in latest]
    return (*older, *unplaced, *reversed(latest))


def _is_same_step(kept: Message, original: Message) -> bool:
    """Its results may have been shortened."""
    if kept.results:
        return [each.call_id for each in kept.results] == [e.call_id for e in original.results]
    return kept == original


def _check(messages: Sequence[Message]) -> None:
    if messages[0].role != "user":
        raise ValueError("its history does not begin with a user message")
    calls = [[call.id for call in message.calls] for message in messages]
    results = [[result.call_id for result in message.results] for message in messages]
    strays = (message.results and message.role != "tool" for message in messages)
    if [[], *calls] != [*results, []] or any(strays):
        raise ValueError("it parted a call from its result")
