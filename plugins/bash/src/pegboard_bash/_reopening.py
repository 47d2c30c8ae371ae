"""A session that is resumed, or moves to another window, has lost its jobs and temporary files."""

import json
import re
from collections.abc import Sequence

from pegboard import Entry, Message, Note, Result

LOST = "This session was closed and opened again."

_TEMPORARY = re.compile(r"/tmp\b|TMPDIR")
_STARTED = re.compile(r"Started job (\d+)\.")


def last_job(entries: Sequence[Entry]) -> int:
    """New jobs count on from this, so that a number never stands for two."""
    return max((_job_in(entry) for entry in entries), default=0)


def what_is_lost(path: Sequence[Entry]) -> str:
    """A note for the model, if it has used either since it was last told."""
    had_jobs = had_files = False
    for entry in reversed(path):
        if isinstance(entry.data, Note) and LOST in entry.data.text:
            break
        had_jobs |= bool(_job_in(entry))
        calls = entry.data.calls if isinstance(entry.data, Message) else ()
        had_files |= any(_TEMPORARY.search(json.dumps(call.arguments)) for call in calls)
    jobs = " Its background jobs have ended, and so have their servers." if had_jobs else ""
    files = " The files that you had put in /tmp or $TMPDIR are gone." if had_files else ""
    return LOST + jobs + files if jobs or files else ""


def _job_in(entry: Entry) -> int:
    if not isinstance(result := entry.data, Result):
        return 0
    if isinstance(number := result.details.get("job"), int):
        return number
    started = "exit_code" not in result.details and _STARTED.search(result.text[:300])
    return int(started[1]) if started else 0
