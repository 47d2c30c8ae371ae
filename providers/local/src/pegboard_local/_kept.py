"""Quantised weights, kept in the cache so that only a model's first start has to make them.

The engine writes them as safetensors and JSON, which hold no code. Our manifest beside them says
what they were made from, and has each file's checksum.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import zlib
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

FORMAT = 1
MANIFEST = "manifest.json"


class CannotKeep(Exception):
    pass


class KeptWeights:
    def __init__(self, cache: Path, source: Path, quantization: str) -> None:
        self._source, self._quantization = source.resolve(), quantization
        key = hashlib.sha256(bytes(self._source) + f"\0{quantization}".encode()).hexdigest()
        self.folder = cache / f"weights-{FORMAT}" / key[:16]

    def is_usable(self) -> bool:
        """False if they are missing, damaged, or made from other weights or by another engine."""
        try:
            manifest = json.loads((self.folder / MANIFEST).read_bytes())
            is_current = manifest["made_from"] == self._made_from()
            return bool(is_current and manifest["checksums"] == _checksums(self.folder))
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def make(self) -> None:
        """The folder appears whole or not at all. Raises `CannotKeep`."""
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder.with_suffix(".lock")):
                if not self.is_usable():  # Another process may have made them while we waited.
                    self._replace()
        except OSError as error:
            raise CannotKeep(f"{error.strerror or error}: {self.folder.parent}") from error

    def _replace(self) -> None:
        draft = self.folder.with_suffix(".draft")
        for stale in (self.folder, draft):  # A killed process leaves its draft.
            shutil.rmtree(stale, ignore_errors=True)
        # Eight bits for sixteen is the most that they take. Asking first saves minutes of work.
        needed = size_of(self._source, "*.safetensors") // 2
        if shutil.disk_usage(self.folder.parent).free < needed:
            raise CannotKeep(f"The disk of {self.folder.parent} has too little room.")
        made_from = self._made_from()
        try:
            draft.mkdir()
            self._quantise_into(draft)
            manifest = {"made_from": made_from, "checksums": _checksums(draft)}
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
            draft.rename(self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _quantise_into(self, folder: Path) -> None:
        """In a process of its own, whose end gives back the gigabytes that this takes."""
        program = [sys.executable, "-I", "-m", "pegboard_local._quantise_main"]
        done = subprocess.run(
            [*program, self._source, self._quantization, folder],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CannotKeep(last_words or f"The engine ended with status {done.returncode}.")

    def _made_from(self) -> dict[str, object]:
        files = {file.name: file.stat() for file in self._source.iterdir() if file.is_file()}
        return {
            "engine": version("mistralrs"),
            "quantization": self._quantization,
            "source": str(self._source),
            "files": {name: [each.st_size, each.st_mtime_ns] for name, each in files.items()},
        }


def size_of(folder: Path, pattern: str = "*") -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))


def _checksums(folder: Path) -> dict[str, int]:
    return {file.name: _checksum(file) for file in folder.iterdir() if file.name != MANIFEST}


def _checksum(path: Path) -> int:
    """A CRC finds damage, and is quick enough to take of gigabytes at every start."""
    total = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            total = zlib.crc32(chunk, total)
    return total
