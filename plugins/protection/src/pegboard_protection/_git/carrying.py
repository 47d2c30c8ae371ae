"""Carrying a draft's changes back to the real git folder, once nothing can write the draft."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pegboard import Session
from pegboard_protection._git import index, index_lock, vetting
from pegboard_protection._git.config import carry_config
from pegboard_protection._git.draft import Draft, rewrite
from pegboard_protection._git.repositories import Repository, is_real, read
from pegboard_protection._state import State

LOCK_SECONDS = 2
MAX_NAMED = 10
MESSAGE = "COMMIT_EDITMSG"
CROSSED = (
    "Another program committed while this command ran. The two did not share an index, so the "
    "later commit may take back the earlier one's changes. If so, they are now staged: "
    "check `git status`."
)


def finish(session: Session, draft: Draft) -> None:
    carrier, news = _Carrier(session, draft), session.state(State).news
    with carrier.noting_failure(Path()):
        for folder in draft.record.trees:
            index_lock.release(Path(folder), draft.home)
        carrier.carry()
    if carrier.has_failed:
        carrier.problems.insert(0, f"The command's copy of {draft.real} is kept in {draft.after}.")
    if carrier.left_out:
        news.append(
            "[Pegboard undid these changes to the repository, as it keeps only those that cannot "
            f"make git run a program outside the sandbox: {_some(carrier.left_out)}. "
            "If they matter, tell the user.]"
        )
    for problem in carrier.problems[:MAX_NAMED]:
        session.warn(problem)
        news.append(f"[{problem} The user has been told.]")
    draft.close(keep=carrier.has_failed)


class _Carrier:
    """A `name` is a path in the draft, and a `folder` is the name of a git folder."""

    def __init__(self, session: Session, draft: Draft) -> None:
        self._session, self._draft = session, draft
        self.has_failed = False
        self.left_out: list[str] = []
        self.problems: list[str] = []
        self._committed_in: set[Path] = set()
        """Where the user's own git has made a commit meanwhile."""

    def carry(self) -> None:
        draft = self._draft
        folders = vetting.sound_folders(draft.before, draft.after)
        self._committed_in = {
            folder
            for folder in folders
            if not _same(draft.before / folder / MESSAGE, draft.real / folder / MESSAGE)
        }
        before, after = _listing(draft.before), _listing(draft.after)
        deleted = sorted(before - after, reverse=True)
        # An index is checked against its submodules, so it comes after all that is theirs.
        present = sorted(after, key=lambda name: (name.name == "index", -len(name.parts)))
        for name in (*deleted, *present):
            with self.noting_failure(name):
                if not _same(draft.before / name, draft.after / name):
                    self._carry(name, next(each for each in name.parents if each in folders))
        for tree, source in draft.submodules.items():
            self._fill_submodule(tree, source)

    @contextmanager
    def noting_failure(self, name: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, index.Unreadable) as error:
            self.has_failed = True
            self.problems.append(f"{self._label(name)} could not be saved: {error}.")

    def _carry(self, name: Path, folder: Path) -> None:
        draft = self._draft
        before, after, real = draft.before / name, draft.after / name, draft.real / name
        inner = name.relative_to(folder).as_posix()
        if not (is_real(after) and is_real(real)):
            self.left_out.append(self._label(name))
        elif not after.exists():
            self._delete(name, folder, inner)
        elif after.is_dir():
            if vetting.DATA.fullmatch(inner):  # Git needs some even while they are empty.
                real.mkdir(parents=True, exist_ok=True)
        elif not after.is_file():
            self.left_out.append(self._label(name))
        elif inner in ("config", "config.worktree"):
            real.parent.mkdir(parents=True, exist_ok=True)
            tree = draft.tree_of(real.parent)
            self.left_out += carry_config(self._session, before, after, real, tree)
        elif inner == "index":
            self._carry_index(folder)
        elif vetting.UNUSED.fullmatch(inner):
            return
        elif vetting.is_harmless(folder, inner, after, is_new=not real.exists()):
            if inner in vetting.TODO_LISTS:
                self._disarm(name)
            self._replace(name, untouched=_same(before, real))
        else:
            self.left_out.append(self._label(name))

    def _delete(self, name: Path, folder: Path, inner: str) -> None:
        draft, real = self._draft, self._draft.real / name
        worktree_is_gone = folder.parent.name == "worktrees" and not (draft.after / folder).exists()
        if real.is_dir():
            with suppress(OSError):  # What is still in it has been reported.
                real.rmdir()
        elif not (worktree_is_gone or vetting.may_be_deleted(inner)):
            self.left_out.append(f"the removal of {self._label(name)}")
        elif _same(draft.before / name, real):
            real.unlink()

    def _disarm(self, name: Path) -> None:
        todo = read(self._draft.after / name)
        if (safe := vetting.without_new_commands(todo, read(self._draft.before / name))) != todo:
            self.left_out.append(f"the exec steps in {self._label(name)}")
            rewrite(self._draft.after / name, safe)

    def _carry_index(self, folder: Path) -> None:
        draft, name, own = self._draft, folder / "index", self._draft.real / folder
        before, after, real = draft.before / name, draft.after / name, draft.real / name
        common = own.parent.parent if own.parent.name == "worktrees" else own
        repository = Repository(draft.tree_of(own) or own, own, common)
        if repository.has_setting("splitIndex"):
            self._replace(name, untouched=_same(before, real))
            return
        old, new = (index.parse(read(path), repository.algorithm) for path in (before, after))
        as_written = new
        if str(own) in draft.record.skipped:
            new = new.skipping(set(map(os.fsencode, draft.record.skipped[str(own)])), False)
            self._report_stale(repository, old.differences(new))
        added = {
            each: repository.tree / os.fsdecode(each) for each in new.submodules - old.submodules
        }
        foreign = [each for each, tree in added.items() if vetting.is_foreign(tree, draft.real)]
        self.left_out += (f"staging the repository {os.fsdecode(each)}" for each in foreign)
        new = new.taking(foreign, old)
        if not _same(before, real):  # What the user has staged meanwhile stays staged.
            if old.differences(new) and folder in self._committed_in:
                self.problems.append(CROSSED)
            current = index.parse(read(real), repository.algorithm)
            new = new.taking(old.differences(current), current)
        if new is not as_written:
            rewrite(after, bytes(new))
        if not _same(after, real):
            self._replace(name, untouched=True)

    def _report_stale(self, repository: Repository, changed: set[bytes]) -> None:
        paths = (repository.tree / os.fsdecode(name) for name in sorted(changed))
        if stale := [path for path in paths if not self._session.limits.can_read(path)]:
            self.problems.append(
                "git could not update these hidden files, so they differ from what is now checked "
                f"out: {_some(map(self._session.files.label, stale))}."
            )

    def _fill_submodule(self, tree: Path, source: Path) -> None:
        for link in sorted(
            (name for name in _listing(source) if name.name == ".git"), reverse=True
        ):
            if not vetting.submodule_at(tree / link.parent, source / link, self._draft.real):
                self.left_out.append(self._session.files.label(tree / link))
                (source / link).rename(source / link.with_name(f".git-{os.urandom(4).hex()}"))
        for path in list(source.iterdir()):
            if is_real(tree) and not os.path.lexists(tree / path.name):
                tree.mkdir(parents=True, exist_ok=True)
                shutil.move(path, tree / path.name)
            else:
                self.problems.append(f"Another program made {tree / path.name}, which is kept.")

    def _replace(self, name: Path, untouched: bool) -> None:
        """As git does it, through a lock. What the user's own git did meanwhile is never undone."""
        real = self._draft.real / name
        if not untouched:
            if name.name in ("index", "HEAD", "packed-refs"):
                self.problems.append(
                    f"Another program changed {self._label(name)} while the command ran, so the "
                    "command's change to it was dropped. Check `git status`."
                )
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        lock, deadline = real.with_name(f"{real.name}.lock"), time.monotonic() + LOCK_SECONDS
        while lock.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        lock.touch(exist_ok=False)
        try:
            shutil.move(self._draft.after / name, lock)
            lock.replace(real)
        except BaseException:
            lock.unlink(missing_ok=True)
            raise

    def _label(self, name: Path) -> str:
        return self._session.files.label(self._draft.real / name)


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:MAX_NAMED]) + (", …" if len(listed) > MAX_NAMED else "")


def _listing(top: Path) -> set[Path]:
    found = ((Path(at).relative_to(top), folders + files) for at, folders, files in os.walk(top))
    return {folder / name for folder, names in found for name in names}


def _same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    if one.is_file() and other.is_file():
        return one.read_bytes() == other.read_bytes()
    return (one.is_dir() and other.is_dir()) or not (one.exists() or other.exists())
