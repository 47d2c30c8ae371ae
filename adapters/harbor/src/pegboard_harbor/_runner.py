"""Runs one turn in the task's environment: `python _runner.py JOB_FILE`.

This file is uploaded, and is the only one here that imports Pegboard. It stands in for `pegboard
exec`, whose commands all die as it exits. Many tasks ask for a server that is still up when they
are checked, so the session stays open in the background until the environment is stopped.

`python _runner.py --check` reads a job on its input, and only looks for mistakes in the set-up.
"""

import asyncio
import json
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import TextIO

from pegboard import (
    Board,
    CallStarted,
    Charge,
    ConfigError,
    Entry,
    Event,
    Json,
    Layer,
    Notice,
    PegboardError,
    Prices,
    Retrying,
    Session,
    TurnEnded,
    Usage,
    open_session,
)

# The adapter knows these beginnings, and keeps such trials out of the score.
WRONG_SETUP = "Pegboard is set up wrongly:"
NO_ANSWER = "The model never answered:"


class Recorder:
    """A plugin that writes each entry as it is logged, so that a killed run is reported too."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.last_retry = ""
        self.has_answer = False

    def pegboard_event(self, session: Session, event: Event) -> None:
        if isinstance(event, Retrying):
            self.last_retry = event.reason
        if isinstance(event, Entry):
            record = {
                "session": session.id,
                "parent": session.parent.id if session.parent else None,
                "entry": event.to_json(),
                "cost": _cost(session, event.data) if isinstance(event.data, Charge) else None,
            }
            print(json.dumps(record), file=self._file, flush=True)
            if isinstance(event.data, Charge) and event.data.finished:
                self.has_answer = True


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


def _require_price(board: Board, model: str) -> None:
    prices, limit = board.service(Prices), board.config.plugins.get("costs", {}).get("max_cost")
    if prices and limit is not None and prices.cost(model, Usage(1000)) is None:
        raise ConfigError(
            f"The price of {model} is unknown, so max_cost cannot be kept. Remove that limit, or "
            f'give the price under plugins.costs.prices."{model}" in --agent-kwarg config.'
        )


def _failure(ended: TurnEnded, seen: Recorder) -> str:
    """Why the turn is an error of the trial, if it is. Stopping at a limit alone is not."""
    if ended.status == "failed":
        return ended.reason if seen.has_answer else f"{NO_ANSWER} {ended.reason}"
    if ended.status == "stopped" and seen.last_retry and not seen.has_answer:
        return f"{NO_ANSWER} {seen.last_retry}"
    # A sub-agent's model may have no price, or the server may give no counts.
    if ended.status == "stopped" and "cost limit cannot be kept" in ended.reason:
        return f"{WRONG_SETUP} {ended.reason}"
    return ""


async def check(job: Json) -> str:
    """The mistake, if one shows on Harbor's own computer. Nothing is started or contacted."""
    layers = [Layer(source, values) for source, values in job["config"].items()]
    Board(".", layers[:1])  # If even the defaults fail here, that says nothing of the trials.
    try:
        Board(".", layers)
        off = {
            point.name: {"enabled": False}
            for point in entry_points(group="pegboard")
            if point.name != "costs" and not hasattr(point.load(), "pegboard_providers")
        }
        board = Board(".", [*layers, Layer("the check", {"plugins": off, "add_dirs": []})])
        async with open_session(board, save=False) as session:
            await _check_model(session, job["extras"])
    except ConfigError as error:
        return str(error)
    return ""


async def _check_model(session: Session, extras: list[str]) -> None:
    if not (name := session.config.model or session.config.roles.get("coder")):
        raise ConfigError("No model is chosen. Pass --model PROVIDER/MODEL.")
    provider_name, _, model_id = name.partition("/")
    if provider_name in extras and model_id:
        return  # Its package is installed only in the trials.
    provider = session.providers.get(provider_name)
    # Loading asks a server without a key what it has, and only a trial may be able to reach it.
    needs_key = getattr(getattr(provider, "endpoint", None), "key_variable", None)
    if needs_key or not model_id or not getattr(provider, "base_url", None):
        await session.use_model()
    _require_price(session.board, session.model.name or name)


async def work(job: Json, report: Callable[[str], None]) -> None:
    """`report` is given the reason for a failure, or nothing, as soon as the turn has ended."""
    layers = [Layer(source, values) for source, values in job["config"].items()]
    environ = {"PEGBOARD_HOME": job["home"], **os.environ}
    with Path(job["entries"]).open("w", encoding="utf-8") as file:
        recorder = Recorder(file)
        board = Board(".", layers, plugins={"harbor": recorder}, environ=environ)
        async with open_session(board, listener=_show) as session:
            await session.use_model()
            _require_price(board, session.model.name)
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, session.cancel)
            ended = await session.run(job["instruction"])
            print(f"{ended.status}: {ended.reason or ended.answer}", flush=True)
            asyncio.get_running_loop().remove_signal_handler(signal.SIGTERM)
            report(_failure(ended, recorder))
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
        report(f"{WRONG_SETUP} {error}")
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
    if sys.argv[1] == "--check":
        print(asyncio.run(check(json.load(sys.stdin))))
    else:
        sys.exit(main())
