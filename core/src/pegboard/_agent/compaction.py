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
    messages: Sequence[Message] = [each for each in history.messages if each not in pinned]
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
    return Compaction(tuple(messages), tuple(used)) if used else None


def _check(messages: Sequence[Message]) -> None:
    if messages[0].role != "user":
        raise ValueError("its history does not begin with a user message")
    calls = [[call.id for call in message.calls] for message in messages]
    results = [[result.call_id for result in message.results] for message in messages]
    strays = (message.results and message.role != "tool" for message in messages)
    if [[], *calls] != [*results, []] or any(strays):
        raise ValueError("it parted a call from its result")
