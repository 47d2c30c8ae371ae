"""Finding the change that the user means. git runs only in the sandbox."""

import os
from dataclasses import dataclass

from pegboard import PegboardError, Session, find_program

SECONDS = 60
MAIN_BRANCHES = ("origin/HEAD", "main", "master", "trunk", "origin/main", "origin/master")
ELSEWHERE = "The working folder may differ from it. `git show COMMIT:PATH` gives a file as it was."


@dataclass(frozen=True)
class Change:
    name: str
    text: str
    """What the model is shown of it. Empty if nothing has changed."""
    focus: str


async def find_change(session: Session, argument: str) -> Change:
    """The first word may name a commit, a branch or a range. Other words say what to look for."""
    if "git" not in session.tools:
        raise PegboardError("/review needs the git plugin.")
    if not await _ask_git(session, "rev-parse", "--git-dir"):
        raise PegboardError(f"git finds no repository that it can read in {session.cwd}.")
    first, *rest = argument.split(maxsplit=1) or [""]
    focus = "".join(rest)
    if first.startswith("-"):
        raise PegboardError("/review takes no options: only a commit, a branch or a range.")
    if ".." in first and await _ask_git(session, "rev-parse", first, "--"):
        return await _range(session, f"the range {first}", first, focus)
    if first and (commit := await _commit(session, first)):
        full_name = await _ask_git(session, "rev-parse", "--symbolic-full-name", first)
        if first not in ("HEAD", "@") and full_name.startswith(("refs/heads/", "refs/remotes/")):
            return await _branch(session, first, focus)
        return await _one_commit(session, commit, focus)
    if first and not focus:
        raise PegboardError(f"There is no commit or branch {first}.")
    return await _uncommitted(session, argument.strip())


async def _uncommitted(session: Session, focus: str) -> Change:
    name, status = "the uncommitted work", await _read(session, action="status")
    if all(line.startswith("## ") for line in status.splitlines()):
        return Change(name, "", focus)
    if await _commit(session, "HEAD"):
        diff = await _read(session, action="diff", ref="HEAD")
    else:
        diff = "There is no commit yet, so every file is new."
    new = "Those marked ?? are part of it, but in no diff: read them." if "\n?? " in status else ""
    return Change(name, "\n\n".join(filter(None, [status, new, diff])), focus)


async def _one_commit(session: Session, commit: str, focus: str) -> Change:
    if await _commit(session, f"{commit}^2"):  # Of a merge, `git show` gives only the conflicts.
        return await _range(session, f"the merge {commit}", f"{commit}^..{commit}", focus)
    shown = await _read(session, action="show", ref=commit)
    return Change(f"the commit {commit}", f"{shown}\n\n{ELSEWHERE}", focus)


async def _branch(session: Session, branch: str, focus: str) -> Change:
    """A branch is either the work to review or what the current work is to be merged into."""
    mains = [name for name in MAIN_BRANCHES if await _commit(session, name)]
    tip, head = await _commit(session, branch), await _commit(session, "HEAD")
    is_behind = tip != head and not await _ask_git(session, "rev-list", "-1", f"HEAD..{branch}")
    if is_behind or branch in mains:
        base, work, label = branch, "HEAD", "this branch"
    else:
        base, work, label = mains[0] if mains else "HEAD", branch, branch
    return await _range(session, f"what {label} adds to {base}", f"{base}...{work}", focus)


async def _range(session: Session, name: str, commits: str, focus: str) -> Change:
    diff = await _read(session, action="diff", ref=commits)
    if "diff --git " not in diff:
        return Change(name, "", focus)
    # To `git log`, three dots would also mean the commits that only the base has.
    log = await _read(session, action="log", ref=commits.replace("...", ".."))
    return Change(name, f"{log}\n\n{diff}\n\n{ELSEWHERE}", focus)


async def _read(session: Session, **arguments: str) -> str:
    """What the model will see comes through the git tool, so rules and redactors apply to it."""
    result = await session.call("git", arguments)
    if result.status != "ok":
        raise PegboardError(f"git {arguments['action']} failed. {result.text}")
    return result.text.strip()


async def _commit(session: Session, name: str) -> str:
    return await _ask_git(session, "rev-parse", "--verify", "--short", f"{name}^{{commit}}")


async def _ask_git(session: Session, *words: str) -> str:
    """The answer to a question about names, or nothing if git has none."""
    folders, output = os.get_exec_path(session.board.environ), bytearray()
    if not (git := find_program("git", folders, session.limits.policy.can_write)):
        raise PegboardError("git is not installed outside the workspace.")
    process = await session.processes.start([git, *words], pipes=True)
    status = await process.communicate(output.extend, SECONDS)
    return output.decode(errors="replace").strip() if status == 0 else ""
