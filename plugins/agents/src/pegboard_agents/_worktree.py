"""A working tree of its own for a sub-agent.

It belongs to a clone that borrows the repository's objects, so the user's `.git` is never written
and git can run in the sandbox throughout.
"""

import asyncio
import json
import os
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pegboard import Session, ToolError
from pegboard_agents._prompts import prompt

GIT_SECONDS = 300
MAX_NAMED = 10
MAX_MISSING = 10
CLUTTER = re.compile(r"(__pycache__/|_cache/|\.pyc|\.DS_Store|^\.pegboard/)$")
AUTHOR = ("-c", "user.name=Pegboard", "-c", "user.email=pegboard@localhost")
DIFF = ("diff-index", "--cached", "--patch", "--binary")
NESTED_REPOSITORY = "160000"  # git's mode for a submodule
CACHES = ("__pycache__", "node_modules")
CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


@dataclass
class Worktree:
    cwd: Path
    briefing: str = ""
    """For the sub-agent: how this differs from the workspace."""
    outcome: str = ""
    """Once it is closed: what was changed in it, and how to apply that."""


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
        tree.briefing = await _briefing(session, root, top)
    except BaseException:
        await asyncio.to_thread(shutil.rmtree, top, ignore_errors=True)
        raise
    with session.keep_if_killed(top):
        try:
            yield tree
        except BaseException:
            if patch := (await _close(session, top, base))[0]:
                session.warn(f"The sub-agent's unfinished change is in {patch}")
            raise
        patch, kept = await _close(session, top, base)
    parts = [kept, _offer(session, root, patch) if patch else ""]
    tree.outcome = "\n\n".join(filter(None, parts)) or "It changed nothing."


async def _copy(session: Session, root: Path, top: Path) -> str:
    """Returns the commit that the copy starts from."""
    await _git(session, root, "clone", "--quiet", "--shared", "--no-checkout", ".", str(top))
    has_head = bool(await _git(session, top, "rev-list", "--all", "--max-count=1"))
    await _git(session, top, "read-tree", "HEAD" if has_head else "--empty")
    # A file that the sandbox hides cannot be read, which git reports with status 1.
    await _git(
        session, root, *_on_workspace(root, top), "add", "--all", "--ignore-errors", fine=(0, 1)
    )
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


def _on_workspace(root: Path, top: Path) -> list[str]:
    """The options with which the clone's git looks at the user's files."""
    options = [f"--git-dir={top / '.git'}", f"--work-tree={root}"]
    if (excluded := root / ".git/info/exclude").is_file():
        options += ["-c", f"core.excludesFile={excluded}"]
    return options


async def _briefing(session: Session, root: Path, top: Path) -> str:
    others = ("ls-files", "-z", "--others", "--directory", "--no-empty-directory")
    listed = await _git(session, root, *_on_workspace(root, top), *others)
    names = [os.fsdecode(name) for name in listed.split(b"\0") if name]
    names += [f"{name}/" for name in await _nested(session, top)]
    # What is nearest the top matters most: .venv, node_modules, .env.
    missing = sorted(
        (name for name in names if not CLUTTER.search(name)),
        key=lambda name: (name.rstrip("/").count("/"), name),
    )
    shown = [json.dumps(name[:100]).replace("<", "\\u003c") for name in missing[:MAX_MISSING]]
    more = f" and {len(missing) - MAX_MISSING} more" if len(missing) > MAX_MISSING else ""
    return prompt("worktree", root=root, missing=", ".join(shown) + more or "nothing")


async def _nested(session: Session, top: Path) -> list[str]:
    staged = (line.partition("\t") for line in await _list(session, top, "--stage"))
    return [name for facts, _, name in staged if facts.startswith(NESTED_REPOSITORY)]


async def _close(session: Session, top: Path, base: str) -> tuple[Path | None, str]:
    """Save the change as a patch. Unless it surely holds everything, keep the tree and say so."""
    # Commands can read this folder, and it outlives the session.
    saved = session.board.folders.cache / "output" / top.name
    saved.parent.mkdir(0o700, parents=True, exist_ok=True)
    patch, lacking, kept = None, ["what git could not save"], ""
    try:
        with suppress(ToolError):
            patch = await _write_patch(session, top, base, saved.with_suffix(".patch"))
            lacking = await _not_in_patch(session, top, base)
    finally:
        if lacking:
            await asyncio.to_thread(shutil.move, top, saved)
            names = ", ".join(lacking[:MAX_NAMED]) + (", …" if len(lacking) > MAX_NAMED else "")
            kept = f"No patch holds {names}, so the sub-agent's whole tree is kept in {saved}"
            session.warn(kept)
        else:
            await asyncio.to_thread(shutil.rmtree, top, ignore_errors=True)
    return patch, kept


async def _write_patch(session: Session, top: Path, base: str, path: Path) -> Path | None:
    await _git(session, top, "add", "--all", "--ignore-errors", fine=(0, 1))
    path.touch(0o600)
    with path.open("wb") as file:
        await _git(session, top, *DIFF, base, write=file.write)
    if path.stat().st_size:
        return path
    path.unlink()
    return None


async def _not_in_patch(session: Session, top: Path, base: str) -> list[str]:
    """Ignored files, other repositories and commits that were set aside. Caches do not count."""
    others = await _list(session, top, "--others", "--directory", "--no-empty-directory")
    nested = await _nested(session, top)
    lacking = [name for name in others if not _is_cache(top / name)]
    lacking += [f"{name}/" for name in nested if any((top / name).glob("*"))]
    aside = ("rev-list", "--max-count=1", "--all", "--not", "HEAD", base, "--remotes", "--tags")
    return (
        [*lacking, "its stash or other branches"] if await _git(session, top, *aside) else lacking
    )


def _is_cache(path: Path) -> bool:
    return path.name in CACHES or any(os.path.exists(path / mark) for mark in CACHE_MARKS)


def _offer(session: Session, root: Path, patch: Path) -> str:
    # From a folder below the root, git would silently skip the files outside it.
    git = ["git"] if root == session.cwd else ["git", "-C", str(root)]
    with patch.open(encoding="utf-8", errors="replace", newline="") as file:
        diff = file.read(session.output_limit // 2)
        diff += "\n[The rest is in that file.]" if file.read(1) else ""
    apply = shlex.join([*git, "apply", str(patch)])
    return f"Its change is not applied. To apply it, run: {apply}\n\n{diff}"


async def _last_words(stream: asyncio.StreamReader) -> bytes:
    said = b""
    while data := await stream.read(1 << 16):
        said = (said + data)[-2000:]
    return said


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
    errors = asyncio.create_task(_last_words(process.stderr))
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
