"""Which files in a git folder are only data, and which could make git run a program."""

import os
import re
from pathlib import Path

from pegboard_protection._git.repositories import Repository, git_folders, read

DATA = re.compile(
    r"[A-Z_]+|index|sharedindex\.\w+|packed-refs|shallow|description|locked|gc\.log|[\w.-]+\.patch"
    r"|(objects|refs|logs|lfs|reftable|rr-cache|info|rebase-merge|rebase-apply|sequencer)(/.+)?"
)
"""Paths in a git folder."""
UNUSED = re.compile(r"hooks/.*\.sample|.*\.lock")

# A rebase or cherry-pick that has stopped goes on by these, perhaps in the user's own terminal.
TODO_LISTS = ("rebase-merge/git-rebase-todo", "sequencer/todo")
EXEC_STEP = re.compile(rb"\s*(exec|x)\s")
# A merge strategy that is not git's own is the name of a program.
OWN_STRATEGY = rb"(ort|recursive|resolve|ours|subtree)\n"
FOREIGN_STRATEGY = {
    "rebase-merge/strategy": re.compile(rb"\A(?!%s\Z)" % OWN_STRATEGY),
    "sequencer/opts": re.compile(rb"(?i)strategy(?!-option| = %s)" % OWN_STRATEGY),
}


def is_harmless(folder: Path, inner: str, path: Path, *, is_new: bool) -> bool:
    """Whether the file at `path` may be put at `inner` in a git folder. Not for configs."""
    if folder.parent.name == "worktrees" and inner in ("gitdir", "commondir"):
        return is_new and (inner == "gitdir" or read(path) == b"../..\n")
    if inner in FOREIGN_STRATEGY:
        return not FOREIGN_STRATEGY[inner].search(read(path))
    return bool(DATA.fullmatch(inner))


def may_be_deleted(inner: str) -> bool:
    # Without its HEAD, a folder's refs and logs could pass for git folders of their own.
    return inner != "HEAD" and bool(DATA.fullmatch(inner) or inner.endswith(".lock"))


def without_new_commands(todo: bytes, earlier: bytes) -> bytes:
    """A todo list in which each new `exec` step is a comment."""
    known = set(earlier.split(b"\n"))
    return b"\n".join(
        b"# " + line if EXEC_STEP.match(line) and line not in known else line
        for line in todo.split(b"\n")
    )


def sound_folders(before: Path, after: Path) -> set[Path]:
    """The git folders in two copies of one, by their paths in it.

    A new one must not lie in or around an old one, where one's data would be the other's config.
    """
    old = {each.relative_to(before) for each in git_folders(before)}

    def is_apart(folder: Path) -> bool:
        owner = next(each for each in folder.parents if each in old)
        is_kept_there = folder.relative_to(owner).parts[0] in ("modules", "worktrees")
        return is_kept_there and not any(folder in each.parents for each in old)

    new = {each.relative_to(after) for each in git_folders(after)} - old
    return old | set(filter(is_apart, new))


def submodule_at(tree: Path, link: Path, top: Path) -> Repository | None:
    """The submodule that a `.git` file would make of `tree`, if `top` holds its git folder.

    Each must name the other, and by no detour, as a link on the way could be changed later.
    """
    named = os.fsdecode(read(link))
    for folder in git_folders(top):
        if named in (f"gitdir: {folder}\n", f"gitdir: {os.path.relpath(folder, tree)}\n"):
            submodule = Repository(tree, folder, folder)
            trees = set(re.findall(r"(?im)^\s*worktree\s*=\s*(.*)", os.fsdecode(submodule.config)))
            return submodule if trees <= {os.path.relpath(tree, folder)} else None
    return None


def is_foreign(tree: Path, top: Path) -> bool:
    """Whether git, on entering this submodule, would find a config that is not one of `top`'s."""
    if not os.path.lexists(tree / ".git"):
        return False
    submodule = submodule_at(tree, tree / ".git", top)
    return not submodule or any(is_foreign(inner, top) for inner in submodule.submodules())
