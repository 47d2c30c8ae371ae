"""What the page fetches when a panel is opened. None of it opens the session."""

import itertools
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fastapi import APIRouter

import pegboard as core
from pegboard import Json, call_blocking
from pegboard_server._needs import Id, TheHost
from pegboard_server._page import undoing
from pegboard_server._transcript import Transcript

router = APIRouter()


@router.get("/session/{sessionID}/changes")
async def changes(host: TheHost, id: Id) -> Json:
    async with host.watching(id) as view:
        return await undoing.changes(view)


@router.get("/session/{sessionID}/timeline")
async def timeline(host: TheHost, id: Id) -> list[Json]:
    """For each turn, a row for each step and call, with a sub-agent's below the call for it."""
    every = await call_blocking(host.catalog.list_sessions)
    async with host.watching(id) as view:

        async def children_of(parent: str) -> list[_Child]:
            children = []
            for info in sorted(every, key=lambda each: each.created):
                if info.subagent and info.parent == parent:
                    entries = await call_blocking(host.catalog.read_session, info.id)
                    items = Transcript(info.id, view.board, entries).items.values()
                    children.append(_Child(info, list(items), await children_of(info.id)))
            return children

        children = await children_of(id)
        items, now = list(view.transcript.items.values()), time.time() if view.busy else None
    return [
        {"title": turn[0]["text"], "rows": list(_rows(turn, children, 0, now))}
        for turn in _turns(items)
    ]


class _Child(NamedTuple):
    info: core.SessionInfo
    items: list[Json]
    children: list["_Child"]


def _turns(items: Sequence[Json]) -> list[list[Json]]:
    turns: list[list[Json]] = []
    for item in items:
        is_open = bool(turns) and turns[-1][-1]["kind"] != "end"
        if is_open:
            turns[-1].append(item)
        elif item["kind"] == "user":
            turns.append([item])
    return turns


def _rows(
    items: Sequence[Json], children: list[_Child], depth: int, now: float | None
) -> Iterator[Json]:
    """Takes each child out of `children` as it is placed. What has not ended runs until `now`."""
    steps = itertools.count(1)
    for item in items:
        if "began" not in item or not (ended := item.get("ended", now)):
            continue
        row = {"depth": depth, "began": item["began"], "ended": ended, "waits": []}
        if item["kind"] == "reply":
            yield row | {"kind": "model", "label": f"Step {next(steps)}"}
            continue
        if item["kind"] == "asked":
            yield row | {"kind": "wait", "label": item["text"] or "A question"}
            continue
        child = next((each for each in children if _is_for(each, item, ended)), None)
        row |= {"kind": "tool", "label": item["title"], "depth": depth + 1, "waits": item["waits"]}
        if not child:
            yield row
            continue
        children.remove(child)
        began = min(item["began"], child.info.created)
        yield row | {"kind": "agent", "began": began, "session": child.info.id}
        yield from _rows(child.items, child.children, depth + 2, now)


def _is_for(child: _Child, call: Json, ended: float) -> bool:
    """A sub-agent's first message is one of the arguments of the call that started it."""
    asked = next((item["text"] for item in child.items if item["kind"] == "user"), None)
    return asked is not None and asked in call["input"].values() and child.info.created <= ended
