"""Finding the source files that may depend on a name. Only the server can say if they do."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pegboard_lsp._documents import MAX_BYTES, Stamp

# A line that brings in another file, in the languages that we know, or a bracketed list of them.
IMPORT = re.compile(rb"\b(?:import\s*\([^)]{0,4000}|(?:import|from|require|include|use|mod)\b.*)")
WORD = re.compile(rb"[\w\x80-\xff]+")
STANDS_FOR_ITS_FOLDER = ("__init__", "index", "mod")


class Imports:
    """The words in each file's imports, kept until it changes. Use it in a thread."""

    def __init__(self) -> None:
        self._words: dict[str, tuple[Stamp | None, set[bytes]]] = {}

    def importers(self, paths: list[Path], sources: Mapping[str, Stamp | None]) -> list[Path]:
        """The files whose imports name one of these, or a package that passes one on."""
        direct = self._naming(paths, sources)
        packages = [path for path in direct if path.stem in STANDS_FOR_ITS_FOLDER]
        found = dict.fromkeys([*direct, *self._naming(packages, sources)])
        return [path for path in found if path not in paths]

    def _naming(self, paths: list[Path], sources: Mapping[str, Stamp | None]) -> list[Path]:
        wanted = [_words_for(path) for path in paths]
        found = []
        for name, stamp in sources.items() if paths else ():
            if name not in self._words or self._words[name][0] != stamp:
                lines = b" ".join(IMPORT.findall(_source(name, stamp)))
                self._words[name] = stamp, set(WORD.findall(lines))
            if any(words <= self._words[name][1] for words in wanted):
                found.append(Path(name))
        # `from . import x` and `from "./index"` do not name the folder.
        folders = {path.parent for path in paths if path.stem in STANDS_FOR_ITS_FOLDER}
        beside = [Path(name) for name in sources if folders and Path(name).parent in folders]
        return [*found, *beside]


def names_any(line: str, paths: list[Path]) -> bool:
    """Whether a line of an import names one of these files."""
    words = set(WORD.findall(line.encode(errors="replace")))
    return any(_words_for(path) <= words for path in paths)


def _words_for(path: Path) -> set[bytes]:
    by_folder = path.stem in STANDS_FOR_ITS_FOLDER or path.suffix == ".go"
    name = path.parent.name if by_folder else path.stem.removesuffix(".d")
    return set(WORD.findall(name.encode(errors="replace")))


def holding(name: str, sources: Mapping[str, Stamp | None]) -> list[Path]:
    """The files that have this name as a word."""
    return [Path(path) for path, stamp in sources.items() if has_word(_source(path, stamp), name)]


def has_word(data: bytes, word: str) -> bool:
    name = word.encode(errors="replace")
    return name in data and bool(re.search(rb"(?<!\w)%s(?!\w)" % re.escape(name), data))


def _source(path: str, stamp: Stamp | None) -> bytes:
    with suppress(OSError):
        if stamp and 0 < stamp[2] <= MAX_BYTES:  # A pipe has no size, and would block.
            return Path(path).read_bytes()
    return b""
