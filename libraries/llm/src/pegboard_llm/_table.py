"""What is known of a model without asking: its row in `models.toml`, or its nearest relative's."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pegboard import Json

# These are the same behind any gateway. An open model takes whatever its host has set up.
CLOSED_VENDORS = ("anthropic", "openai", "gemini", "xai")
LATEST = (float("inf"),)
DATE = r"-20\d\d-?\d\d-?\d\d"


class Name(NamedTuple):
    """`claude-sonnet-5-6` is of the family claude, with the words claude and sonnet, at (5, 6)."""

    family: str
    words: frozenset[str]
    version: tuple[float, ...]


@cache
def parse_name(model_id: str) -> Name:
    bare = model_id.lower().rpartition("/")[2].removeprefix("ft:").rpartition("anthropic.")[2]
    bare = re.sub(rf"{DATE}|(-v\d+)?[:@].*", "", bare)  # Dates and hosts' tags change nothing.
    parts = re.split(r"[-.]", bare)
    numbers = [part for part in parts if re.fullmatch(r"v?[0-9]{1,2}", part)]
    version = tuple(int(number.lstrip("v")) for number in numbers)
    words = frozenset(parts) - {*numbers, "latest", "preview"}
    return Name(parts[0], words, version or (LATEST if "latest" in parts else ()))


def nearest_model(model_id: str, known: Iterable[str], *, same_line: bool = False) -> str | None:
    """The known id that is this model, or else its closest relative that is no newer.

    With `same_line`, only the version may differ: a Sonnet stands in for a Sonnet, and no other.
    """
    wanted = parse_name(model_id)

    def may_stand_in(name: Name) -> bool:
        is_related = name.words == wanted.words if same_line else name.family == wanted.family
        return name == wanted or (is_related and () < name.version <= wanted.version)

    def closeness(id: str) -> tuple[object, ...]:
        name = names[id]
        return name == wanted, len(name.words & wanted.words), name.version, -len(name.words)

    names = {id: name for id in known if may_stand_in(name := parse_name(id))}
    return max(names, key=closeness, default=None)


def newest_model(line: str) -> str | None:
    """The newest id that Pegboard knows in a line of models, such as `claude-opus`."""
    known = (name for rows in _table().values() for row in rows for name in row["names"])
    return nearest_model(f"{line}-latest", known, same_line=True)


def table_facts(provider: str, model_id: str) -> Json:
    """Fields of `Model`. Empty if the model is of no known family."""
    rows = _rows(provider)
    nearest = nearest_model(model_id, rows)
    return rows[nearest] if nearest else {}


@cache
def _rows(provider: str) -> dict[str, Json]:
    rows: dict[str, Json] = {}
    for vendor in dict.fromkeys((*CLOSED_VENDORS, provider)):
        for row in _table().get(vendor, ()):
            facts = {key: value for key, value in row.items() if key != "names"}
            rows |= dict.fromkeys(row["names"], facts)
    return rows


@cache
def _table() -> Json:
    return tomllib.loads(Path(__file__).with_name("models.toml").read_text(encoding="utf-8"))
