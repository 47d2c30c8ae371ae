"""Taking over a command's changes to git's config, but only those that cannot run a program."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from pegboard import SandboxPolicy, Session, find_program
from pegboard_protection._git.repositories import is_real

SECONDS = 10
Config = dict[str, list[str]]

ANY_VALUE = re.compile(
    r"branch\..+\.(merge|rebase|description|[\w-]*merge-base)|user\.(name|email)"
    r"|remote\..+\.(fetch|tagopt|prune|promisor|partialclonefilter)"
    r"|submodule\.(.+\.)?active|submodule\..+\.(branch|shallow|ignore)"
    r"|lfs\.(repositoryformatversion|(.+\.)?(access|locksverify))"
    r"|core\.(repositoryformatversion|filemode|logallrefupdates|ignorecase|symlinks|autocrlf|eol"
    r"|precomposeunicode|quotepath|sparsecheckout(cone)?)|index\.sparse"
    r"|extensions\.(worktreeconfig|objectformat|refstorage)|init\.defaultbranch|fetch\.prune"
    r"|pull\.(rebase|ff)|push\.(default|autosetupremote)|merge\.(ff|conflictstyle)"
    r"|rebase\.(autostash|autosquash|updaterefs)|rerere\.(enabled|autoupdate)|(advice|color)\..+"
)
SOME_VALUES = {
    r"core\.bare": "false",
    r"submodule\..+\.update": "checkout|rebase|merge|none",
    r"filter\.lfs\.(clean|smudge)": "git-lfs (clean|smudge)( --skip)? -- %f",
    r"filter\.lfs\.process": "git-lfs filter-process( --skip)?",
    r"filter\.lfs\.required": "true",
}
ADDRESSES = re.compile(r"remote\..+\.(push)?url|submodule\..+\.url")
REMOTE_NAMES = re.compile(r"branch\..+\.(push)?remote|remote\.pushdefault")
# Any other scheme names a helper program, and a host that starts with a dash is an option of ssh.
ON_A_SERVER = re.compile(r"(https?|ssh|git)://\w[^\s]*|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//)[^\s]+")


def carry_config(
    session: Session, before: Path, after: Path, real: Path, tree: Path | None
) -> Iterator[str]:
    """Make the harmless changes between two copies in the real file. Yields the other keys.

    `tree` is the working tree that the config is in use for, if any.
    """
    old, new = _read(session, before), _read(session, after)
    kept = dict(old)
    # Remotes first, so that a branch is tied only to one that was taken over.
    for key in sorted({**old, **new}, key=lambda key: bool(REMOTE_NAMES.fullmatch(key))):
        values = new.get(key, [])
        if values == old.get(key):
            continue
        if not _is_harmless(session.limits.policy, real.parent, tree, kept, key, values):
            yield key
            continue
        for number, value in enumerate(values):
            _git(session, real, "--add" if number else "--replace-all", "--", key, value)
        if not values:
            _git(session, real, "--unset-all", "--", key)
        kept[key] = values


def _is_harmless(
    policy: SandboxPolicy,
    folder: Path,
    tree: Path | None,
    config: Config,
    key: str,
    values: list[str],
) -> bool:
    if ADDRESSES.fullmatch(key):
        return all(_is_out_of_reach(policy, tree, value) for value in values)
    if REMOTE_NAMES.fullmatch(key):
        # Git takes a name that is no remote's for an address.
        unknown = (name for name in values if name != "." and not config.get(f"remote.{name}.url"))
        return all(_is_out_of_reach(policy, tree, name) for name in unknown)
    if key == "core.worktree":
        # A new submodule's is checked when it comes into use.
        return not tree or set(values) <= {os.path.relpath(tree, folder)}
    for pattern, allowed in SOME_VALUES.items():
        if re.fullmatch(pattern, key):
            return all(re.fullmatch(allowed, value) for value in values)
    return bool(ANY_VALUE.fullmatch(key))


def _is_out_of_reach(policy: SandboxPolicy, tree: Path | None, address: str) -> bool:
    """A push to a repository on this computer runs its hooks, so the agent must not write it."""
    if ON_A_SERVER.fullmatch(address):
        return True
    text = address.removeprefix("file://")
    if tree and re.fullmatch(r"(\.\./)+(?!.*\.\.).*", text):
        text = os.path.normpath(tree / text)
    path = Path(text)
    tried = (path, path / ".git", Path(f"{path}.git"))
    return (
        "%" not in text
        and is_real(path)
        and path.is_dir()
        and not any(map(policy.can_write, tried))
    )


def _read(session: Session, path: Path) -> Config:
    config: Config = {}
    listed = _git(session, path, "--null", "--list") if path.is_file() else ""
    for item in listed.split("\0")[:-1]:
        key, has_value, value = item.partition("\n")
        config.setdefault(key, []).append(value if has_value else "true")
    return config


def _git(session: Session, path: Path, *words: str) -> str:
    """Git only as an editor of one file: it is in no repository, and follows no include."""
    folders = os.get_exec_path(session.board.environ)
    if not (program := find_program("git", folders, session.limits.policy.can_write)):
        raise OSError("git is not installed outside the workspace")
    try:
        done = subprocess.run(
            [program, "config", "--no-includes", "--file", path, *words],
            cwd=path.anchor,
            env={"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise OSError("git config took too long") from error
    if done.returncode not in (0, 5):  # 5: the key was gone already
        raise OSError(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout)
