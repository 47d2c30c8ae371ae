"""Copying a source's files within limits, and telling two copies apart."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from pegboard import ConfigError, Json, unified_diff

MAX_FILES = 20_000
MAX_BYTES = 256 << 20
MAX_DEPTH = 40
MAX_DIFFED_BYTES = 200_000
MAX_DIFF_LINES = 600
MAX_LISTED = 100
NEVER_COPIED = (".git", "__pycache__", ".DS_Store")


class Budget:
    def __init__(self) -> None:
        self._files = self._bytes = 0

    def spend(self, size: int) -> None:
        self._files += 1
        self._bytes += size
        if self._files > MAX_FILES or self._bytes > MAX_BYTES:
            raise ConfigError(
                f"It is too large to add: the limits are {MAX_FILES:,} files and "
                f"{MAX_BYTES >> 20} MiB."
            )


def copy_tree(
    source: Path, whole: Path, target: Path, skip: Callable[[Path], bool] = lambda _: False
) -> list[str]:
    """Returns a line for each thing that is left out.

    A link within `source` stays a link. One to elsewhere in `whole` is replaced by what it leads
    to. So nothing in the copy leads out of it.
    """
    budget, left_out = Budget(), []

    def copy(path: Path, to: Path, above: tuple[Path, ...]) -> None:
        name, real = to.relative_to(target).as_posix(), Path(os.path.realpath(path))
        budget.spend(real.stat().st_size if os.path.isfile(real) else 0)
        if len(above) > MAX_DEPTH:
            raise ConfigError(f"Its folders are nested more than {MAX_DEPTH} deep.")
        if not real.is_relative_to(whole) or ".git" in real.relative_to(whole).parts:
            left_out.append(f"{name} is left out: it is a link that leads out of the source.")
        elif real in above or (path.is_symlink() and source.is_relative_to(real)):
            left_out.append(f"{name} is left out: it is a link to a folder that holds it.")
        elif not (os.path.isdir(real) or os.path.isfile(real)):
            left_out.append(f"{name} is left out: it is neither a file nor a folder.")
        elif path.is_symlink() and real.is_relative_to(source):
            to.symlink_to(os.path.relpath(target / real.relative_to(source), to.parent))
        elif real.is_dir():
            to.mkdir()
            copy_inside(real, to, above)
        else:
            shutil.copyfile(real, to)
            to.chmod(0o755 if real.stat().st_mode & 0o100 else 0o644)

    def copy_inside(folder: Path, to: Path, above: tuple[Path, ...]) -> None:
        for path in sorted(folder.iterdir()):
            if path.name not in NEVER_COPIED and not skip(path):
                copy(path, to / path.name, (*above, folder))

    if target.is_relative_to(source):
        raise ConfigError(f"{source} holds Pegboard's own data, so it cannot be added.")
    copy_inside(source, target, ())
    if (source / ".gitmodules").exists():
        left_out.append("Git submodules are not fetched.")
    return left_out


def digest(tree: Path, manifest: Json) -> str:
    return hashlib.sha256(json.dumps([_index(tree), manifest], sort_keys=True).encode()).hexdigest()


def difference(old: Path, new: Path) -> Iterator[str]:
    """The files that differ and then, as far as a person will read, their lines."""
    before, after = _index(old), _index(new)
    names = [name for name in before | after if before.get(name) != after.get(name)]
    names.sort(key=lambda name: (name not in after, name.endswith(".md"), name))  # Programs first.
    for name in names[:MAX_LISTED]:
        how = "removed" if name not in after else "changed" if name in before else "new"
        yield f"  {how} {name}"
    if len(names) > MAX_LISTED:
        yield f"  and {len(names) - MAX_LISTED} more files"
    room = MAX_DIFF_LINES
    for name in filter(after.__contains__, names):
        sides = [
            _shown(top / name) if name in has else None
            for top, has in [(old, before), (new, after)]
        ]
        lines = unified_diff(name, *sides).removesuffix("\n").split("\n")
        yield from (f"  | {line}" for line in lines[:room])
        if (room := room - len(lines)) < 0:
            yield f"The rest is not shown. Until you answer, it is all in: diff -ru {old} {new}"
            return


def _index(tree: Path) -> dict[str, str]:
    """What each file is, by its path in the tree."""
    found = {}
    for folder, inner, names in os.walk(tree):
        inner[:] = [name for name in inner if name not in NEVER_COPIED]
        for path in (Path(folder, name) for name in (*inner, *names)):
            if path.is_symlink() or path.is_file():
                found[path.relative_to(tree).as_posix()] = _summary(path)
    return found


def _summary(path: Path) -> str:
    if path.is_symlink():
        return f"a link to {os.readlink(path)}"
    with path.open("rb") as file:
        kind = "a program" if path.stat().st_mode & 0o100 else "a file"
        return f"{kind} with the SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _shown(path: Path) -> bytes:
    is_small = not path.is_symlink() and path.stat().st_size <= MAX_DIFFED_BYTES
    if is_small and b"\0" not in (data := path.read_bytes()):
        return data
    return os.fsencode(f"({_summary(path)})\n")
