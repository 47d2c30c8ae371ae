"""The `git` tool. It takes no options from the model, so each action does only what it says."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pegboard import CallContext, Effects, Result, ToolError, tool
from pegboard_git._disarm import LIST_FILTERS, disarming, find_git

SECONDS = 60
COMMIT_SECONDS = 600  # Its hooks may run the tests.
LOG_ENTRIES = 30

Verb = Literal["status", "diff", "log", "show", "blame", "add", "commit", "branch"]

# A submodule's working tree is left alone, as looking there would use the submodule's config.
_OWN_DIFF = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
_READING: dict[Verb, Sequence[str]] = {
    "status": ("--short", "--branch", "--ignore-submodules=dirty"),
    "diff": _OWN_DIFF,
    "log": (f"--max-count={LOG_ENTRIES}", "--format=%h %as %an%d %s"),
    "show": ("--format=medium", "--no-show-signature", *_OWN_DIFF),
    "blame": ("--no-textconv", "--date=short"),
    "branch": ("--list", "--verbose"),
}


def _writes(action: Verb, ref: str | None) -> bool:
    return action not in _READING or (action == "branch" and bool(ref))


def _words(
    action: Verb, ref: str | None, paths: Sequence[Path], message: str | None, staged: bool
) -> list[str]:
    if ref and (ref.startswith("-") or not ref.isprintable()):
        raise ToolError("ref is a commit, a range or a branch. For options, use a command.")
    if (ref and action in ("status", "add", "commit")) or (paths and action == "branch"):
        raise ToolError(f"{action} takes no {'paths' if action == 'branch' else 'ref'}.")
    if action in ("add", "blame") and not paths:
        raise ToolError(f"{action} needs paths.")
    named = ["--", *map(str, paths)] if paths else []
    if action == "commit":
        if not (message and message.strip()) or "\0" in message:
            raise ToolError("commit needs a message.")
        return ["commit", "--message", message, *named]
    if action == "add":
        return ["add", "--verbose", *named]
    if action == "branch" and ref:
        return ["switch", "--create", ref]
    which = ["--staged"] if staged and action == "diff" else []
    which += [ref] if ref else []
    return [action, *_READING[action], *which, *named]


def _effects(
    action: Verb, ref: str | None, paths: Sequence[Path], message: str | None, staged: bool
) -> Effects:
    command = shlex.join(["git", *_words(action, ref, paths, message, staged)])
    return Effects(command=command, reads=paths)


@tool(effects=_effects)
async def git(
    context: CallContext,
    action: Verb,
    ref: Annotated[str | None, "commit or range; for branch, a new one to switch to"] = None,
    paths: tuple[Path, ...] = (),
    message: str | None = None,
    staged: bool = False,
) -> Result:
    """Read the git repository, or stage and commit. A new file needs add before commit."""
    session = context.session
    program = find_git(session.board.environ, session.limits.policy.can_write)
    variables = {"GIT_LITERAL_PATHSPECS": "1"}
    if not _writes(action, ref):
        filters = bytearray()
        listing = await context.start([program, *LIST_FILTERS], pipes=True)
        if await listing.communicate(filters.extend, SECONDS) not in (0, 1):
            raise ToolError("git could not read its config. This tool needs git 2.36 or newer.")
        variables |= disarming(session.processes.environ, bytes(filters))
    words = _words(action, ref, paths, message, staged)
    seconds = COMMIT_SECONDS if action == "commit" else SECONDS
    return await context.run([program, *words], seconds, env=variables)
