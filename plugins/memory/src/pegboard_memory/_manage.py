"""What `/memory` and `pegboard memory` do."""

import json
import os
import re
import sys
from argparse import Namespace
from collections.abc import Collection
from dataclasses import asdict

from pegboard import (
    YES_OR_NO,
    Board,
    ConfigError,
    Event,
    Notice,
    Progress,
    Question,
    Session,
    call_blocking,
    open_session,
    printable,
    suggest,
)
from pegboard_memory._embedders import download
from pegboard_memory._episodes import Episodes
from pegboard_memory._memory import MAX_CHARACTERS, memory_of, saved
from pegboard_memory._search import index_of
from pegboard_memory._shelf import Item, Scope, Tier

EXPORT_FORMAT = 1
FLAGS = ("core", "user", "file", "json")
VERBS = ("list", "show", "search", "add", "edit", "forget", "clear", "export", "download", "index")


async def from_command_line(board: Board, arguments: Namespace) -> None:
    def show(event: Event) -> None:
        if isinstance(event, Notice):
            print(printable(event.text), file=sys.stderr)
        elif isinstance(event, Progress) and event.total is None:
            print(f"{printable(event.label)}…", file=sys.stderr)

    flags = [flag for flag in FLAGS if getattr(arguments, flag)]
    async with open_session(board, save=False, listener=show) as session:
        print(printable(await _run(session, arguments.verb, " ".join(arguments.words), flags)))


async def from_prompt(session: Session, line: str) -> str:
    found = re.fullmatch(r"(\S*)((?:\s+--\w+)*)\s*(.*)", line.strip(), re.DOTALL)
    assert found is not None
    flags = found[2].replace("--", "").split()
    for flag in set(flags) - set(FLAGS):
        raise ConfigError(f"There is no option --{flag}.{suggest(flag, FLAGS)}")
    verb, words = found[1] or "list", found[3].split()
    # Taken for text, `edit p1 --file notes.md` would replace the memory with those two words.
    for word in words[-1:] + (words[1:2] if verb == "edit" else []):
        if word.startswith("--") and word[2:] in FLAGS:
            raise ConfigError(f"Put {word} right after {verb} or, if it is text, in backticks.")
    return await _run(session, verb, found[3], flags)


async def _run(session: Session, verb: str, text: str, flags: Collection[str]) -> str:
    memory, index = memory_of(session), index_of(session)
    scope: Scope = "user" if "user" in flags else "project"
    await session.state(Episodes).wait_until_saved()
    match verb:
        case "list":
            items = memory.items("core" if "core" in flags else None)
            return _listing([i for i in items if i.scope == "user" or scope != "user"], flags)
        case "show":
            return memory.get(text).text
        case "search":
            await index.offer_model(session)
            hits = await index.search(session, text, 10)
            if index.caveat:
                session.emit(Notice(index.caveat))
            return _listing([hit.item for hit in hits], flags)
        case "add":
            source, text = (text, _read(session, text)) if "file" in flags else ("user", text)
            tier: Tier = "core" if "core" in flags else "archival"
            return saved(await call_blocking(memory.add, text, tier, scope, source), text)
        case "edit":
            id, _, text = text.partition(" ")
            text = _read(session, text.strip()) if "file" in flags else text
            return saved(await call_blocking(memory.edit, id, text), text)
        case "forget":
            for id in dict.fromkeys([memory.get(id).id for id in text.split() or [""]]):
                await call_blocking(memory.forget, id)
            return "Forgotten."
        case "clear":
            if text or "core" in flags:
                raise ConfigError("clear deletes every memory. To delete some, use forget ID.")
            return await _clear(session, scope)
        case "export":
            return _export(session, text)
        case "download" | "index":
            if verb == "download":
                await download(session)
            index.look_again()
            return f"Memory is indexed with {(await index.update(session)).name}."
    raise ConfigError(f"memory has no command {verb}.{suggest(verb, VERBS)}")


def _listing(items: list[Item], flags: Collection[str]) -> str:
    if "json" in flags:
        return json.dumps([asdict(item) for item in items], indent=2)
    lines = (f"{item.id:6} {item.tier:9} {' '.join(item.text[:100].split())}" for item in items)
    return "\n".join(lines) or "There are no such memories."


def _read(session: Session, name: str) -> str:
    try:
        with (session.cwd / os.path.expanduser(name)).open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise ConfigError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error


async def _clear(session: Session, scope: Scope) -> str:
    if not session.config.yes:
        answer = await session.ask(Question(f"Delete all {scope} memory?", YES_OR_NO))
        if not (answer and answer.key == "y"):
            hint = "" if session.interactive else f" To delete all {scope} memory, pass --yes."
            raise ConfigError(f"Nothing was deleted.{hint}")
    await call_blocking(memory_of(session).shelves[scope].clear)
    return f"All {scope} memory is deleted."


def _export(session: Session, name: str) -> str:
    items = [asdict(item) for item in memory_of(session).items()]
    text = json.dumps({"format": EXPORT_FORMAT, "memories": items}, indent=2)
    if not name:
        return text
    path = session.cwd / os.path.expanduser(name)
    with open(path, "x", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
        print(text, file=file)
    return f"Wrote {len(items)} memories to {name}."
