"""A private copy of a git folder, which an approved command gets in place of the real one.

Git saves its config by renaming a new file over it, so no mount can let some changes through and
keep out others. Instead the command changes a copy, and `carrying` takes over what is harmless.
Objects, refs and logs are not copied: nothing in them runs, and a commit is safe once it is made.
"""

import fcntl
import json
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pegboard import Session, StandIn
from pegboard_protection._git import index, index_lock
from pegboard_protection._git.repositories import git_folders, pointer, read, subfolders
from pegboard_protection._git.view import View

PREFIX = "draft-1-"  # with the version of the format
# Git runs what some of these hold, and removes others whole, which a mount would prevent.
COPIED = frozenset(
    {"hooks", "info", "modules", "worktrees", "remotes", "branches"}
    | {"rebase-merge", "rebase-apply", "sequencer"}
)
HALF_MADE_SECONDS = 3600
BRIEF_LOCK_SECONDS = 2


@dataclass
class Record:
    """What it takes to finish a draft, even after a crash."""

    real: str
    trees: dict[str, str] = field(default_factory=dict)
    """The working tree of each git folder."""
    skipped: dict[str, list[str]] = field(default_factory=dict)
    """For each git folder whose tree has hidden files, those that were marked in its index."""
    submodules: list[str] = field(default_factory=list)
    """Empty ones. Each has a draft too, named by its number, as its `.git` has to be checked."""


@dataclass(frozen=True)
class Draft:
    home: Path
    record: Record

    @property
    def real(self) -> Path:
        return Path(self.record.real)

    @property
    def before(self) -> Path:
        return self.home / "before"

    @property
    def after(self) -> Path:
        return self.home / "after"

    @property
    def submodules(self) -> dict[Path, Path]:
        return {Path(tree): self.home / str(n) for n, tree in enumerate(self.record.submodules)}

    @property
    def stand_ins(self) -> list[StandIn]:
        places = {self.real: self.after, **self.submodules}
        return [StandIn(place, source, "write") for place, source in places.items()]

    def close(self, *, keep: bool) -> None:
        """It will not be finished again, even if its files are kept."""
        (self.home / "record.json").unlink()
        if not keep:
            shutil.rmtree(self.home, ignore_errors=True)

    def tree_of(self, folder: Path) -> Path | None:
        """The working tree of a real git folder, if it had one."""
        if known := self.record.trees.get(str(folder)):
            return Path(known)
        link = pointer(folder / "gitdir")
        return link.parent if link else None


def shared_folders(real: Path) -> list[Path]:
    """Those that the command writes directly."""
    stores = (folder for folder in git_folders(real) if (folder / "objects").is_dir())
    return [each for store in stores for each in subfolders(store) if each.name not in COPIED]


@contextmanager
def new_draft(
    session: Session, real: Path, view: View, shared: Collection[Path]
) -> Iterator[Draft]:
    """It is left on disk for `carrying.finish`, and no other session finishes it meanwhile."""
    _store(session).mkdir(0o700, parents=True, exist_ok=True)
    draft = Draft(Path(tempfile.mkdtemp(prefix=PREFIX, dir=_store(session))), Record(str(real)))
    with _locked(draft.home):
        try:
            _copy(real, draft.before, shared)
            _copy(draft.before, draft.after, ())
            _adapt(draft, view)
            (draft.home / "record.json").write_text(json.dumps(asdict(draft.record)))
        except BaseException:
            shutil.rmtree(draft.home, ignore_errors=True)
            raise
        trees = draft.record.trees
        around = [folder for folder, tree in trees.items() if session.cwd.is_relative_to(tree)]
        if around:  # Only the innermost: the user may well be at work in another worktree.
            index_lock.take(Path(max(around, key=lambda folder: len(trees[folder]))), draft.home)
        yield draft


def abandoned(session: Session, folders: Collection[Path]) -> Iterator[Draft]:
    """The drafts of these folders whose sessions were killed."""
    for home in sorted(_store(session).glob(f"{PREFIX}*")):
        with ExitStack() as stack:
            try:
                if not (home / "record.json").exists():
                    # A new one is being made, and must not find itself locked. No command has
                    # run in an old one, whose session was killed while making it.
                    if time.time() - home.stat().st_mtime > HALF_MADE_SECONDS:
                        stack.enter_context(_locked(home))
                        shutil.rmtree(home)
                    continue
                stack.enter_context(_locked(home))
                draft = Draft(home, Record(**json.loads((home / "record.json").read_bytes())))
            except (OSError, ValueError):
                continue
            if draft.real in folders:
                yield draft


def rewrite(path: Path, data: bytes) -> None:
    """Keep the file's time: git looks closer at files that are as new as the index."""
    written = path.stat().st_mtime_ns
    path.unlink()  # It may have another name too.
    path.write_bytes(data)
    os.utime(path, ns=(written, written))


def _store(session: Session) -> Path:
    return (session.board.folders.cache / "git").resolve()


@contextmanager
def _locked(home: Path) -> Iterator[None]:
    descriptor = os.open(home, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _copy(source: Path, target: Path, shared: Collection[Path]) -> None:
    target.mkdir()
    for entry in list(os.scandir(source)) if source not in shared else ():
        with suppress(FileNotFoundError):  # The user's git may be at work.
            if entry.is_dir(follow_symlinks=False):
                _copy(Path(entry.path), target / entry.name, shared)
            elif (entry.is_symlink() or entry.is_file()) and not _is_brief_lock(entry):
                shutil.copy2(entry.path, target / entry.name, follow_symlinks=False)


def _is_brief_lock(entry: os.DirEntry[str]) -> bool:
    """An editor's `git status` takes one all the time, and a copy of it would never be let go."""
    age = time.time() - entry.stat(follow_symlinks=False).st_mtime
    is_new_lock = entry.name.endswith(".lock") and age < BRIEF_LOCK_SECONDS
    return is_new_lock and not index_lock.is_pegboards(Path(entry.path))


def _adapt(draft: Draft, view: View) -> None:
    record = draft.record
    own = [each for each in view.repositories if each.folder.is_relative_to(draft.real)]
    record.trees = {str(each.folder): str(each.tree) for each in own}
    for hidden in view.hidden:
        if hidden.repository in own:
            record.skipped[str(hidden.repository.folder)] = list(map(os.fsdecode, hidden.tracked))
        if hidden.repository in own and hidden.tracked:
            path = draft.after / hidden.repository.folder.relative_to(draft.real) / "index"
            copied = index.parse(read(path), hidden.repository.algorithm)
            rewrite(path, bytes(copied.skipping(hidden.tracked)))
    record.submodules = [str(tree) for tree, of in view.empty_submodules.items() if of in own]
    for source in draft.submodules.values():
        source.mkdir()
