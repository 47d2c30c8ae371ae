"""A working tree of its own for a sub-agent.

It belongs to a clone that borrows the repository's objects, so the user's `.git` is never written
and git can run in the sandbox throughout.
"""

import asyncio
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from pegboard import Session, ToolError

GIT_SECONDS = 300
MAX_NAMED = 10
AUTHOR = ("-c", "user.name=Pegboard", "-c", "user.email=pegboard@localhost")
DIFF = ("diff-index", "--cached", "--patch", "--binary")
CACHES = ("__pycache__", "node_modules")
CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


@dataclass
class Worktree:
    cwd: Path
    outcome: str = ""
    """Once it is closed: what was changed in it, and how to apply that."""


@dataclass
class _Saved:
    """A patch of the change, and another of the new files that git ignores."""

    change: Path | None
    ignored: Path | None = None
    ignored_names: str = ""


@asynccontextmanager
async def open_worktree(session: Session) -> AsyncIterator[Worktree]:
    """It starts as the workspace is now, with what is uncommitted, less what is ignored."""
    source = session.cwd
    root = next((each for each in (source, *source.parents) if (each / ".git").exists()), None)
    if root is None:
        raise ToolError("A worktree needs a git repository. Leave out worktree.")
    top = session.limits.policy.temp / f"task-{os.urandom(4).hex()}"
    tree = Worktree(top / source.relative_to(root))
    try:
        base = await _copy(session, root, top)
        tree.cwd.mkdir(parents=True, exist_ok=True)
        try:
            yield tree
        except BaseException:
            saved = await _save(session, top, base)
            for patch in filter(None, (saved.change, saved.ignored)):
                session.warn(f"The sub-agent's unfinished change is in {patch}")
            raise
        tree.outcome = _outcome(session, root, await _save(session, top, base))
    finally:
        await asyncio.to_thread(shutil.rmtree, top, ignore_errors=True)


async def _copy(session: Session, root: Path, top: Path) -> str:
    """Returns the commit that the copy starts from."""
    await _git(session, root, "clone", "--quiet", "--shared", "--no-checkout", ".", str(top))
    has_head = bool(await _git(session, top, "rev-list", "--all", "--max-count=1"))
    await _git(session, top, "read-tree", "HEAD" if has_head else "--empty")
    places = [f"--git-dir={top / '.git'}", f"--work-tree={root}"]
    if (excluded := root / ".git/info/exclude").is_file():
        places += ["-c", f"core.excludesFile={excluded}"]
    # A file that the sandbox hides cannot be read, which git reports with status 1.
    await _git(session, root, *places, "add", "--all", "--ignore-errors", fine=(0, 1))
    names = await _list(session, top)
    if hidden := [name for name in names if not session.limits.can_read(root / name)]:
        await _git(session, top, "update-index", "--force-remove", "--", *hidden)
    await _git(session, top, "checkout-index", "--all")
    contents = (await _git(session, top, "write-tree")).decode().strip()
    parent = ("-p", "HEAD") if has_head else ()
    commit = ("commit-tree", "--no-gpg-sign", *parent, "-m", "Uncommitted work", contents)
    base = (await _git(session, top, *AUTHOR, *commit)).decode().strip()
    await _git(session, top, "update-ref", "HEAD", base)
    return base


async def _save(session: Session, top: Path, base: str) -> _Saved:
    # git skips a nested repository's files unless the index has a path there, even a false one.
    for name in await _list(session, top, "--others", "--exclude-standard"):
        if name.endswith("/"):
            entry = f"100644,{base},{name}{top.name}"
            await _git(session, top, "update-index", "--add", "--cacheinfo", entry)
    await _git(session, top, "add", "--all", "--ignore-errors", fine=(0, 1))
    saved = _Saved(await _write_patch(session, top, base, top.name))
    others = await _list(session, top, "--others", "--directory", "--no-empty-directory")
    if names := [name for name in others if not _is_cache(top / name)]:
        base = (await _git(session, top, "write-tree")).decode().strip()
        add = ("--literal-pathspecs", "add", "--force", "--ignore-errors", "--")
        await _git(session, top, *add, *names, fine=(0, 1))
        saved.ignored = await _write_patch(session, top, base, f"{top.name}-ignored")
        saved.ignored_names = ", ".join(names[:MAX_NAMED]) + ", …" * (len(names) > MAX_NAMED)
    return saved


def _is_cache(path: Path) -> bool:
    return path.name in CACHES or any(os.path.exists(path / mark) for mark in CACHE_MARKS)


async def _write_patch(session: Session, top: Path, base: str, name: str) -> Path | None:
    # Commands can read this folder, and it outlives the session.
    path = session.board.folders.cache / "output" / f"{name}.patch"
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    with path.open("wb") as file:
        await _git(session, top, *DIFF, base, write=file.write)
    if path.stat().st_size:
        return path
    path.unlink()
    return None


def _outcome(session: Session, root: Path, saved: _Saved) -> str:
    # From a folder below the root, git would silently skip the files outside it.
    git = ["git"] if root == session.cwd else ["git", "-C", str(root)]
    parts = []
    if saved.ignored:
        apply = shlex.join([*git, "apply", str(saved.ignored)])
        parts.append(f"It made files that git ignores ({saved.ignored_names}). For them: {apply}")
    if saved.change:
        apply = shlex.join([*git, "apply", str(saved.change)])
        parts.append(f"Its change is not applied. To apply it, run: {apply}")
        with saved.change.open(encoding="utf-8", errors="replace", newline="") as file:
            start = file.read(session.output_limit // 2)
            parts.append(f"{start}\n[The rest is in that file.]" if file.read(1) else start)
    return "\n\n".join(parts) or "It changed nothing."


async def _list(session: Session, top: Path, *options: str) -> list[str]:
    listed = await _git(session, top, "ls-files", "-z", *options)
    return [os.fsdecode(name) for name in listed.split(b"\0") if name]


async def _git(
    session: Session,
    cwd: Path,
    *words: str,
    fine: tuple[int, ...] = (0,),
    write: Callable[[bytes], object] | None = None,
) -> bytes:
    """Returns what git prints, unless that goes to `write`."""
    process = await session.processes.start(["git", *words], cwd=cwd, pipes=True)
    output = bytearray()
    assert process.stderr is not None
    errors = asyncio.create_task(process.stderr.read())
    try:
        async with asyncio.timeout(GIT_SECONDS):
            while data := await process.stdout.read(1 << 16):
                (write or output.extend)(data)
            status, said = await process.wait(), await errors
    except TimeoutError:
        raise ToolError(f"git took over {GIT_SECONDS} s in the worktree.") from None
    finally:
        process.stop()
        errors.cancel()
    if status not in fine:
        raise ToolError(f"git failed in the worktree: {said.decode(errors='replace')[-500:]}")
    return bytes(output)
