"""The second sandbox, in which an approved git command may write the repository."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pegboard import Launch, SandboxPolicy, Session, StandIn, ToolError
from pegboard_protection._git.repositories import repositories
from pegboard_protection._git.view import View, configure, view_for

# Through these, git could later be made to run a program outside the sandbox.
STEERING_FILES = ("config", "config.worktree", "commondir", "gitdir")
STEERING_FOLDERS = ("hooks", "modules", "worktrees")
# Housekeeping in the background would be killed with the sandbox. And refs that were moved from
# the real folder into a draft's `packed-refs` would be missing until the command ends.
SETTINGS = {"gc.auto": "0", "maintenance.auto": "false", "gc.packRefs": "false"}


@dataclass
class Unlocking:
    """What one approved call may write. It is set up when the call starts its first program."""

    objects: tuple[Path, ...]
    """Only this call's limits have these among the writable folders."""
    switches_and_stages: bool
    cleanup: ExitStack
    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    stand_ins: tuple[StandIn, ...] = ()


@dataclass
class Writing:
    unlocking: Unlocking | None = None
    has_recovered: bool = False


@contextmanager
def unlocked(session: Session, switches_and_stages: bool) -> Iterator[SandboxPolicy]:
    """The limits of one approved call. `prepare` recognises them, and opens the rest of `.git`."""
    policy, writing = session.limits.policy, session.state(Writing)
    objects = tuple(each.common / "objects" for each in repositories(session))
    with ExitStack() as cleanup:
        writing.unlocking = Unlocking(objects, switches_and_stages, cleanup)
        cleanup.callback(setattr, writing, "unlocking", None)
        yield replace(policy, writable=(*policy.writable, *objects))


async def prepare(session: Session, launch: Launch) -> None:
    """Shape any program's sandbox for git, which it or its children may run."""
    writing, mounts = session.state(Writing), "mounts" in await session.limits.features()
    unlocking = writing.unlocking
    if unlocking and not set(unlocking.objects) <= set(launch.policy.writable):
        unlocking = None  # This is another program, such as a language server.
    if mounts and (unlocking or not writing.has_recovered):
        writing.has_recovered = True
        _recover(session)
    view = view_for(session, launch.policy, mounts)
    if not unlocking:
        launch.policy = view.for_reading
        configure(launch, view.settings)
        return
    if not (unlocking.writable or unlocking.stand_ins):
        (_open_drafts if mounts else _open_in_place)(session, unlocking, view)
    policy = view.protected
    read_only = (path for path in policy.read_only if path not in unlocking.writable)
    launch.policy = replace(
        policy,
        writable=(*policy.writable, *unlocking.writable),
        read_only=(*read_only, *unlocking.read_only),
        stand_ins=(*policy.stand_ins, *unlocking.stand_ins),
    )
    configure(launch, SETTINGS)


def _open_drafts(session: Session, unlocking: Unlocking, view: View) -> None:
    from pegboard_protection._git.carrying import finish
    from pegboard_protection._git.draft import new_draft, shared_folders

    _refuse_to_delete_hidden_folders(unlocking, view)
    commons = {each.common for each in view.repositories}
    for real in sorted(each for each in commons if commons.isdisjoint(each.parents)):
        shared = shared_folders(real)
        draft = unlocking.cleanup.enter_context(new_draft(session, real, view, shared))
        unlocking.cleanup.callback(finish, session, draft)
        unlocking.writable += tuple(shared)
        unlocking.stand_ins += tuple(draft.stand_ins)


def _refuse_to_delete_hidden_folders(unlocking: Unlocking, view: View) -> None:
    """Only files that are in the index when a line starts can be marked for git to pass over."""
    for hidden in (each for each in view.hidden if each.has_folder):
        danger = f"Not run: git could take a hidden folder in {hidden.repository.tree} for deleted"
        if hidden.problem:
            raise ToolError(f"{danger}, as {hidden.problem}. Ask the user to run this.")
        if unlocking.switches_and_stages:
            raise ToolError(
                f"{danger}. Change branches, merge or reset in one call, and stage in the next."
            )


def _recover(session: Session) -> None:
    if not any((session.board.folders.cache / "git").glob("draft-*")):
        return
    from pegboard_protection._git.carrying import finish
    from pegboard_protection._git.draft import abandoned

    for draft in abandoned(session, [each.common for each in repositories(session)]):
        session.warn(
            f"Saving what a git command had done in {draft.real} when Pegboard was killed."
        )
        finish(session, draft)


def _open_in_place(session: Session, unlocking: Unlocking, view: View) -> None:
    """Without mounts there can be no draft, so all that steers git is read-only."""
    both = (folder for each in view.repositories for folder in (each.common, each.folder))
    unlocking.writable = tuple(dict.fromkeys(both))
    for folder in unlocking.writable:
        unlocking.cleanup.enter_context(_own_commondir(folder))
        files = (folder / name for name in STEERING_FILES)
        folders = (folder / name for name in STEERING_FOLDERS)
        unlocking.read_only += (*filter(Path.exists, files), *folders)


@contextmanager
def _own_commondir(folder: Path) -> Iterator[None]:
    """A new `commondir` would redirect the config and hooks, and only what exists can be kept."""
    path = folder / "commondir"
    with suppress(OSError), path.open("x") as file:
        file.write(".\n")
    try:
        yield
    finally:
        if folder.parent.name != "worktrees":  # where it belongs
            with suppress(OSError):
                path.unlink()
