"""The list of what was added. It is in the data folder, out of the agent's reach."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from pegboard import Board, ConfigError, Json, replace_file
from pegboard_setup import Pack

FORMAT = 1
PACKS = "packs"


@dataclass(frozen=True, kw_only=True)
class Added:
    name: str
    kind: Literal["pack", "package", "extra"]
    source: str
    """What an update fetches. It means the same in every folder."""
    version: str = ""
    commit: str = ""
    digest: str = ""
    """The SHA-256 of the files that the user agreed to."""
    projects: list[str] = field(default_factory=list)
    """With none, it is used everywhere."""
    is_guard: bool = False
    manifest: Json = field(default_factory=dict)
    marketplace: str = ""
    plugins: list[str] = field(default_factory=list)
    """A package's entry points."""
    requirement: str = ""
    """What the installer was given for a package."""
    editable: bool = False

    def is_used(self, board: Board) -> bool:
        return not self.projects or project_of(board) in self.projects

    def files(self, board: Board) -> Path:
        """The copy that was agreed to. A pack runs from it, and an update is compared with it."""
        if self.kind != "pack":
            return board.folders.data / "packages" / self.name
        # Each version has its own, as a session that is open goes on with the one it began with.
        return board.folders.data / PACKS / self.digest[:12] / self.name

    def as_pack(self, board: Board) -> Pack:
        root = Path(os.path.realpath(self.files(board)))
        return Pack(self.name, root, board.folders.data / "pack-data" / self.name, self.manifest)


def project_of(board: Board) -> str:
    """A git worktree counts as its repository, if the repository names it as one of its own."""
    marker = board.project / ".git"
    with suppress(OSError, ValueError):
        if marker.is_file():
            named = os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
            own = (board.project / named).resolve()
            back = os.fsdecode((own / "gitdir").read_bytes()).strip()
            if own.parts[-3:-1] == (".git", "worktrees") and (own / back).resolve() == marker:
                return str(own.parents[2])
    return str(board.project)


def read_records(board: Board) -> dict[str, Added]:
    path = _path(board)
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format"]) != FORMAT:
            raise ConfigError(f"{path} is in format {version!r}, and this Pegboard reads {FORMAT}.")
        return {each["name"]: Added(**each) for each in stored["added"]}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise ConfigError(
            f"{path} lists the plugins that you added, and cannot be read ({error}). "
            "Mend it, or delete it and add them again."
        ) from error


def write_records(board: Board, records: Iterable[Added]) -> None:
    added = [asdict(each) for each in sorted(records, key=lambda each: each.name)]
    text = json.dumps({"format": FORMAT, "added": added}, indent=2)
    replace_file(_path(board).resolve(), text.encode(), 0o600)  # A URL may hold a password.


def _path(board: Board) -> Path:
    return board.folders.data / "added.json"
