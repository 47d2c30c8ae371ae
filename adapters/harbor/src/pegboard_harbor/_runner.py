"""Runs one turn in the task's environment: `python _runner.py JOB_FILE`.

This file is uploaded, and is the only one here that imports Pegboard. It stands in for `pegboard
exec`, whose commands all die as it exits. Many tasks ask for a server that is still up when they
are checked, so the session stays open in the background until the environment is stopped.
"""

import asyncio
import json
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from pegboard import (
    Board,
    CallStarted,
    Charge,
    Entry,
    Event,
    Json,
    Layer,
    Notice,
    PegboardError,
    Prices,
    Retrying,
    Session,
    Usage,
    open_session,
)


class Recorder:
    """A plugin that writes each entry as it is logged, so that a killed run is reported too."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def pegboard_event(self, session: Session, event: Event) -> None:
        if isinstance(event, Entry):
            record = {
                "session": session.id,
                "parent": session.parent.id if session.parent else None,
                "entry": event.to_json(),
                "cost": _cost(session, event.data) if isinstance(event.data, Charge) else None,
            }
            print(json.dumps(record), file=self._file, flush=True)


def _cost(session: Session, charge: Charge) -> float | None:
    if not (prices := session.board.service(Prices)):
        return None
    if charge.finished and not charge.usage.input and prices.cost(charge.model, Usage(1000)):
        return None  # The server gave no counts, which does not make the request free.
    return prices.cost(charge.model, charge.usage)


def _show(event: Event) -> None:
    match event:
        case CallStarted(action):
            print(action.call.summary, flush=True)
        case Notice(text) | Retrying(text):
            print(text, flush=True)


async def work(job: Json, report: Callable[[str], None]) -> None:
    """`report` is given the reason for a failure, or nothing, as soon as the turn has ended."""
    layers = [Layer(source, values) for source, values in job["config"].items()]
    environ = {"PEGBOARD_HOME": job["home"], **os.environ}
    with Path(job["entries"]).open("w", encoding="utf-8") as file:
        board = Board(".", layers, plugins={"harbor": Recorder(file)}, environ=environ)
        async with open_session(board, listener=_show) as session:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, session.cancel)
            ended = await session.run(job["instruction"])
            print(f"{ended.status}: {ended.reason or ended.answer}", flush=True)
            asyncio.get_running_loop().remove_signal_handler(signal.SIGTERM)
            report(ended.reason if ended.status == "failed" else "")
            await asyncio.Event().wait()


def work_in_background(job: Json, pipe: int) -> None:
    os.setsid()
    # Harbor waits until everything that has the command's streams has closed them.
    with open(os.devnull) as nothing, open(job["log"], "w") as log:
        for stream, file in enumerate((nothing, log, log)):
            os.dup2(file.fileno(), stream)
    pid_file = Path(job["pid_file"])
    pid_file.write_text(str(os.getpid()))

    def report(failure: str) -> None:
        pid_file.unlink(missing_ok=True)
        with suppress(OSError), open(pipe, "w") as file:  # Harbor may have stopped waiting.
            json.dump(failure, file)

    try:
        asyncio.run(work(job, report))
    except PegboardError as error:
        print(error, flush=True)
        report(str(error))
    except Exception:
        traceback.print_exc()
        report(traceback.format_exc())


def main() -> str | None:
    """Returns the reason for a failure."""
    job = json.loads(Path(sys.argv[1]).read_bytes())
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.close(reading)
        work_in_background(job, writing)
        return None
    os.close(writing)
    with open(reading) as pipe:
        reported = pipe.read()
    return (json.loads(reported) or None) if reported else "Pegboard was killed during the turn."


if __name__ == "__main__":
    sys.exit(main())
