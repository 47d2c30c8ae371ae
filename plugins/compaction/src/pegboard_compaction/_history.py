"""Shortening a history without a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pegboard import CompactionJob, Message, Note, Result, Session, Text, estimate_tokens
from pegboard_compaction._settings import Settings

ASSUMED_WINDOW = 16_000
REQUESTS_SHARE = 0.4
SUMMARY_SHARE = 0.2
SMALLEST_CLIP = 40

SUMMARY = (
    "The messages above are kept without the work that answered them. "
    "A summary of the conversation before this point:\n\n"
)
PRUNED = "[Old output was dropped to save context. Make the call again if you need it.]"
CUT = "Earlier steps were dropped to save context. Check the state of the work before going on."


def tokens(text: str) -> int:
    return estimate_tokens([Message.user(text)])


def prefix_tokens(session: Session) -> int:
    request = session.next_request()
    return tokens(f"{request.system}{request.tools}")


def usable_window(session: Session) -> int | None:
    """The model's window, or the part of it that is billed at the lowest rate."""
    window, tier = session.model.context_window, session.model.price_tier
    if window and tier and session.board.settings(Settings).below_price_tier:
        return min(window, tier)
    return window


def room(session: Session) -> int:
    """The tokens that the window has for messages."""
    window = usable_window(session)
    return max(window - prefix_tokens(session), 0) if window else ASSUMED_WINDOW


def clip(text: str, limit: int) -> str:
    """The start and the end of a text, in about `limit` tokens."""
    if (size := tokens(text)) <= limit:
        return text
    data = text.encode(errors="replace")
    half = max(len(data) * (limit - 20) // size // 2, 1)
    start, end = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return f"{start}\n[… cut here to save context …]\n{end}"


def is_request(message: Message) -> bool:
    """The user's own words, or an image that they attached."""
    return message.origin in ("user", "attachment")


async def prune(job: CompactionJob, *, before_summary: bool = False) -> list[Message] | None:
    """Drop the output of all but the latest calls."""
    if job.focus:
        return None  # Only a summary can follow a focus, and it needs the full output.
    start = min(_tail_start(job.messages, job.target // 2), _last_step(job.messages))
    old = [_with_results(message, _pruned) for message in job.messages[:start]]
    shorter = [*old, *job.messages[start:]]
    # If a summary has to be made anyway, it is better made from the output.
    return None if before_summary and estimate_tokens(shorter) > job.target else shorter


async def cut(session: Session, job: CompactionJob) -> list[Message] | None:
    """Keep the user's requests, the last summary and the latest steps."""
    summaries = [each for each in job.messages if each.origin == "summary"]
    stand_in = [*summaries[-1:], Note(CUT).message]
    parts = split(session, job, estimate_tokens(stand_in))
    kept = [message for message in stand_in if message not in parts.tail]
    return [*parts.requests, *(kept if parts.dropped else ()), *parts.tail]


class Split(NamedTuple):
    old: Sequence[Message]
    requests: list[Message]
    """What is kept of `old`: the user's own words."""
    tail: list[Message]

    @property
    def dropped(self) -> bool:
        return list(self.old) != self.requests


def split(session: Session, job: CompactionJob, reserved: int) -> Split:
    """Divide a history so that the part which is kept leaves `reserved` tokens of the target."""
    allowed = max(job.target // 2, int(room(session) * REQUESTS_SHARE))
    requests = _requests(job.messages, allowed)
    spare = job.target - reserved - estimate_tokens(requests.values())
    start = _tail_start(job.messages, spare)
    tail = list(job.messages[start:])
    last = _last_step(job.messages)
    if last < start and job.messages[last].calls:
        # The model has yet to see these results, so a part of them beats none.
        calls, results = job.messages[last : last + 2]
        share = (max(spare, job.target // 3) - estimate_tokens([calls])) // len(results.results)
        if share >= SMALLEST_CLIP:
            clipped = _with_results(results, lambda result: _clipped(result, share - 12))
            between = [kept for i, kept in sorted(requests.items()) if last < i < start]
            start, tail = last, [calls, clipped, *between, *tail]
    kept = [message for index, message in sorted(requests.items()) if index < start]
    return Split(job.messages[:start], kept, tail)


def _requests(messages: Sequence[Message], allowed: int) -> dict[int, Message]:
    """The user's messages by position. The latest is always whole; the first is next in line."""
    places = [index for index, message in enumerate(messages) if is_request(message)]
    kept = {index: messages[index] for index in places[-1:]}
    allowed -= estimate_tokens(kept.values())
    earlier = [*places[:-1][:1], *reversed(places[1:-1])]
    too_long = []
    for index in earlier:
        if (size := estimate_tokens([messages[index]])) <= allowed:
            kept[index] = messages[index]
            allowed -= size
        else:
            too_long.append(index)
    for index in too_long:
        if (allowed := allowed // 2) >= SMALLEST_CLIP:
            text = clip(messages[index].text or "[an image]", allowed)
            kept[index] = replace(messages[index], blocks=(Text(text),))
    return kept


def _tail_start(messages: Sequence[Message], allowed: int) -> int:
    """Where the longest ending that fits begins. Results are never parted from their calls."""
    start = len(messages)
    for index in reversed(range(len(messages))):
        if (allowed := allowed - estimate_tokens([messages[index]])) < 0:
            break
        if messages[index].role != "tool":
            start = index
    return start


def _last_step(messages: Sequence[Message]) -> int:
    replies = (i for i in reversed(range(len(messages))) if messages[i].role == "assistant")
    return next(replies, len(messages))


def _with_results(message: Message, change: Callable[[Result], Result]) -> Message:
    return (
        replace(message, blocks=tuple(map(change, message.results))) if message.results else message
    )


def _pruned(result: Result) -> Result:
    short = len(result.text) < 2 * len(PRUNED) and not result.images
    return Result(result.text if short else PRUNED, result.status, call_id=result.call_id)


def _clipped(result: Result, limit: int) -> Result:
    if estimate_tokens([Message("tool", (result,))]) <= limit:
        return result
    text = f"{result.text}\n[Images were dropped.]" if result.images else result.text
    return Result(clip(text, limit), result.status, call_id=result.call_id)
