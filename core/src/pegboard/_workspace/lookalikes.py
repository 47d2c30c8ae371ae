"""Finding the file that a name means, when the two differ only in ways that cannot be seen."""

import os
import unicodedata
from pathlib import Path

# macOS puts a narrow space in the names of screenshots, and editors curl apostrophes.
_PLAIN = str.maketrans("\u00a0\u2009\u202f\u2018\u2019", "   ''")


def as_on_disk(path: Path) -> Path:
    """Each missing part of an absolute path is replaced by the one name that looks the same."""
    if not _may_differ(str(path)) or os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for name in path.parts[1:]:
        found /= name if os.path.lexists(found / name) else _lookalike(found, name)
    return found


def _lookalike(folder: Path, name: str) -> str:
    try:
        names = os.listdir(folder) if _may_differ(name) else []
    except OSError:
        return name
    fitting = [each for each in names if _looks(each) == _looks(name)]
    return fitting[0] if len(fitting) == 1 else name


def _may_differ(name: str) -> bool:
    return not name.isascii() or " " in name or "'" in name


def _looks(name: str) -> str:
    return unicodedata.normalize("NFC", name).translate(_PLAIN)
