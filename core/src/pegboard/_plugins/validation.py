"""Checking typed values with pydantic, and saying in one line what is wrong."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from pegboard._plugins.plain_types import NotPlain, plain_table
from pegboard._types.messages import Json
from pegboard._types.text import suggest

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

T = TypeVar("T")

SECRET = r"(?i)(^|_)(key|token|secret|password|headers|env)$"
KINDS = {"tuple_type": "a list, in [ ]", "dataclass_type": "a table of keys"}


class Invalid(Exception):
    def __init__(self, key: Sequence[str | int], message: str) -> None:
        super().__init__(message)
        self.key = key


def validate(shape: type[T], values: Json, table: Sequence[str] = ()) -> T:
    """`table` is where the values stand in a larger whole, for messages."""
    with suppress(NotPlain):
        return plain_table(shape, values)
    from pydantic import TypeAdapter, ValidationError

    adapter = TypeAdapter(shape)
    try:
        return adapter.validate_python(values, extra="forbid")
    except ValidationError as error:
        problem = error.errors()[0]
        key = (*table, *problem["loc"])
        known = set(_keys(adapter.json_schema()))
        hidden = is_secret(key) or isinstance(problem["input"], dict)  # A table may hold a secret.
        raise Invalid(key, describe(".".join(map(str, key)), problem, known, hidden)) from error


def is_secret(key: Sequence[str | int]) -> bool:
    return any(re.search(SECRET, str(part)) for part in key)


def describe(key: str, problem: "ErrorDetails", known_keys: set[str], hidden: bool = False) -> str:
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"there is no key {key}.{suggest(str(problem['loc'][-1]), known_keys)}"
    if problem["type"] == "missing":
        return f"{key} is missing."
    wrong = f"{key} is wrong." if hidden else f"{key} cannot be {repr(problem['input'])[:80]}."
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return wrong + suggest(str(problem["input"]), choices)
    if problem["type"] in KINDS:
        return f"{wrong} It must be {KINDS[problem['type']]}."
    return f"{wrong} {problem['msg'].removeprefix('Value error, ')}."


def _keys(schema: Any) -> Iterator[str]:
    for table in (schema, *schema.get("$defs", {}).values()):
        yield from table.get("properties", ())
