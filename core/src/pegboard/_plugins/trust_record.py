"""What the user has answered about a project's files, as it is stored on the user's side."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pegboard._workspace.disk import replace_file

FORMAT = 3
FOLDER = ".pegboard/"
# A record says which paths it covers. One of format 1 does not, and covered these.
FIRST_SCOPE = {"covers": [FOLDER, ".mcp.json"], "exempt": [f"{FOLDER}skills/"]}


class Scope(NamedTuple):
    covers: frozenset[str] = frozenset([FOLDER])
    exempt: frozenset[str] = frozenset()


@dataclass(frozen=True)
class TrustedFile:
    """A file as it was when it was trusted."""

    sha256: str
    """Empty if an older record cannot tell."""
    guards: list[str] = field(default_factory=list)
    denials: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Record:
    scope: Scope = field(default_factory=Scope)
    trusted: bool = False
    """Whether the user has said yes, and has not revoked it."""
    files: Mapping[str, TrustedFile] = field(default_factory=dict)
    declined: Mapping[str, str] = field(default_factory=dict)
    """The hash of each file that the user said no to, or nothing for one that was gone."""
    joint_sha256: str = ""
    """Formats 1 and 2 have this one hash for all files, in place of `files` and `declined`."""


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_record(path: Path, project: Path) -> Record | None:
    try:
        stored = dict(json.loads(path.read_bytes()))
        paths = {1: FIRST_SCOPE, 2: stored, FORMAT: stored}[stored["format"]]
        if stored["folder"] != str(project):
            return None
        scope = Scope(*(frozenset(_texts(paths[key])) for key in Scope._fields))
        trusted = stored["trusted"] is True
        if stored["format"] != FORMAT:
            return Record(scope, trusted, joint_sha256=str(stored["sha256"]))
        files = {
            name: TrustedFile(each["sha256"], _texts(each["guards"]), _texts(each["denials"]))
            for name, each in dict(stored["files"]).items()
        }
        return Record(scope, trusted, files, dict(stored["declined"]))
    except (OSError, ValueError, TypeError, KeyError):
        return None


def write_record(path: Path, project: Path, record: Record) -> None:
    stored = {
        "format": FORMAT,
        "folder": str(project),
        "trusted": record.trusted,
        "covers": sorted(record.scope.covers),
        "exempt": sorted(record.scope.exempt),
        "files": {name: asdict(each) for name, each in record.files.items()},
        "declined": record.declined,
    }
    replace_file(path.resolve(), json.dumps(stored, indent=2).encode(), 0o600)


def joint_sha256(hashes: Mapping[str, str]) -> str:
    return sha256(json.dumps(hashes, sort_keys=True).encode())


def _texts(values: Iterable[Any]) -> list[str]:
    return [str(each) for each in values]
