"""Turning uv's record of a `tool install` back into the arguments of that command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from pegboard import ConfigError, Json

UV_RECEIPT = Path(sys.prefix, "uv-receipt.toml")


def uv_requirement(stored: Json | str) -> str:
    """One of a receipt's requirements, as it was typed."""
    if isinstance(stored, str):
        return stored
    places = ("git", "url", "path", "directory", "editable")
    if unknown := stored.keys() - {
        *places,
        "name",
        "extras",
        "specifier",
        "marker",
        "subdirectory",
    }:
        raise ConfigError(f"{UV_RECEIPT} has {min(unknown)}, which Pegboard cannot pass on to uv.")
    text = stored["name"] + (f"[{','.join(stored['extras'])}]" if stored.get("extras") else "")
    folder = stored.get("subdirectory")
    if "git" in stored:
        url = urlsplit(stored["git"])
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        ref = query.get("rev") or query.get("tag") or query.get("branch")
        text += f" @ git+{url.scheme}://{url.netloc}{url.path}{f'@{ref}' if ref else ''}"
        folder = query.get("subdirectory")
    elif "url" in stored:
        text += f" @ {stored['url']}"
    elif path := next(filter(None, map(stored.get, places)), None):
        text += f" @ {(UV_RECEIPT.parent / path).as_uri()}"
    text += f"#subdirectory={folder}" if folder else stored.get("specifier", "")
    return f"{text} ; {stored['marker']}" if "marker" in stored else text


def uv_options(options: Json) -> Iterator[str]:
    """A receipt's options as flags. uv refuses one that it does not know, and changes nothing."""
    options = dict(options)
    if span := options.pop("exclude-newer-span", None):
        options["exclude-newer"] = span
    for index in options.pop("index", ()):
        if not index.get("explicit"):  # Such an index is for the packages that name it.
            name = f"{index['name']}=" if index.get("name") else ""
            yield f"--{'default-index' if index.get('default') else 'index'}={name}{index['url']}"
    for key, value in options.items():
        if isinstance(value, bool):
            yield from [f"--{key}"] if value else []
        elif isinstance(value, dict):
            yield from (f"--{key}={name}={each}" for name, each in value.items())
        else:
            yield from (
                f"--{key}={each}" for each in (value if isinstance(value, list) else [value])
            )
