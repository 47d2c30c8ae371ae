"""Making a Claude Code plugin ready to add, and saying what it brings."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pegboard import ConfigError, Json
from pegboard_installer._fetching import Bench, Fetched
from pegboard_installer._manifests import (
    MANIFEST,
    MARKETPLACE,
    combined,
    fetch_entry,
    find_entry,
    read_file,
)
from pegboard_installer._offer import Offer, described
from pegboard_installer._records import Added
from pegboard_installer._sources import NAME, Git, Source
from pegboard_installer._trees import copy_tree, digest
from pegboard_setup import Pack

SIGNS = (
    *(MANIFEST, MARKETPLACE, "skills", "commands", "agents", "SKILL.md"),
    *("hooks/hooks.json", ".mcp.json", ".lsp.json"),
)
GUARDING_EVENTS = {"PreToolUse", "PermissionRequest", "UserPromptSubmit"}
"""A hook on one of these can refuse something."""
MAX_MANIFEST_BYTES = 1 << 20

Warn = Callable[[str], None]


def is_pack(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in SIGNS)


def offer_pack(bench: Bench, source: Source, fetched: Fetched) -> Offer:
    entry: Json = {}
    text, origin, marketplace = source.text, "", None
    if source.entry or not os.path.lexists(fetched.folder / MANIFEST):
        marketplace = read_file(fetched, MARKETPLACE)
    if marketplace is not None:
        entry = find_entry(marketplace, source.entry, source.text)
        text = source.text if source.entry else f"{entry['name']}@{source.text}"
        is_local = not isinstance(source.place, Git) or source.place.is_local
        fetched, origin = fetch_entry(bench, fetched, marketplace, entry, is_local)
    manifest = combined(read_file(fetched, MANIFEST) or {}, entry)
    name = entry.get("name") or source.entry or manifest.get("name") or fetched.folder.name
    if not isinstance(name, str) or not re.fullmatch(NAME, name):
        raise ConfigError(
            f"A pack cannot be named {name!r:.100}: a name is up to 64 letters, digits, dots and "
            "dashes. To give it another, add it as NAME@SOURCE."
        )
    if len(json.dumps(manifest)) > MAX_MANIFEST_BYTES:  # It is read at every start.
        raise ConfigError(f"The manifest of {name} is over {MAX_MANIFEST_BYTES >> 20} MiB.")

    (files := bench.new_folder() / name).mkdir()
    notes = copy_tree(fetched.folder, fetched.whole, files)
    pack = Pack(name, files, files, manifest)
    hooks = list(_hooks(pack, notes.append))
    confined = [f"hook on {event}: {what}" for event, what in hooks]
    confined += _language_servers(pack, notes.append)
    free = list(_mcp_servers(pack, notes.append))
    texts = list(_texts(pack, notes.append))
    lines = [
        *described(manifest.get("description")),
        *([f"Fetched from {origin}"] if origin else []),
    ]
    lines += ["It brings, as text for the model:", *texts] if texts else []
    for how, programs in (("in the sandbox", confined), ("as you", free)):
        if programs:
            lines.append(f"It runs these {how}, without asking again:")
            lines += [f"  {each}" for each in programs]
    if not (confined or free):
        lines.append(
            "Nothing in it runs by itself." if texts else "It brings nothing that is used."
        )
    added = Added(
        name=name,
        kind="pack",
        source=text,
        version=str(manifest.get("version") or "")[:40],
        commit=fetched.commit,
        digest=digest(files, manifest),
        is_guard=any(event.partition(" ")[0] in GUARDING_EVENTS for event, _ in hooks),
        manifest=manifest,
        marketplace=str((marketplace or {}).get("name") or ""),
    )
    return Offer(added, lines + [note.replace(f"{files}{os.sep}", "") for note in notes], files)


def _texts(pack: Pack, warn: Warn) -> Iterator[str]:
    skills = [
        path.parent.name
        for place in pack.places("skills", warn) or [pack.root]
        for path in sorted(place.glob("SKILL.md")) or sorted(place.glob("*/SKILL.md"))
    ]
    commands = [f"/{pack.name}:{name}" for name in _markdown(pack.places("commands", warn))]
    agents = list(_markdown(pack.places("agents", warn)))
    for kind, names in (("skills", skills), ("commands", commands), ("agents", agents)):
        if names:
            yield f"  {kind}: {', '.join(names)}"


def _markdown(places: list[Path]) -> Iterator[str]:
    for place in places:
        if place.is_file():
            yield place.stem
        for path in sorted(place.rglob("*.md")):
            yield ":".join(path.relative_to(place).with_suffix("").parts)


def _hooks(pack: Pack, warn: Warn) -> Iterator[tuple[str, str]]:
    """Each event with what it runs. Whatever has an unexpected shape is shown as it is."""
    for _, file in pack.tables("hooks", warn):
        for event, groups in _table(file.values, "hooks").items():
            if event in ("description", "$schema"):
                continue
            for group in groups if isinstance(groups, list) else [groups]:
                if not (isinstance(group, dict) and isinstance(group.get("hooks"), list)):
                    yield event, _program(group)
                    continue
                when = f"{event} ({group['matcher']})" if group.get("matcher") else event
                yield from ((when, _program(hook)) for hook in group["hooks"])


def _mcp_servers(pack: Pack, warn: Warn) -> Iterator[str]:
    for _, file in pack.tables("mcpServers", warn):
        for name, server in _table(file.values, "mcpServers", "servers").items():
            yield f"MCP server {name}: {_program(server)}"


def _language_servers(pack: Pack, warn: Warn) -> Iterator[str]:
    for _, file in pack.tables("lspServers", warn):
        for name, server in _table(file.values, "lspServers").items():
            yield f"language server {name}: {_program(server)}"


def _table(values: Json, *wrappers: str) -> Json:
    """What is under the wrapping keys, and what is beside them, so that nothing goes unshown."""
    found: Json = {}
    for key, value in values.items():
        for name, item in (
            value.items() if key in wrappers and isinstance(value, dict) else [(key, value)]
        ):
            found[f"{name} (again)" if name in found else name] = item
    return found


def _program(table: object) -> str:
    """Its command or address, and then every other key that could change what it does."""
    if not isinstance(table, dict):
        return json.dumps(table, ensure_ascii=False)
    plain = ("type", "timeout", "async", "description", "extensionToLanguage", "statusMessage")
    rest = {key: value for key, value in table.items() if key not in plain}
    words = [rest.pop(key) for key in ("command", "url") if key in rest]
    words += rest.pop("args") if isinstance(rest.get("args"), list) else []
    return " ".join(map(str, [*words, *([json.dumps(rest, ensure_ascii=False)] if rest else [])]))
