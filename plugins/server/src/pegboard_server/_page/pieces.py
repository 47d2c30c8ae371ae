"""A session as the named pieces that a page draws."""

from dataclasses import asdict
from typing import Any

import pegboard as core
from pegboard import Json
from pegboard_server._hooks import pegboard_server_stored
from pegboard_server._host import Host
from pegboard_server._markdown import highlighted, render
from pegboard_server._page.folder import FolderView, settings_of
from pegboard_server._transcript import image_urls, taken_back
from pegboard_server._view import View

MODES = 3
"""A joined session's status begins with its modes. The page has its own figures for the rest."""
CUT_OFF = "This turn was cut off: Pegboard stopped before it ended."
NOT_FOLLOWED = "This turn has not ended. It was cut off, or is running in another window."
SUBAGENT = "This sub-agent has not finished. It was cut off, or is still at work."
FORKED = "The fork was made here."


class SessionPieces:
    def __init__(self, host: Host, view: View) -> None:
        self._host, self._view = host, view
        self._stored: Json = {}
        self._stored_at: object = None

    async def now(self, info: core.SessionInfo, folder: FolderView) -> Json:
        view, transcript = self._view, self._view.transcript
        status = ""
        while status != folder.status(view.id):  # It may change during the reading.
            status = folder.status(view.id)
            await self._read_stored(status == "idle")
        is_idle = status == "idle"
        items = transcript.asking() if status == "waiting" else list(transcript.items.values())
        if is_idle and info.subagent and folder.status(info.parent or "") != "idle":
            items = transcript.running_unseen()
        elif is_idle:
            items = transcript.stopped(self._why_unended(info), self._stored.get("draft", ""))
        questions = [
            {"id": each.id, **asdict(each.question), "consents": dict(each.question.consents)}
            for each in self._host.asking.pending
            if each.session_id == view.id
        ]
        session = {
            "id": info.id,
            "title": info.title or "New session",
            "archived": info.archived,
            "parent": info.parent,
            "subagent": info.subagent,
            "cost": info.cost,
            "status": status,
            "mark": transcript.mark,
            "doing": None if is_idle else view.doing(),
            "unsent": list(transcript.unsent),
            "undone": undone.data.text if (undone := self._stored["undone"]) else None,
            **self._settings(folder),
        }
        offer = self._stored.get("offer")
        question = {"kind": "question", **questions[0], "offer": offer} if questions else None
        if question:
            question["is_models"] = _is_models(question, items)
        if offer and (is_idle or (question and question["detail"] == offer["markdown"])):
            items = [_marked_if_offered(item, offer["markdown"]) for item in items]
        return {
            "session": session,
            "order": [item["id"] for item in items],
            "question": question,
            "undone images": self._stored["undone images"],
            "offer": {"kind": "offer", **offer} if offer and is_idle else None,
            **{f"item {item['id']}": item for item in items},
        }

    async def _read_stored(self, is_idle: bool) -> None:
        """It takes a pass over the log, so not for each entry of a running turn."""
        view, entries = self._view, self._view.transcript.entries
        asked = [each.id for each in self._host.asking.pending if each.session_id == view.id]
        turn = view.transcript.turn
        moment = len(entries) if is_idle else (asked, turn and turn.is_said and turn.id)
        if moment == self._stored_at:
            return
        self._stored_at = moment
        self._stored = {"undone": (undone := taken_back(entries)), "undone images": []}
        if undone and isinstance(undone.data, core.Message):
            self._stored["undone images"] = image_urls(undone.data.blocks)
        for answer in await view.board.call_hook(
            pegboard_server_stored, board=view.board, session_id=view.id, entries=tuple(entries)
        ):
            self._stored |= answer or {}

    def _why_unended(self, info: core.SessionInfo) -> str:
        if info.subagent:
            return SUBAGENT
        if info.parent and self._view.transcript.since < info.created:
            return FORKED
        return CUT_OFF if self._view.hosted or self._view.joined else NOT_FOLLOWED

    def _settings(self, folder: FolderView) -> Json:
        view, start = self._view, folder.start
        if hosted := view.hosted:
            settings = settings_of(hosted.session)
            settings["model"] = hosted.next_model or settings["model"] or start.get("model")
            return settings | {"pending": bool(hosted.next_model), "tokens": view.transcript.tokens}
        stored = {key: self._stored.get(key) or start.get(key) for key in ("agent", "model")}
        if view.joined and (view.joined.busy or folder.is_open_elsewhere(view.id)):
            stored["model"] = view.joined.model.name or stored["model"]
            stored["elsewhere"] = list(view.joined.status[:MODES])
        window = start.get("window") if stored["model"] == start.get("model") else None
        return stored | {"window": window, "tokens": view.transcript.tokens}


def drawn(piece: Any) -> Any:
    """A piece with its Markdown as a tree. That is slow, so only changed pieces go through it."""
    match piece:
        case {"kind": "reply" | "compaction", "text": text}:
            return {**piece, "text": None, "tree": render(text)}
        case {"kind": "offer", "markdown": text}:
            return {**piece, "tree": render(text)}
        case {"kind": "question", "detail": text} if _is_markdown(piece):
            return {**piece, "tree": render(text)}
        case {"kind": "question", "is_models": True, "text": text}:
            return {**piece, "text_tree": render(text)}
        case {"kind": "call"} if text := _new_document(piece):
            return {**piece, "document": render(text)}
        case {"kind": "call", "view": {"syntax": "markdown", "body": text}}:
            return {**piece, "tree": render(text)}
        case {"kind": "call", "view": {"syntax": syntax, "body": text}} if syntax not in (
            "text",
            "diff",
        ):
            return {**piece, "tree": [["pre", {}, highlighted(text, syntax)]]}
    return piece


def _new_document(item: Json) -> str:
    """The text of the Markdown file that a call has made, if it has."""
    match item.get("files"):
        case [{"kind": "add", "path": path, "diff": diff}] if path.endswith(".md"):
            added = diff.partition("\n@@")[2].split("\n")[1:]
            return "\n".join(line[1:] for line in added if line.startswith("+"))
    return ""


def _marked_if_offered(item: Json, offered: str) -> Json:
    return item | {"offered": True} if _new_document(item).strip() == offered.strip() else item


def _is_models(question: Json, items: list[Json]) -> bool:
    """Then it is Markdown. Any other may name files or commands, and is shown letter for letter."""
    asking = (item for item in items if item.get("status") == "waiting")
    is_argument = any(question["text"] in item["input"].values() for item in asking)
    return is_argument and not question["consents"]


def _is_markdown(question: Json) -> bool:
    offered = question["offer"] and question["offer"]["markdown"]
    return bool(question["syntax"] == "markdown" or question["detail"] == offered)
