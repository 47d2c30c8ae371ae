"""Undo, redo and the list of changes, through whichever plugin supplies `Checkpoints`."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import pegboard as core
from pegboard import Json
from pegboard_server._errors import Refusal
from pegboard_server._hosted import Hosted
from pegboard_server._session_routes import checkpoints, tell_what_is_left
from pegboard_server._transcript import file_diff
from pegboard_server._view import View


@runtime_checkable
class FinerCheckpoints(Protocol):
    """What the page can use, if the `Checkpoints` service has it too."""

    async def move_except(
        self,
        session: core.Session,
        entry_id: str | None,
        paths: Sequence[str],
        *,
        leave_git: bool,
        preview: bool,
    ) -> tuple[core.Restoration, Json]:
        """As `revert` or, without an entry, `unrevert`, but these files stay as they are.

        The object has `lines` that say what is done to git, and whether that is `optional`.
        """

    async def stored_changes(
        self, board: core.Board, session_id: str, entries: Sequence[core.Entry]
    ) -> Sequence[core.Change]:
        """As `session_changes`, for a session that is not open here."""


async def move(
    hosted: Hosted,
    info: core.SessionInfo,
    message: core.Entry | None,
    leave: Sequence[str],
    leave_git: bool,
    preview: bool,
) -> Json:
    """Go back to before a message or, without one, forward again."""
    session, service = hosted.session, checkpoints(hosted.session)
    git: Json = {"lines": [], "optional": False}
    if isinstance(service, FinerCheckpoints):
        entry_id = message.id if message else None
        outcome, git = await service.move_except(
            session, entry_id, leave, leave_git=leave_git, preview=preview
        )
    elif leave or leave_git:
        raise Refusal(400, "The plugin that keeps track of changes cannot leave files out.")
    elif message:
        outcome = await service.revert(session, message.id, preview=preview)
    else:
        outcome = await service.unrevert(session, preview=preview)
    if not preview:
        hosted.reverted = None
        tell_what_is_left(session, outcome)
    return {
        "files": [file_diff(change, session.board) for change in outcome.changes],
        "left": outcome.left,
        "git": git,
        "selective": isinstance(service, FinerCheckpoints),
        "inherited": bool(message and info.parent and message.time < info.created),
    }


async def changes(view: View) -> Json:
    """Failing a service that can tell, the edits that the log holds."""
    service, entries = view.board.service(core.Checkpoints), view.transcript.entries
    found: Sequence[core.Change]
    is_whole = True
    if service and view.hosted:
        found = await service.session_changes(view.hosted.session)
    elif isinstance(service, FinerCheckpoints):
        found = await service.stored_changes(view.board, view.id, tuple(entries))
    else:
        results = (e.data for e in core.path_to(entries) if isinstance(e.data, core.Result))
        found, is_whole = [change for result in results for change in result.changes], False
    return {"files": [file_diff(change, view.board) for change in found], "whole": is_whole}
