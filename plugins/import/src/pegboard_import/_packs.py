"""Installed plugins, as packs. `pegboard plugins add` copies each from where it is installed."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from pegboard import Board, Json, PegboardError
from pegboard_import._items import Item, guarded, left
from pegboard_import._theirs import field, read_table, read_text
from pegboard_setup import CLAUDE_SETTINGS, Pack

MANIFEST, MARKETPLACE = ".claude-plugin/plugin.json", ".claude-plugin/marketplace.json"
PARTS = ("skills", "commands", "agents", "hooks", "mcpServers", "lspServers")
OFF = "it is not enabled there"
NOT_ON_DISK = "its files are not on this computer: add it with pegboard plugins add"


def run_pegboard(board: Board, *arguments: str, home: str = "") -> str:
    """For what only another plugin can do. `-P` keeps the working folder off the import path."""
    elsewhere = {"PEGBOARD_HOME": home, "PEGBOARD_PROFILE": ""} if home else {}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "pegboard", *arguments],
        cwd=home or board.cwd,
        env={**board.environ, **elsewhere},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise PegboardError((done.stderr or done.stdout).strip().removeprefix("pegboard: "))
    return done.stdout


class Packs:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._planned: set[tuple[str, str]] = set()

    def of_claude(self, folder: Path, enabled: Json) -> Iterator[Item]:
        """`folder` is its `plugins`. At version 1 a plugin has one record, and at 2 a list."""
        installed = field(read_table(folder / "installed_plugins.json"), "plugins", dict)
        for key, value in installed.items():
            records = value if isinstance(value, list) else [value]
            yield from guarded(f"pack {key}", self._installed(folder, key, records, enabled))
        for key in (key for key in enabled if enabled[key] and key not in installed):
            yield left(f"pack {key}", NOT_ON_DISK)

    def of_codex(self, cache: Path, tables: Json) -> Iterator[Item]:
        for key, table in tables.items():
            yield from guarded(f"pack {key}", self._cached(cache, key, table))

    def _cached(self, cache: Path, key: str, table: Json) -> Iterator[Item]:
        name, _, marketplace = key.partition("@")
        versions = list(filter(os.path.isdir, (cache / marketplace / name).glob("[!.]*")))
        if field(table, "enabled", bool) is False and "enabled" in table:
            yield left(f"pack {key}", OFF)
        elif not versions:
            yield left(f"pack {key}", NOT_ON_DISK)
        else:
            root = max(versions, key=os.path.getmtime)
            yield self._item(key, root, {}, "")
            # The installer reads only Claude Code's manifest, and the usual places.
            own = read_table(root / ".codex-plugin/plugin.json")
            usual = ("skills", ".mcp.json", "hooks/hooks.json")
            for part in ("skills", "mcpServers", "hooks", "apps"):
                if own.get(part) and Path(str(own[part])).as_posix() not in usual:
                    why = "only a pack's skills folder, .mcp.json and hooks/hooks.json are read"
                    yield left(f"{part} of the pack {key}", why)

    def _installed(
        self, folder: Path, key: str, records: list[Json], enabled: Json
    ) -> Iterator[Item]:
        by_project = {field(each, "projectPath", str): each for each in records}
        if "" in by_project and enabled.get(key):
            by_project = {"": by_project[""]}
        for project, record in by_project.items():
            what, switches = f"pack {key}{project and f' for {project}'}", dict(enabled)
            for name in CLAUDE_SETTINGS if project else ():
                switches |= field(read_table(Path(project, name)), "enabledPlugins", dict)
            root = Path(field(record, "installPath", str))
            if not switches.get(key):
                yield left(what, OFF)
            elif project and not os.path.isdir(project):
                yield left(what, "that folder has gone")
            elif listed := _listing(folder, key):
                yield self._item(key, *listed, project)
            elif root.is_absolute() and root.is_dir():
                yield self._item(key, root, {}, project)
            else:
                yield left(what, NOT_ON_DISK)

    def _item(self, key: str, root: Path, entry: Json, project: str) -> Item:
        """With an `entry`, `root` is its marketplace."""
        what = f"pack {key}{project and f' for {project}'}"
        manifest = entry or read_table(root / MANIFEST)
        name = field(manifest, "name", str) or key.partition("@")[0]
        source = str(root) if manifest.get("name") and not entry else f"{name}@{root}"
        files = root / entry["source"] if entry else root
        if os.path.isfile(python := files / "pyproject.toml") and "pegboard" in read_text(python):
            return left(what, "it may be a Python plugin too: review it with pegboard plugins add")
        if added := self._added.get(name.lower()):
            if not added["projects"] or (
                project and os.path.realpath(project) in added["projects"]
            ):
                return Item(what, "there", f"you have a pack named {name}")
            if not project or added["source"] != source:
                return left(what, f"you have a pack named {name} for other projects, which is kept")
        if any(known == name and other != key for known, other in self._planned):
            return left(what, f"another pack is named {name}")
        self._planned.add((name, key))
        where = ["--cd", project, "--project"] if project else []
        add = partial(run_pegboard, self._board, "plugins", "add", "--yes", *where, source)
        return Item(what, "new", _programs(Pack(name, files.resolve(), files, manifest)), add)

    @cached_property
    def _added(self) -> dict[str, Json]:
        rows = json.loads(run_pegboard(self._board, "plugins", "added", "--json"))
        return {row["name"].lower(): row for row in rows}


def _listing(folder: Path, key: str) -> tuple[Path, Json] | None:
    """The marketplace and its entry, if that names parts: the installed copy does not have it."""
    name, _, marketplace = key.partition("@")
    known = field(read_table(folder / "known_marketplaces.json"), marketplace, dict)
    root = Path(field(known, "installLocation", str) or folder / "marketplaces" / marketplace)
    for entry in field(read_table(root / MARKETPLACE), "plugins", list):
        is_local = field(entry, "name", str) == name and isinstance(entry.get("source"), str)
        if is_local and any(map(entry.get, PARTS)):
            return root, entry
    return None


def _programs(pack: Pack) -> str:
    def ignore(_: str) -> None:
        """Once the pack is in use, each of its readers tells of its own faults."""

    kinds = {
        "hooks": pack.tables("hooks", ignore),
        "MCP servers": pack.tables("mcpServers", ignore),
        "language servers": pack.tables("lspServers", ignore),
    }
    running = [kind for kind, tables in kinds.items() if any(tables)]
    return f"with {' and '.join(running)}, which run without asking" if running else ""
