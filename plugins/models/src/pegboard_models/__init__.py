"""`pegboard models` lists the models at hand, `/model` switches and `/effort` tunes."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

from pegboard import (
    Board,
    Choice,
    Command,
    Entry,
    Event,
    Json,
    Model,
    Notice,
    PegboardError,
    Prices,
    Question,
    Session,
    Subcommand,
    Usage,
    hookimpl,
    open_session,
    printable,
)
from pegboard_models._choice import keep_choice, record_choice, restore_choice, stored_choice
from pegboard_models._effort import apply_effort, choose_effort, record_effort, restore_effort

__all__: list[str] = []

NONE_FOUND = "No key or running model server was found."
SAMPLE = 1000  # tokens: too few to reach the dearer rates for a long prompt


@hookimpl
async def pegboard_session(session: Session) -> None:
    await restore_choice(session)
    restore_effort(session)


@hookimpl
def pegboard_before_turn(session: Session) -> None:
    record_choice(session)
    record_effort(session)


@hookimpl
def pegboard_before_request(session: Session) -> None:
    apply_effort(session)


@hookimpl(optionalhook=True)
def pegboard_server_stored(board: Board, entries: Sequence[Entry]) -> Json:
    return {"model": name} if (name := stored_choice(board, entries)) else {}


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("models", "list models, with context size and price", _list, _arguments)]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    return [
        Command("model", "pick a model, or switch to PROVIDER/MODEL", partial(_switch, session)),
        Command(
            "effort", "show or set how hard the model reasons", partial(choose_effort, session)
        ),
    ]


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", default="", help="list only names that hold this")
    parser.add_argument("--json", action="store_true", help="print a JSON list")


async def _list(board: Board, arguments: Namespace) -> None:
    async with open_session(board, listener=_tell, save=False) as session:
        rows = await _rows(session, arguments.text)
    print(json.dumps(rows, indent=2) if arguments.json else printable(_table(rows, arguments.text)))


def _tell(event: Event) -> None:
    if isinstance(event, Notice):
        print(printable(event.text), file=sys.stderr)


async def _switch(session: Session, name: str) -> str:
    if "/" not in name:
        rows = await _rows(session, name)
        heading, *lines = _table(rows, name).split("\n")
        if not (rows and session.interactive):
            using = f"Using {session.model.name or 'no model'}. To switch: /model PROVIDER/MODEL"
            return "\n".join([heading, *lines, "", using])
        choices = tuple(Choice(row["name"], line) for row, line in zip(rows, lines, strict=True))
        if not (answer := await session.ask(Question(f"  {heading}", choices, is_list=True))):
            return f"Still using {session.model.name or 'no model'}."
        name = answer.key
    if session.busy:
        raise PegboardError("Stop the turn, or let it end, before switching models.")
    await session.use_model(name)
    keep_choice(session)
    return f"Using {session.model.name}."


async def _rows(session: Session, text: str) -> list[Json]:
    prices = session.board.service(Prices)
    models = await session.list_models()
    return [_row(model, prices) for model in models if text.lower() in model.name.lower()]


def _row(model: Model, prices: Prices | None) -> Json:
    def per_million(usage: Usage) -> float | None:
        cost = prices.cost(model.name, usage) if prices else None
        return None if cost is None else round(cost * 1e6 / SAMPLE, 6)

    return {
        "name": model.name,
        "context_window": model.context_window or (prices and prices.context_window(model.name)),
        "input_price": per_million(Usage(fresh=SAMPLE)),
        "output_price": per_million(Usage(output=SAMPLE)),
    }


def _table(rows: list[Json], text: str) -> str:
    if not rows:
        return f"No model at hand has {text} in its name." if text else NONE_FOUND
    width = max(len(row["name"]) for row in rows)
    lines = [f"{'model':{width}}  {'context':>9}  {'$/M in':>8}  {'$/M out':>8}"]
    for name, *figures in (row.values() for row in rows):
        window, fresh, output = ("unknown" if each is None else f"{each:,}" for each in figures)
        lines.append(f"{name:{width}}  {window:>9}  {fresh:>8}  {output:>8}")
    return "\n".join(lines)
