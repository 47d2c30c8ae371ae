"""A pack: a folder in the format of a Claude Code plugin. Each plugin takes its own part of it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from pegboard import Board, Json
from pegboard_text import JsonFile, read_json

MAX_TABLE_BYTES = 1 << 20
TABLE_FILES = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json", "lspServers": ".lsp.json"}

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Pack:
    """The user has agreed to all of it, and the agent cannot change it."""

    name: str
    root: Path
    """Its folder, free of links."""
    data: Path
    """Where its programs may keep files, across updates."""
    manifest: Json = field(default_factory=dict)
    """Its `plugin.json`, with what a marketplace adds."""

    @property
    def variables(self) -> dict[str, str]:
        """For the environment of its programs."""
        return {"CLAUDE_PLUGIN_ROOT": str(self.root), "CLAUDE_PLUGIN_DATA": str(self.data)}

    def places(self, kind: Literal["skills", "commands", "agents"], warn: Warn) -> list[Path]:
        """The folders and files that hold one kind of part.

        They are those that the manifest names, and the usual folder, unless it picks from that.
        """
        named, usual = list(self._named(self._entries(kind), warn)), self.root / kind
        if os.path.isdir(usual) and not any(path.is_relative_to(usual) for path in named):
            named.insert(0, usual)
        return named

    def tables(
        self, kind: Literal["hooks", "mcpServers", "lspServers"], warn: Warn
    ) -> Iterator[tuple[str, JsonFile]]:
        """The JSON for one kind of part, from files and from the manifest, each with its source."""
        entries, usual = self._entries(kind), self.root / TABLE_FILES[kind]
        named = self._named([each for each in entries if not isinstance(each, dict)], warn)
        for path in dict.fromkeys([*filter(os.path.isfile, [usual]), *named]):
            try:
                if not path.is_file() or path.stat().st_size > MAX_TABLE_BYTES:
                    raise ValueError(f"it is not a file of at most {MAX_TABLE_BYTES >> 20} MiB")
                yield str(path), read_json(path.read_bytes())
            except (OSError, ValueError) as error:
                warn(f"{path} is ignored: {error}.")
        for entry in entries:
            if isinstance(entry, dict):
                yield f"the manifest of {self.name}", JsonFile(entry)

    def _entries(self, kind: str) -> list[object]:
        value = self.manifest.get(kind) or []
        return value if isinstance(value, list) else [value]

    def _named(self, entries: Sequence[object], warn: Warn) -> Iterator[Path]:
        for entry in entries:
            name = str(entry).replace("${CLAUDE_PLUGIN_ROOT}", ".")
            path = Path(os.path.realpath(self.root / name)) if "\0" not in name else None
            if path and path.is_relative_to(self.root) and os.path.exists(path):
                yield path
            else:
                warn(f"The manifest of {self.name} names {entry}, which is not in the pack.")


@runtime_checkable
class Packs(Protocol):
    """The service that brings packs. Several plugins may supply it."""

    def list_packs(self, board: Board) -> Sequence[Pack]:
        """Those in use for this board's project. This is called often, so be quick."""


def packs(board: Board) -> list[Pack]:
    """Those of every service."""
    return [pack for service in board.services(Packs) for pack in service.list_packs(board)]
