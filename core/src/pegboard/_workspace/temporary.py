"""Private temporary folders, with paths that leave room for the name of a socket."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A Unix socket's whole path must fit in 104 bytes. Our folder's name takes 18 of them, and
# multiprocessing adds up to 32. macOS's own folder for temporary files takes 56.
LONGEST_PARENT = 40
SHORT_PARENT = "/tmp"
PREFIX = "pegboard-"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A new folder, free of links, in the system's place for them unless that path is long."""
    parent = os.path.realpath(tempfile.gettempdir())
    is_long = os.name == "posix" and len(os.fsencode(parent)) > LONGEST_PARENT
    if is_long and os.access(SHORT_PARENT, os.W_OK):
        parent = os.path.realpath(SHORT_PARENT)
    with tempfile.TemporaryDirectory("", PREFIX, parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
