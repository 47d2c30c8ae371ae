"""Having a model write what the older part of a history came to."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pegboard import (
    CompactionJob,
    Message,
    Note,
    PegboardError,
    Progress,
    ProviderError,
    Session,
    estimate_tokens,
)
from pegboard_compaction._history import (
    ASSUMED_WINDOW,
    SUMMARY,
    SUMMARY_SHARE,
    clip,
    room,
    split,
    tokens,
)
from pegboard_compaction._settings import Settings

MAX_SUMMARY_TOKENS = 4000
MAX_CALL_TOKENS = 500
MAX_RESULT_TOKENS = 1000
MAX_OVERFLOWS = 4
MAX_REQUESTS = 24
LABEL = "Summarizing the conversation"


async def summarize(session: Session, job: CompactionJob) -> list[Message] | None:
    length = min(int(room(session) * SUMMARY_SHARE), MAX_SUMMARY_TOKENS)
    parts = split(session, job, min(length, job.target // 2))
    if not parts.dropped:
        return None
    session.emit(Progress(LABEL))
    try:
        summary = await _write(session, job, parts.old, length)
    finally:
        session.emit(Progress(LABEL, 1, 1))
    stand_in = replace(Note(SUMMARY + summary).message, origin="summary")
    return [*parts.requests, stand_in, *parts.tail]


async def _write(session: Session, job: CompactionJob, old: Sequence[Message], length: int) -> str:
    """Feed the history in pieces that fit, each with the summary of those before."""
    system = session.board.settings(Settings).prompt or _built_in_prompt()
    window = session.model.context_window or max(estimate_tokens(old), ASSUMED_WINDOW)
    budget = window * 3 // 4 - tokens(system + job.focus)
    waiting = deque(line for message in old for line in _lines(message, job.focus))
    summary, overflows = "", 0
    for _ in range(MAX_REQUESTS):
        piece = _piece(waiting, max(budget - tokens(summary), budget // 2))
        text = _request(summary, piece, job.focus, min(length, budget // 2))
        try:
            reply = await session.complete(
                [Message.user(text)], purpose="summarizer", system=system
            )
        except ProviderError as error:
            # The summarizer may be another model, with a smaller window.
            if error.kind != "overflow" or (overflows := overflows + 1) > MAX_OVERFLOWS:
                raise
            budget = tokens(text) // 2
            continue
        summary = clip(Message("assistant", reply.blocks).text.strip(), length)
        if not summary:
            raise PegboardError("the model's summary was empty")
        for _ in piece:
            waiting.popleft()
        if not waiting:
            return summary
    raise PegboardError(f"the history does not fit in {MAX_REQUESTS} requests")


def _built_in_prompt() -> str:
    return Path(__file__).with_name("summary.md").read_text(encoding="utf-8").strip()


def _lines(message: Message, focus: str) -> Iterator[str]:
    """A message as plain text. Thinking is left out: some models refuse to be shown any."""
    if message.text.strip():
        is_tagged = message.origin in ("note", "summary")
        yield message.text if is_tagged else f"[{message.role}] {message.text}"
    for call in message.calls:
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        yield f"[call] {call.name} {clip(arguments, MAX_CALL_TOKENS)}"
    for result in message.results:
        text = result.text if focus else clip(result.text, MAX_RESULT_TOKENS)
        yield f"[result: {result.status}] {text}"


def _piece(waiting: deque[str], allowed: int) -> list[str]:
    piece: list[str] = []
    for line in waiting:
        if piece and tokens(line) > allowed:
            break
        piece.append(clip(line, allowed))
        allowed -= tokens(piece[-1])
    return piece


def _request(summary: str, piece: list[str], focus: str, length: int) -> str:
    parts = [f"<summary-so-far>\n{summary}\n</summary-so-far>"] if summary else []
    parts += ["<transcript>", *piece, "</transcript>"]
    parts += [f"The user wants this kept above all: {focus}"] if focus else []
    return "\n".join([*parts, f"Write the summary now, in at most {length // 2} words."])
