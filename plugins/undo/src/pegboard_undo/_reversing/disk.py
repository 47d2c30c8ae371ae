"""Making a plan's changes on the disk: all of them or, after a failure, none.

What is to be moved or removed is first set aside under another name, which also lets two things
swap places. It is deleted only once everything else has worked. A large undo takes seconds, in
which the user or a job may save a file, so each is checked again just before it is lost.
"""

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pegboard import replace_file
from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._reversing.net import Difference
from pegboard_undo._reversing.plan import CHANGED
from pegboard_undo._store.store import Store

OWNER = 0o700


OnFailure = Callable[..., object]
"""Takes a function and its arguments, to be called if a later step fails."""


@contextmanager
def changed(actions: Sequence[Difference], store: Store) -> Iterator[None]:
    """The changes are in place inside this, and are taken back if it fails. Raises `OSError`."""
    with ExitStack() as way_back:

        def on_failure(step: Callable[..., object], *arguments: object) -> None:
            way_back.callback(_quietly, step, *arguments)

        _change_in_place(actions, store, on_failure)
        aside = _set_aside(actions, on_failure)
        _check_what_is_to_be_deleted(actions, aside)
        _put_in_place(actions, aside, store, on_failure)
        yield
        way_back.pop_all()
    for path in aside.values():
        _quietly(_remove, path, True)
    for each in sorted(actions, key=lambda each: each.target, reverse=True):
        if states.kind(each.new) == "folder" and states.mode(each.new) & OWNER != OWNER:
            _quietly(states.set_mode, each.target, states.mode(each.new))


def _change_in_place(actions: Sequence[Difference], store: Store, on_failure: OnFailure) -> None:
    for each in actions:
        if each.is_folder and each.old:  # For now it is open to its owner, whatever it is to be.
            on_failure(states.set_mode, each.source, states.mode(each.old))
            states.set_mode(each.source, states.mode(each.new or each.old) | OWNER)
        elif each.old and each.new and each.old != each.new:
            if states.content(each.old) != states.content(each.new):
                _require_unchanged(each.source, each.old, each.source)
            on_failure(_change, each.source, each.new, each.old, store)
            _change(each.source, each.old, each.new, store)


def _set_aside(actions: Sequence[Difference], on_failure: OnFailure) -> dict[str, str]:
    """Returns where each now is. What is removed with its folder simply stays in that."""
    leaving = {each.source: each for each in actions if each.old and (each.moved or not each.new)}
    aside: dict[str, str] = {}
    for source in sorted(leaving, reverse=True):
        folder = leaving.get(os.path.dirname(source))
        if leaving[source].moved or not folder or folder.moved:
            *_, outermost = (path for path in (source, *paths.above(source)) if path in leaving)
            name = f"{os.path.basename(source)[:50]}.undoing-{os.getpid()}-{len(aside)}"
            aside[source] = os.path.join(os.path.dirname(outermost), name)
            _rename(source, aside[source])
            on_failure(_rename, aside[source], source)
    return aside


def _check_what_is_to_be_deleted(actions: Sequence[Difference], aside: dict[str, str]) -> None:
    planned = {each.source: each.old for each in actions if each.old and not each.new}
    for source in aside.keys() & planned.keys():
        for path in (aside[source], *paths.below(aside[source])):
            name = source + path.removeprefix(aside[source])
            _require_unchanged(path, planned.get(name, states.NOTHING), name)


def _require_unchanged(path: str, state: str, name: str) -> None:
    """The mode does not count, as this undo may have changed it."""
    now = states.look(path, None if states.is_unread(state) else states.only_digest)
    if (states.kind(now), states.content(now)) != (states.kind(state), states.content(state)):
        raise OSError(errno.EBUSY, CHANGED, name)


def _put_in_place(
    actions: Sequence[Difference], aside: dict[str, str], store: Store, on_failure: OnFailure
) -> None:
    for each in sorted((a for a in actions if a.moved or not a.old), key=lambda a: a.target):
        for folder in reversed([p for p in paths.above(each.target) if not os.path.lexists(p)]):
            _make(folder, "folder 755", store)
            on_failure(_remove, folder)
        if each.moved:
            _rename(aside[each.source], each.target)
            on_failure(_rename, each.target, aside.pop(each.source))
        else:
            _make(each.target, each.new, store)
            on_failure(_remove, each.target)


def _quietly(step: Callable[..., object], *arguments: object) -> None:
    with suppress(OSError):
        step(*arguments)


def _change(path: str, old: str, new: str, store: Store) -> None:
    if states.content(old) == states.content(new):
        if states.kind(new) == "file":
            states.set_mode(path, states.mode(new))
    else:
        data, status = _copy(new, store), states.status_of(path)
        # Writing through a hard link would reach its other names, wherever they are.
        if status and (states.kind(new) == "link" or status.st_nlink > 1):
            _remove(path)
        _write(path, new, data)


def _make(path: str, state: str, store: Store) -> None:
    _require_free(path)
    if states.kind(state) != "folder":
        _write(path, state, _copy(state, store))
        return
    with states.pinned(path) as (folder, name):
        os.mkdir(name, OWNER, dir_fd=folder)
    states.set_mode(path, states.mode(state) | OWNER)


def _write(path: str, state: str, data: bytes) -> None:
    if states.kind(state) == "link":
        with states.pinned(path) as (folder, name):
            os.symlink(os.fsdecode(data), name, dir_fd=folder)
    else:
        replace_file(Path(path), data, 0o600)
        states.set_mode(path, states.mode(state))


def _copy(state: str, store: Store) -> bytes:
    if (data := store.read(state)) is None:
        raise OSError(errno.EIO, "a copy is lost")
    return data


def _rename(source: str, target: str) -> None:
    _require_free(target)
    with states.pinned(source) as (old_folder, old), states.pinned(target) as (new_folder, new):
        try:
            os.rename(old, new, src_dir_fd=old_folder, dst_dir_fd=new_folder)
        except OSError as error:
            raise OSError(error.errno, error.strerror, source) from None


def _require_free(path: str) -> None:
    if os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, "something else is in its place", path)


def _remove(path: str, with_its_content: bool = False) -> None:
    is_folder = states.kind(states.look(path)) == "folder"
    with states.pinned(path) as (folder, name):
        if not is_folder:
            os.unlink(name, dir_fd=folder)
        elif with_its_content:
            shutil.rmtree(name, dir_fd=folder)
        else:
            os.rmdir(name, dir_fd=folder)
