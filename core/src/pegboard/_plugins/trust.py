"""Trust in a project's own settings: which of its files may be used. It is kept file by file."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pegboard._plugins.config import MAX_CONFIG_BYTES, Folders
from pegboard._plugins.trust_record import (
    FOLDER,
    Record,
    Scope,
    TrustedFile,
    joint_sha256,
    read_record,
    sha256,
    write_record,
)
from pegboard._types.errors import ConfigError, explain
from pegboard._types.supplies import FileSummary, ProjectFile

MAX_PATHS = 1000
CONFIG_MEANING = "may change the model's address, sandbox and approvals"
LIMITING_KEYS = ("sandbox", "approval", "network", "yes", "profile", "required_plugins", "plugins")


def _summarize_config(data: bytes) -> FileSummary:
    values = tomllib.loads(data.decode("utf-8-sig"))
    keys = [key for key in values if key != "plugins"]
    keys += [f"plugins.{name}" for name in values.get("plugins", {})]
    guards = [f"the setting {key}" for key in keys if key.partition(".")[0] in LIMITING_KEYS]
    return FileSummary([CONFIG_MEANING, f"sets {', '.join(keys) or 'nothing'}"], guards)


CONFIG = ProjectFile(f"{FOLDER}config.toml", CONFIG_MEANING, 0, summarize=_summarize_config)


class Trust:
    """Covers `.pegboard`, and the files that plugins declare.

    The project's config decides which plugins load, so it is judged before they can declare
    anything: by the record alone. A path that is declared later needs trust of its own.
    """

    def __init__(self, project: Path, folders: Folders, declared: Iterable[ProjectFile] = ()):
        self.project = project
        self._own = folders.config
        self._declared = sorted([CONFIG, *declared], key=lambda each: each.order)
        # One file for each project, so that two instances never rewrite the same one.
        self._path = folders.data / "trust" / f"{sha256(os.fsencode(project))[:32]}.json"
        stored = read_record(self._path, project)
        self.record = stored or Record()
        recorded = self.record.scope
        self._scope = Scope(
            recorded.covers | {each.path for each in self._declared if each.needs_trust},
            recorded.exempt | {each.path for each in self._declared if not each.needs_trust},
        )
        self.files: Mapping[str, bytes] = {}
        """All that needs trust, by relative path."""
        self.problem = ""
        """Why the files could not be read, and so cannot be trusted."""
        try:
            self.files = self._read(recorded) if stored else {}
            if self.record.joint_sha256:
                self.record = self._upgraded()
            self.files = {**self._read(self._scope), **self.files}
        except (OSError, ConfigError) as error:
            self.problem = explain(error)

    @property
    def needed(self) -> bool:
        return bool(self.files or self.problem)

    @property
    def pending(self) -> list[str]:
        """The files that are not as they were trusted: new, changed, or gone with a guard."""
        known = self.record.files
        names = [name for name in self.files if not self.is_unchanged(name)]
        gone = (name for name in known if name not in self.files)
        return names + [name for name in gone if known[name].guards or known[name].denials]

    @property
    def granted(self) -> bool:
        """Whether all that the record covers is trusted."""
        covers = self.record.scope.covers
        has_changed = any(_is_in(name, *covers) for name in self.pending)
        return self.record.trusted and not self.problem and not has_changed

    @property
    def is_answered(self) -> bool:
        """Whether the user has said yes or no to every one of these very files."""
        return all(self.record.declined.get(name) == self._hash(name) for name in self.pending)

    @property
    def lapsed(self) -> dict[str, list[str]]:
        """For each trusted file that has changed or gone, the guards that no longer hold."""
        lapsed = {}
        for name in self.pending:
            if before := self.record.files.get(name):
                still = before.denials if self.problem else self.summary(name).denials
                lapsed[name] = before.guards + [d for d in before.denials if d not in still]
        return {name: guards for name, guards in lapsed.items() if guards}

    @property
    def in_force(self) -> dict[str, bytes]:
        """The files that may be used: those that are as they were trusted.

        What one file allows or starts may have been trusted only because another limited it. So
        once a guard has lapsed, only files that guard stay, and the config, which is read first.
        """
        files = {name: data for name, data in self.files.items() if self.is_unchanged(name)}
        if not self.lapsed:
            return files
        return {n: data for n, data in files.items() if n == CONFIG.path or self.summary(n).guards}

    def is_unchanged(self, name: str) -> bool:
        return name in self.record.files and self.record.files[name].sha256 == self._hash(name)

    def declarations(self, name: str) -> list[ProjectFile]:
        """Those that are about this file, the lowest `order` first."""
        return [each for each in self._declared if _is_in(name, each.path)]

    def summary(self, name: str) -> FileSummary:
        """What the file holds now, for all plugins together."""
        declarations = self.declarations(name) if name in self.files else []
        parts = [_summarize(each, self.files[name]) for each in declarations]
        return FileSummary(
            [text for part in parts for text in part.does],
            [text for part in parts for text in part.guards],
            [text for part in parts for text in part.denials],
        )

    def grant(self) -> None:
        if self.problem:
            raise ConfigError(f"{self.project} cannot be trusted: {self.problem}")
        self._drop_exempt()
        self._save(Record(self._scope, True, {name: self._entry(name) for name in self.files}))

    def grant_config(self) -> None:
        """Trust the config as it is now, and leave the answers about other files as they are."""
        files = {**self.record.files, CONFIG.path: self._entry(CONFIG.path)}
        self._save(replace(self.record, files=files))

    def decline(self) -> None:
        """Say no to what is pending. A file that is changed back is trusted again."""
        self._drop_exempt()
        declined = {name: self._hash(name) for name in self.pending}
        self._save(replace(self.record, scope=self._scope, declined=declined))

    def revoke(self) -> None:
        self.record = Record()
        self.decline()

    def _save(self, record: Record) -> None:
        write_record(self._path, self.project, record)
        self.record = record

    def _drop_exempt(self) -> None:
        exempt = self._scope.exempt
        self.files = {name: data for name, data in self.files.items() if not _is_in(name, *exempt)}

    def _hash(self, name: str) -> str:
        return sha256(self.files[name]) if name in self.files else ""

    def _entry(self, name: str) -> TrustedFile:
        summary = self.summary(name)
        return TrustedFile(self._hash(name), list(summary.guards), list(summary.denials))

    def _upgraded(self) -> Record:
        """An older record has one hash. If that is not today's, any file may have changed."""
        old, hashes = self.record, {name: self._hash(name) for name in self.files}
        matches = old.joint_sha256 == joint_sha256(hashes)
        if not old.trusted:
            return Record(old.scope, declined=hashes if matches else {})
        files = {name: self._entry(name) for name in self.files}
        if not matches:
            files = {name: replace(each, sha256="") for name, each in files.items()}
        return Record(old.scope, matches or bool(files), files)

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


def _summarize(declared: ProjectFile, data: bytes) -> FileSummary:
    try:
        return declared.summarize(data) if declared.summarize else FileSummary([declared.meaning])
    except Exception:  # The bytes are a stranger's. Once trusted, their reader reports the fault.
        return FileSummary([declared.meaning])
