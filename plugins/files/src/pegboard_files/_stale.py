"""Which outputs of a notebook were made by a source that has since changed.

The file does not say, so each output is remembered with the source that it was first seen under.
"""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from pegboard import Json, Session, ToolError
from pegboard_files._notebook import Notebook, joined
from pegboard_files._text import decode, split_bom


class Outputs:
    def __init__(self) -> None:
        self._sources: dict[Path, dict[int, set[str]]] = {}

    def stale_cells(self, path: Path, notebook: Notebook) -> set[str]:
        """Their names. Outputs that are new are remembered."""
        ran = {name: cell for name, cell in notebook.cells.items() if cell.get("outputs")}
        runs = {name: _run_of(cell) for name, cell in ran.items()}
        now: dict[int, set[str]] = defaultdict(set)
        for name, cell in ran.items():
            now[runs[name]].add(joined(cell["source"]))
        known = self._sources[path] = now | self._sources.get(path, {})
        return {
            name for name, cell in ran.items() if joined(cell["source"]) not in known[runs[name]]
        }

    def remember(self, session: Session, path: Path) -> None:
        """Before a change, as a notebook may be edited without having been read."""
        if path.suffix == ".ipynb":
            with suppress(OSError, ToolError, ValueError):
                _, body = split_bom(session.files.read(path), path.name)
                self.stale_cells(path, Notebook(decode(body)))


def _run_of(cell: Json) -> int:
    """Running a cell again changes its count, its outputs, or the times in its metadata."""
    parts = [cell.get(key) for key in ("id", "execution_count", "outputs", "metadata")]
    return hash(json.dumps(parts, sort_keys=True))
