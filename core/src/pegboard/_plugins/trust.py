"""Trust in a project's own settings. It is kept on the user's side, with a hash of the files."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from pegboard._plugins.config import MAX_CONFIG_BYTES, Folders
from pegboard._types.errors import ConfigError, explain
from pegboard._workspace.disk import replace_file

FORMAT = 1
MAX_PATHS = 1000
MEANINGS = {
    ".pegboard/config.toml": "may change the model's address, sandbox and approvals",
    ".mcp.json": "starts these servers, outside the sandbox",
    ".pegboard/rules/": "decides which commands run without asking",
    ".pegboard/agents/": "defines an agent, with its own tools and rules",
    ".pegboard/commands/": "adds a slash command",
}


class Trust:
    """Covers `.mcp.json` and all of `.pegboard` but `skills`, which are only text for the model."""

    def __init__(self, project: Path, folders: Folders) -> None:
        self.project = project
        self._own = folders.config
        name = hashlib.sha256(os.fsencode(project)).hexdigest()[:32]
        # One file for each project, so that two instances never rewrite the same one.
        self._record = folders.data / "trust" / f"{name}.json"
        self.files: Mapping[str, bytes] = {}
        self.problem = ""
        """Why the files could not be read, and so cannot be trusted."""
        try:
            self.files = self._read()
        except (OSError, ConfigError) as error:
            self.problem = explain(error)

    @property
    def needed(self) -> bool:
        return bool(self.files or self.problem)

    @property
    def granted(self) -> bool:
        return not self.problem and self._stored() == {**self._facts(), "trusted": True}

    @property
    def declined(self) -> bool:
        return self._stored() == {**self._facts(), "trusted": False}

    @property
    def changed(self) -> bool:
        """Whether other contents were trusted before."""
        return not self.granted and self._stored().get("trusted") is True

    def describe(self) -> str:
        """Each file whole, under what it can do. Those that can do the most come first."""
        lines = [f"There are {len(self.files)} files."] if len(self.files) > 1 else []
        for start, meaning in MEANINGS.items():
            for name, data in self.files.items():
                if name.startswith(start):
                    text = data.decode("utf-8-sig", errors="replace")
                    lines.append(f"{name} {meaning}:")
                    lines += [f"  | {line}" for line in text.splitlines() if line.strip()]
        if others := [name for name in self.files if not name.startswith(tuple(MEANINGS))]:
            lines.append(f"Only other plugins or programs could use {', '.join(others)}.")
        return "\n".join(lines)

    def save(self, trusted: bool) -> None:
        if trusted and self.problem:
            raise ConfigError(f"{self.project} cannot be trusted: {self.problem}")
        record = json.dumps({**self._facts(), "trusted": trusted}, indent=2)
        replace_file(self._record.resolve(), record.encode(), 0o600)

    def _facts(self) -> dict[str, object]:
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}
        digest = hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()
        return {"format": FORMAT, "folder": str(self.project), "sha256": digest}

    def _stored(self) -> dict[str, object]:
        try:
            return dict(json.loads(self._record.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _read(self) -> dict[str, bytes]:
        paths = list(islice(self._paths(), MAX_PATHS + 1))
        if len(paths) > MAX_PATHS:
            raise ConfigError(f".pegboard holds over {MAX_PATHS} files and folders.")
        files = {}
        for path in paths:
            if path.is_dir() or not path.exists():
                continue
            if not path.is_file() or path.stat().st_size > MAX_CONFIG_BYTES:
                raise ConfigError(f"{path} is not a file of at most {MAX_CONFIG_BYTES >> 20} MiB.")
            files[path.relative_to(self.project).as_posix()] = path.read_bytes()
        return dict(sorted(files.items()))

    def _paths(self) -> Iterator[Path]:
        yield self.project / ".mcp.json"
        top = self.project / ".pegboard"
        for folder, inner, names in os.walk(top, followlinks=True) if top != self._own else ():
            if folder == str(top) and "skills" in inner:
                inner.remove("skills")
            yield from (Path(folder, name) for name in (*inner, *names))
