"""Claude Code's `plugin.json` and `marketplace.json`."""

import os
import re
from pathlib import Path

from pegboard import ConfigError, Json, suggest
from pegboard_installer._fetching import Bench, Fetched
from pegboard_installer._sources import GITHUB, Git, github
from pegboard_text import read_json

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
MAX_BYTES = 16 << 20
PARTS = ("skills", "commands", "agents", "hooks", "mcpServers", "lspServers", "outputStyles")
ONLY_FOR_MARKETPLACES = ("source", "strict", "category", "tags")


def read_file(fetched: Fetched, name: str) -> Json | None:
    """None if there is no such file."""
    if not os.path.lexists(fetched.folder / name):
        return None
    path = Path(os.path.realpath(fetched.folder / name))
    try:
        if not path.is_relative_to(fetched.whole):
            raise ValueError("it is a link that leads out of the source")
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is not a file of at most {MAX_BYTES >> 20} MiB")
        return read_json(path.read_bytes()).values
    except (OSError, ValueError) as error:
        raise ConfigError(f"{name}: {error}.") from error


def find_entry(marketplace: Json, name: str, place: str) -> Json:
    """Without a name, the only entry that there is."""
    listed = marketplace.get("plugins")
    if not isinstance(listed, list) or not listed:
        raise ConfigError(f'{MARKETPLACE} has no list of "plugins".')
    entries = {_text(each, "name"): each for each in reversed(listed) if isinstance(each, dict)}
    if not name and len(entries) == 1:
        (name,) = entries
    if name and name in entries:
        return entries[name]
    if not name:
        raise ConfigError(
            f"That is a marketplace. Add one of its entries, as ENTRY@{place}\n"
            f"They are: {' '.join(', '.join(sorted(entries)).split())}"
        )
    renames = marketplace.get("renames")
    if isinstance(renames, dict) and renames.get(name):
        raise ConfigError(f"The marketplace has renamed {name}. Add it as {renames[name]!r}.")
    raise ConfigError(f"The marketplace has no entry {name}.{suggest(name, entries)}")


def fetch_entry(
    bench: Bench, home: Fetched, marketplace: Json, entry: Json, is_local: bool
) -> tuple[Fetched, str]:
    """The entry's files and, if they are not the marketplace's own, where they came from."""
    source = entry.get("source")
    if isinstance(source, str):
        metadata = marketplace.get("metadata")
        base = _text(metadata, "pluginRoot") if isinstance(metadata, dict) else ""
        # Marketplaces that set a `pluginRoot` write `./` paths both with it and without.
        is_whole = source.startswith(".") and os.path.isdir(home.folder / source)
        return home.inner(source if is_whole else os.path.join(base, source)), ""
    if not isinstance(source, dict):
        raise ConfigError(f'The entry {entry["name"]} has no "source".')
    kind = _text(source, "source")
    if kind == "npm":
        package, version, registry = (_text(source, k) for k in ("package", "version", "registry"))
        return bench.npm(package, version, registry), f"npm: {package} {registry}".strip()
    if kind not in ("github", "url", "git-subdir"):
        raise ConfigError(
            f"The entry {entry['name']} has a source of the kind {kind!r}. Pegboard fetches "
            "a path, github, url, git-subdir and npm. Fetch it yourself, and add its folder."
        )
    url = _text(source, "repo" if kind == "github" else "url")
    url = github(url) if kind == "github" or re.fullmatch(GITHUB, url) else url
    if (sha := _text(source, "sha")) and not re.fullmatch("[0-9a-fA-F]{40}", sha):
        raise ConfigError(f'The "sha" of {entry["name"]} is not a whole commit: {sha!r}.')
    git = Git(url, sha or _text(source, "ref"), _text(source, "path"))
    if git.is_local and not is_local:
        raise ConfigError(f"A marketplace elsewhere may not name a folder of yours: {url}")
    return bench.clone(git), f"{url} {git.folder}".strip()


def combined(own: Json, entry: Json) -> Json:
    """A pack's manifest, with what its entry in a marketplace says."""
    if not isinstance(strict := entry.get("strict", True), bool):
        raise ConfigError(f'"strict" is true or false, and {entry["name"]} has {strict!r}.')
    if not strict and any(map(entry.get, PARTS)) and any(map(own.get, PARTS)):
        raise ConfigError(
            f'The entry {entry["name"]} has "strict": false, so it alone names the parts, '
            f"but its {MANIFEST} names some too."
        )
    manifest = {key: value for key, value in entry.items() if key not in ONLY_FOR_MARKETPLACES}
    manifest |= own
    for part in PARTS:
        if entry.get(part):
            ours = _as_list(own.get(part))
            manifest[part] = ours + [each for each in _as_list(entry[part]) if each not in ours]
    return manifest


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def _text(table: Json, key: str) -> str:
    if not isinstance(value := table.get(key) or "", str):
        raise ConfigError(f'{MARKETPLACE}: "{key}" must be text, and is {value!r:.100}.')
    return value
