"""Checking typed values with pydantic, and saying in one line what is wrong."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from pegboard._plugins.plain_types import NotPlain, plain_table
from pegboard._types.messages import Json
from pegboard._types.text import suggest

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

T = TypeVar("T")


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
        raise Invalid(key, describe(".".join(map(str, key)), problem, known)) from error


def describe(key: str, problem: "ErrorDetails", known_keys: set[str]) -> str:
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"there is no key {key}.{suggest(str(problem['loc'][-1]), known_keys)}"
    if problem["type"] == "missing":
        return f"{key} is missing."
    given = repr(problem["input"])[:80]
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{key} cannot be {given}.{suggest(str(problem['input']), choices)}"
    return f"{key} cannot be {given}. {problem['msg'].removeprefix('Value error, ')}."


def _keys(schema: Any) -> Iterator[str]:
    for table in (schema, *schema.get("$defs", {}).values()):
        yield from table.get("properties", ())
