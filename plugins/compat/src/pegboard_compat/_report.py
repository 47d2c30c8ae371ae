"""One line when what is unused has changed, and the whole list for `doctor`."""

import hashlib
import os
from contextlib import suppress

from pegboard import Finding, Notice, Session, replace_file

MAX_NAMED = 3


class Unused:
    """A session's state."""

    def __init__(self) -> None:
        self.found: dict[tuple[str, str], None] = {}
        """What is not used and why, in the order of finding."""
        self.was_told = False


class Report:
    """An `UnusedReport`."""

    def add_unused(self, session: Session, what: str, why: str) -> None:
        unused = session.state(Unused)
        if unused.was_told and (what, why) not in unused.found:
            session.warn(f"{what} is not used: {why}.")
        unused.found[what, why] = None


def tell_of_changes(session: Session) -> None:
    session.state(Unused).was_told = True
    if not (found := session.state(Unused).found):
        return
    board = session.board
    record = board.folders.cache / "unused-1" / _digest(os.fsencode(board.project)).decode()
    digest = _digest(repr(sorted(found)).encode())
    with suppress(OSError):
        if record.read_bytes() == digest:
            return
    names = list(dict.fromkeys(what for what, _ in found))
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    listing = ", ".join(names[:MAX_NAMED]) + more
    session.emit(Notice(f"Found and not used: {listing}. pegboard doctor says why."))
    with suppress(OSError):  # Then it is said again next time.
        replace_file(record, digest)


def findings(session: Session) -> list[Finding]:
    """Those that share a reason stand together."""
    found = sorted(session.state(Unused).found, key=lambda each: each[1])
    return [Finding(what, False, f"{why}.") for what, why in found]


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest()[:32].encode()
