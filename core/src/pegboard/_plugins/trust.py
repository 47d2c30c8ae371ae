"""Trust in a project's own settings. It is kept on the user's side, with a hash of the files."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pegboard._plugins.config import MAX_CONFIG_BYTES, Folders
from pegboard._types.errors import ConfigError, explain
from pegboard._types.supplies import ProjectFile
from pegboard._workspace.disk import replace_file

FORMAT = 2
MAX_PATHS = 1000
FOLDER = ".pegboard/"
CONFIG = ProjectFile(
    f"{FOLDER}config.toml", "may change the model's address, sandbox and approvals", order=0
)
# A record says which paths it covers. One of format 1 does not, and covered these.
FIRST_SCOPE = {"covers": [FOLDER, ".mcp.json"], "exempt": [f"{FOLDER}skills/"]}


class Scope(NamedTuple):
    covers: frozenset[str] = frozenset([FOLDER])
    exempt: frozenset[str] = frozenset()


class Trust:
    """Covers `.pegboard`, and the files that plugins declare.

    The project's config decides which plugins load, so it is judged before they can declare
    anything: by the paths in the record. A path that is declared later needs trust of its own.
    """

    def __init__(self, project: Path, folders: Folders, declared: Iterable[ProjectFile] = ()):
        self.project = project
        self._own = folders.config
        self._declared = sorted([CONFIG, *declared], key=lambda each: each.order)
        name = hashlib.sha256(os.fsencode(project)).hexdigest()[:32]
        # One file for each project, so that two instances never rewrite the same one.
        self._path = folders.data / "trust" / f"{name}.json"
        self._record, recorded = self._read_record()
        self._scope = Scope(
            recorded.covers | {each.path for each in self._declared if each.needs_trust},
            recorded.exempt | {each.path for each in self._declared if not each.needs_trust},
        )
        self.files: Mapping[str, bytes] = {}
        """All that needs trust, by relative path."""
        self.answered: Mapping[str, bytes] = {}
        """Those of them that the record is about."""
        self.problem = ""
        """Why the files could not be read, and so cannot be trusted."""
        try:
            self.answered = self._read(recorded) if self._record else {}
            self.files = {**self._read(self._scope), **self.answered}
        except (OSError, ConfigError) as error:
            self.problem = explain(error)

    @property
    def needed(self) -> bool:
        return bool(self.files or self.problem)

    @property
    def granted(self) -> bool:
        return self._is_unchanged and self._record.get("trusted") is True

    @property
    def is_answered(self) -> bool:
        """Whether the user has said yes or no to every one of these very files."""
        return self._is_unchanged and self.files.keys() == self.answered.keys()

    @property
    def changed(self) -> bool:
        """Whether other contents were trusted before."""
        return not self.is_answered and self._record.get("trusted") is True

    def describe(self) -> str:
        """Each file whole, under what it can do. Those that can do the most come first."""
        lines = [f"There are {len(self.files)} files."] if len(self.files) > 1 else []
        others = dict(sorted(self.files.items()))
        for declared in self._declared:
            for name in [name for name in others if _is_in(name, declared.path)]:
                text = others.pop(name).decode("utf-8-sig", errors="replace")
                lines.append(f"{name} {declared.meaning}:")
                lines += [f"  | {line}" for line in text.splitlines() if line.strip()]
        if others:
            lines.append(f"Only other plugins or programs could use {', '.join(others)}.")
        return "\n".join(lines)

    def save(self, trusted: bool) -> None:
        if trusted and self.problem:
            raise ConfigError(f"{self.project} cannot be trusted: {self.problem}")
        covers, exempt = map(sorted, self._scope)
        self.files = self.answered = {
            name: data for name, data in self.files.items() if not _is_in(name, *exempt)
        }
        self._record = {"format": FORMAT, "folder": str(self.project), "trusted": trusted}
        self._record |= {"covers": covers, "exempt": exempt, "sha256": _digest(self.files)}
        replace_file(self._path.resolve(), json.dumps(self._record, indent=2).encode(), 0o600)

    @property
    def _is_unchanged(self) -> bool:
        return not self.problem and self._record.get("sha256") == _digest(self.answered)

    def _read_record(self) -> tuple[dict[str, Any], Scope]:
        try:
            record = dict(json.loads(self._path.read_bytes()))
            scope = {1: FIRST_SCOPE, FORMAT: record}[record["format"]]
            if record["folder"] == str(self.project):
                return record, Scope(*(frozenset(map(str, scope[key])) for key in Scope._fields))
        except (OSError, ValueError, TypeError, KeyError):
            pass
        return {}, Scope()

    def _read(self, scope: Scope) -> dict[str, bytes]:
        files = {}
        for top in sorted(scope.covers):
            paths = list(islice(self._paths(self.project / top, scope), MAX_PATHS + 1))
            if len(paths) > MAX_PATHS:
                raise ConfigError(f"{top.rstrip('/')} holds over {MAX_PATHS} files and folders.")
            for path in paths:
                if path.is_dir() or not path.exists():
                    continue
                if not path.is_file() or path.stat().st_size > MAX_CONFIG_BYTES:
                    limit = MAX_CONFIG_BYTES >> 20
                    raise ConfigError(f"{path} is not a file of at most {limit} MiB.")
                files[path.relative_to(self.project).as_posix()] = path.read_bytes()
        return dict(sorted(files.items()))

    def _paths(self, top: Path, scope: Scope) -> Iterator[Path]:
        own = self.project / FOLDER
        if own == self._own and top.is_relative_to(own):  # The user's own folder needs no trust.
            return
        exempt = {self.project / name for name in scope.exempt}
        if top != own:
            yield top
        for folder, inner, names in os.walk(top, followlinks=True):
            inner[:] = [name for name in inner if Path(folder, name) not in exempt]
            yield from (Path(folder, name) for name in (*inner, *names))


def _is_in(name: str, *paths: str) -> bool:
    return any(name == path or (path.endswith("/") and name.startswith(path)) for path in paths)


def _digest(files: Mapping[str, bytes]) -> str:
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()
