"""Finding the file that a name means, when the two differ only in ways that cannot be seen."""

import os
import re
import unicodedata
from pathlib import Path

# macOS puts a narrow space in the names of screenshots, and editors curl apostrophes.
_PLAIN = str.maketrans("\u00a0\u2009\u202f\u2018\u2019", "   ''")
_MAY_DIFFER = re.compile(r"[ '\x80-\U0010ffff]")


def as_on_disk(path: Path) -> Path:
    """Each missing part of an absolute path is replaced by the one name that looks the same."""
    if not _MAY_DIFFER.search(str(path)) or os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for name in path.parts[1:]:
        found /= name if os.path.lexists(found / name) else _lookalike(found, name)
    return found


def _lookalike(folder: Path, name: str) -> str:
    try:
        names = os.listdir(folder) if _MAY_DIFFER.search(name) else []
    except OSError:
        return name
    fitting = [each for each in names if _looks(each) == _looks(name)]
    return fitting[0] if len(fitting) == 1 else name


def _looks(name: str) -> str:
    return unicodedata.normalize("NFC", name).translate(_PLAIN)
