"""Finding a helper program that the agent cannot have written."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path


def find_program(
    name: str, folders: Iterable[str], is_suspect: Callable[[Path], bool]
) -> str | None:
    """The real path of the first that is not suspect. Relative folders are passed over.

    Usually, `folders` is `os.get_exec_path(board.environ)` and `is_suspect` is a policy's
    `can_write`.
    """
    for folder in filter(os.path.isabs, folders):
        if (found := shutil.which(name, path=folder)) and not is_suspect(Path(found).resolve()):
            return os.path.realpath(found)
    return None
