"""`pegboard sessions`."""

import asyncio
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pegboard import (
    Board,
    Catalog,
    ConfigError,
    Message,
    Result,
    Store,
    path_to,
    printable,
    replace_file,
)
from pegboard_sessions._commands import SUFFIXES, is_listed, listing, when
from pegboard_sessions._other_stores import add_session, catalog_of
from pegboard_sessions._store import SqliteStore
from pegboard_store import export_from
from pegboard_text import dollars


def arguments(parser: ArgumentParser) -> None:
    verbs = parser.add_subparsers(metavar="VERB", required=True)

    def verb(name: str, run: Callable[..., object], help: str, id: bool = True) -> ArgumentParser:
        added = verbs.add_parser(name, help=help, description=help)
        added.set_defaults(verb=run)
        if id:
            added.add_argument("id", metavar="ID", help="a session's id, or its start")
        return added

    listed = verb("list", _list, "list this folder's sessions, latest first", id=False)
    listed.set_defaults(words=[])
    search = verb("search", _list, "list this folder's sessions that hold every word", id=False)
    search.add_argument("words", nargs="+", metavar="WORD")
    for each in (listed, search):
        each.add_argument("--all", action="store_true", help="all folders, archived ones too")
    for each in (listed, search, verb("show", _show, "print a session, with its messages' ids")):
        each.add_argument("--json", action="store_true", help="print JSON")
    fork = verb("fork", _fork, "copy a session, and print the new id")
    fork.add_argument("--at", metavar="MESSAGE", help="the last message to keep; see show")
    verb("rename", _rename, "set a session's title").add_argument("title", nargs="+")
    archive = verb("archive", _archive, "leave a session out of listings")
    archive.add_argument("--undo", action="store_true", help="bring it back")
    verb("delete", _delete, "delete a session for good")
    export = verb("export", _export, "write a session out")
    export.add_argument("--format", choices=["jsonl", "markdown", "html", "otel"])
    export.add_argument("--output", "-o", type=Path, metavar="FILE", help="default: stdout")
    imported = verb("import", _import, "add a JSONL export, and print its id", id=False)
    imported.add_argument("file", metavar="FILE", help="or - for standard input")


def run(board: Board, arguments: Namespace) -> None:
    try:
        arguments.verb(board, catalog_of(board), arguments)
    finally:
        for warning in board.warnings:
            print(f"pegboard: {printable(warning)}", file=sys.stderr)


def _list(board: Board, catalog: Catalog, arguments: Namespace) -> None:
    found = catalog.list_sessions(None if arguments.all else board.cwd, " ".join(arguments.words))
    found = [info for info in found if arguments.all or is_listed(info)]
    if arguments.json:
        print(json.dumps([vars(info) for info in found], default=str))
    elif found:
        print(printable(listing(found, folders=arguments.all)))
    else:
        more = "" if arguments.all else " in this folder. For all, add --all"
        print(f"No sessions were found{more}.", file=sys.stderr)


def _show(board: Board, catalog: Catalog, arguments: Namespace) -> None:
    info, entries = catalog.describe_session(arguments.id), catalog.read_session(arguments.id)
    if arguments.json:
        whole = {**vars(info), "entries": [entry.to_json() for entry in entries]}
        print(json.dumps(whole, default=str))
        return
    lines = [
        info.title,
        f"{info.id} in {info.cwd}, {when(info.updated)}, cost {dollars(info.cost)}",
    ]
    lines += [f"Parent: {info.parent}"] if info.parent else []
    lines += [f"Metadata: {json.dumps(info.metadata)}"] if info.metadata else []
    for entry in path_to(entries):
        if isinstance(message := entry.data, Message):
            lines += ["", f"[{entry.id}] {message.origin}", *filter(None, [message.text])]
            lines += [f"> {call.summary}" for call in message.calls]
        elif isinstance(result := entry.data, Result):
            first = result.text.strip().partition("\n")[0]
            lines.append(f"  {result.status}: {first[:200]}")
    print(printable("\n".join(lines)))


def _fork(board: Board, catalog: Catalog, arguments: Namespace) -> None:
    last = arguments.at
    if last is not None:
        entries = catalog.read_session(arguments.id)
        places = [index for index, entry in enumerate(entries) if entry.id.startswith(last)]
        if len(places) != 1:
            raise ConfigError(f"{last} names no one message. See: sessions show {arguments.id}")
        # A message's calls are not parted from their results.
        for entry in entries[places[0] :][1:]:
            if entry.type in ("message", "turn_started", "rewind"):
                break
            places.append(places[-1] + 1)
        last = entries[places[-1]].id
    print(catalog.fork_session(arguments.id, last))


def _rename(board: Board, catalog: Catalog, arguments: Namespace) -> None:
    catalog.update_session(arguments.id, title=" ".join(arguments.title))


def _archive(board: Board, catalog: Catalog, arguments: Namespace) -> None:
    catalog.update_session(arguments.id, archived=not arguments.undo)


def _delete(board: Board, catalog: Catalog, arguments: Namespace) -> None:
    catalog.delete_session(arguments.id)


def _export(board: Board, catalog: Catalog, arguments: Namespace) -> None:
    stored = catalog.stored(arguments.id) if isinstance(catalog, SqliteStore) else []
    if damaged := sum(entry is None for entry, _ in stored):
        board.warnings.append(f"damaged entries are left out: {damaged}.")
    output: Path | None = arguments.output
    chosen = arguments.format or (output and SUFFIXES.get(output.suffix.lower())) or "jsonl"
    text = asyncio.run(export_from(catalog, arguments.id, chosen, board.environ))
    if output and (output.is_file() or not output.exists()):
        replace_file(output.resolve(), text.encode(errors="replace"), 0o600)
    elif output:
        output.write_bytes(text.encode(errors="replace"))  # A pipe or a device.
    else:
        shown = printable(text) if sys.stdout.isatty() else text
        sys.stdout.buffer.write(shown.encode(errors="replace"))


def _import(board: Board, catalog: Catalog, arguments: Namespace) -> None:
    from pegboard_sessions._jsonl import load

    with open(0 if arguments.file == "-" else arguments.file, "rb") as file:
        info, stored = load(file, arguments.file)
    if isinstance(catalog, SqliteStore):  # It keeps the id and the times too.
        print(catalog.add_session(info, stored))
    elif store := board.service(Store):
        print(asyncio.run(add_session(board, store, info, [entry for entry, _ in stored])))
    else:
        raise ConfigError("No plugin stores sessions.")
