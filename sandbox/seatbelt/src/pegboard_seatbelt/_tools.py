"""Steering Apple's tools away from the user's own folders under /var/folders.

Those must stay read-only: they hold compiled modules and the paths of compilers, so whatever was
planted there would later run unconfined.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

SHIMS = Path(__file__).with_name("bin")
# _CS_DARWIN_USER_TEMP_DIR and _CS_DARWIN_USER_CACHE_DIR, which Python knows by no name.
USER_FOLDERS = (65537, 65538)


@contextmanager
def own_folders(temp: Path) -> Iterator[tuple[Path, ...]]:
    """A folder in each of the user's, named as the session's `temp` is."""
    parents = filter(None, map(os.confstr, USER_FOLDERS))
    folders = tuple(Path(parent).resolve() / temp.name for parent in parents)
    with ExitStack() as stack:
        for folder in folders:
            folder.mkdir(0o700)
            stack.callback(_discard, folder, temp)
        yield folders


def _discard(folder: Path, temp: Path) -> None:
    """Let it go with `temp`. Where it is, macOS lets nobody remove Foundation's files from it."""
    with suppress(OSError):
        folder.rename(tempfile.mkdtemp(dir=temp))


def variables(temp: Path, environ: Mapping[str, str]) -> dict[str, str]:
    path = environ.get("PATH", os.defpath).split(os.pathsep)
    if "/usr/bin" in path:  # Only Apple's are replaced, and not those that the user prefers.
        path.insert(path.index("/usr/bin"), str(SHIMS))
    # Seatbelt does not take ::ffff:127.0.0.1, which Java would use, for localhost.
    java = f"{environ.get('JAVA_TOOL_OPTIONS', '')} -Djava.net.preferIPv4Stack=true"
    return {
        "DIRHELPER_USER_DIR_SUFFIX": temp.name,  # leads Foundation and Java to `own_folders`
        "xcrun_db": str(temp / "xcrun_db"),
        "JAVA_TOOL_OPTIONS": java.strip(),
        "PATH": os.pathsep.join(path),
    }
