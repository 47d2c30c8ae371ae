"""Saving a setting: checked first, written whole, and without loss of trust."""

import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

from pegboard._plugins.config import FORMAT, Folders, Layer, lookup, read_layer
from pegboard._plugins.toml_editing import with_value
from pegboard._plugins.trust import CONFIG, Trust
from pegboard._types.errors import ConfigError
from pegboard._types.supplies import ProjectFile
from pegboard._workspace.disk import replace_file

Check = Callable[[Sequence[Layer], Sequence[Layer]], None]
"""Given files and flags, it raises `ConfigError` if a run with them would."""


def save_setting(
    folders: Folders,
    project: Path | None,
    key: Sequence[str],
    value: object,
    check: Check,
    declared: Sequence[ProjectFile],
) -> Path:
    """In the config of the `project`, or else in the user's."""
    from filelock import FileLock

    users = folders.config / "config.toml"
    path = project / CONFIG.path if project else users
    if project and not path.resolve().is_relative_to(project):
        raise ConfigError(f"{path} is a link that leads out of the project.")
    folders.data.mkdir(parents=True, exist_ok=True)
    with FileLock(folders.data / "config.lock", timeout=30):
        before = project and Trust(project, folders, declared)
        read_layer(path)  # A file that is broken already is reported, never rewritten.
        old = path.read_bytes() if path.exists() else b""
        new = with_value(old, key, value)
        _check(check, [read_layer(users)] if project else [], path, new, key)
        replace_file(path.resolve(), new, 0o666 if project else 0o600)
        if before:
            _keep_trust(before, Trust(before.project, folders, declared), old, new)
    return path


def _keep_trust(before: Trust, after: Trust, old: bytes, new: bytes) -> None:
    """The user's own change needs no review, but it must not carry another's in with it."""
    was_trusted = (before.granted and not before.pending) or not before.needed
    was_read = before.files.get(CONFIG.path, b"") == old
    if not (was_read and after.files == {**before.files, CONFIG.path: new}):
        return
    if was_trusted:
        after.grant()
    elif CONFIG.path in before.in_force:
        after.grant_config()


def _check(check: Check, below: list[Layer], path: Path, data: bytes, key: Sequence[str]) -> None:
    """Only the file and those below it count: no flag or later file may hide a mistake."""
    values = tomllib.loads(data.decode("utf-8-sig"))
    if values.pop("format", FORMAT) != FORMAT:
        raise ConfigError("format is the version of the file, and cannot be changed.")
    # A profile is checked only while it is in use.
    in_profile = key[0] == "profiles" and key[1:] and isinstance(lookup(values, key[:2]), dict)
    flags = [Layer("", {"profile": key[1]})] if in_profile else []
    check([*below, Layer(f"{path} is left as it was", values)], flags)
