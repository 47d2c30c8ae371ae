"""Trying a package's plugins, and switching them on for some projects only.

Each step is a new `pegboard`, as this process began before the environment changed.
"""

import json
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from pegboard import Json
from pegboard_installer._fetching import Bench
from pegboard_installer._records import Added


def loaded_plugins(bench: Bench, added: Added) -> list[Json]:
    """The package's rows of `pegboard plugins --json`, as if nothing had disabled them."""
    on = [f"--config=plugins.{name}.enabled=true" for name in added.plugins if "." not in name]
    rows = json.loads(_pegboard(bench, bench.scratch, "plugins", "--json", *on))
    return [row for row in rows if canonicalize_name(row["package"]) == added.name]


def switch(bench: Bench, old: Added | None, new: Added | None) -> list[str]:
    """Such a plugin is off in the user's config, and on in that of each of its projects.

    Returns what the user should read of that.
    """
    said = ""
    before, after = _switches(old), _switches(new)
    for project, plugin in sorted(after - before):
        verb = ["enable", "--project"] if project else ["disable"]
        if not project or Path(project).is_dir():
            said += _pegboard(bench, project or bench.scratch, "plugins", *verb, plugin)
    for project, plugin in sorted(before - after, reverse=True):
        file = Path(project, ".pegboard") if project else bench.board.folders.config
        with suppress(FileNotFoundError, KeyError):
            text = (file / "config.toml").read_text(encoding="utf-8-sig")
            others = tomllib.loads(text)["plugins"][plugin].keys() - {"enabled"}
            key = f'plugins."{plugin}"' + (".enabled" if others else "")
            where = ["--project"] if project else []
            _pegboard(bench, project or bench.scratch, "config", "unset", *where, key)
    return said.splitlines()


def _switches(added: Added | None) -> set[tuple[str, str]]:
    """Each is a project, or nothing for the user's file, and a plugin."""
    if not (added and added.projects):
        return set()
    return {(project, plugin) for project in ("", *added.projects) for plugin in added.plugins}


def _pegboard(bench: Bench, folder: str | Path, *arguments: str) -> str:
    return bench.run(sys.executable, "-P", "-m", "pegboard", *arguments, f"--cd={folder}")
