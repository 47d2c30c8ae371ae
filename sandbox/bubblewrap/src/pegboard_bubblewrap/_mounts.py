"""The mounts that turn a policy into a view of the files."""

import os
from pathlib import Path

from pegboard import SandboxPolicy
from pegboard_bubblewrap._layers import view
from pegboard_bubblewrap._placeholders import is_placeholder
from pegboard_bubblewrap._tmp import TMP, PrivateTmp

IGNORE_ALL = Path(__file__).with_name("ignore-all")


def mounts(policy: SandboxPolicy, tmp: PrivateTmp | None) -> list[str]:
    zones = _zones(policy)
    root = "--bind" if zones.pop(Path("/"), "read") == "write" else "--ro-bind"
    by_place = {path: _zone_mount(path, access) for path, access in zones.items()}
    for each in policy.stand_ins:
        if tmp and each.place == TMP:
            hidden = [path for path, access in zones.items() if access == "none"]
            by_place[TMP] = tmp.mounts([*zones, *(s.place for s in policy.stand_ins)], hidden)
        elif each.place != each.source and policy.can_read(each.place):
            source = view(each) if each.kind == "layer" else each.source
            option = "--ro-bind" if each.kind == "read" else "--bind"
            by_place[each.place] = [option, str(source), str(each.place)]

    options = [root, "/", "/"]
    # These come first, and end up under the writable roots' mounts. There they still pin their
    # folders, but are no boundary, across which `rename` and so `git mv` would fail.
    options += [
        word for each in _pinned(policy, zones) for word in ("--bind", str(each), str(each))
    ]
    options += ["--dev", "/dev", "--proc", "/proc"]
    last = []
    for path in sorted(by_place, key=lambda path: len(path.parts)):
        options += by_place[path]
        if by_place[path][0] == "--tmpfs":
            last += ["--remount-ro", str(path)]  # once what is visible inside has been mounted
    return options + last


def _zones(policy: SandboxPolicy) -> dict[Path, str]:
    zones: dict[Path, str] = {p: a for p, a in policy.zones.items() if os.path.exists(p)}
    # A writable stand-in would otherwise let commands change their view of what is read-only.
    opened = [each.place for each in policy.stand_ins if each.kind == "layer"]
    for path in policy.read_only:
        if any(map(path.is_relative_to, opened)) and policy.can_read(path) and path.exists():
            zones.setdefault(path, "read")
    return zones | dict.fromkeys(filter(policy.can_write, _sources(policy)), "write")


def _sources(policy: SandboxPolicy) -> list[Path]:
    return [each.source for each in policy.stand_ins if each.kind == "write"]


def _pinned(policy: SandboxPolicy, zones: dict[Path, str]) -> list[Path]:
    """A mount cannot be renamed, but a folder above it can, which would free the protected name.

    Hidden files are found again after a move, so their folders stay free to move.
    """
    fixed = (*policy.read_only, *filter(os.path.isdir, policy.hidden), *_sources(policy))
    above = {folder for path in fixed if path in zones for folder in path.parents}
    return sorted(filter(policy.can_write, above - zones.keys()))


def _zone_mount(path: Path, access: str) -> list[str]:
    if access == "read" and is_placeholder(path) and not os.listdir(path):
        # Unless git ignores it, `git clean` and `git stash -u` try to remove it, and give up.
        return ["--tmpfs", str(path), "--ro-bind", str(IGNORE_ALL), f"{path}/.gitignore"]
    if access == "write" and path.is_symlink():  # Older versions of bwrap would follow it.
        raise OSError(f"{path} is to be writable, and has been replaced by a link.")
    if access != "none":
        return ["--bind" if access == "write" else "--ro-bind", str(path), str(path)]
    if path.is_dir():
        return ["--tmpfs", str(path)]
    # This mount forbids devices, so opening fails. Loaders of .env files pass it over.
    return ["--ro-bind", os.devnull, str(path)]
