"""The few types that can be described and checked without pydantic.

Importing pydantic and building its models is a quarter of start-up, and most runs have only plain
strings, numbers and switches. Anything else, and anything that is wrong, is left to pydantic.
"""

import dataclasses
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pegboard._types.messages import Json

T = TypeVar("T")

_JSON_TYPES = {str: "string", Path: "string", int: "integer", float: "number", bool: "boolean"}
_SWITCHES = {"0": False, "1": True, "false": False, "true": True}


class NotPlain(Exception):
    pass


def plain_schema(hint: Any) -> Json:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated and len(parts) == 2 and isinstance(parts[1], str):
        return {**plain_schema(parts[0]), "description": parts[1]}
    if origin in (Union, UnionType):
        options = [plain_schema(part) for part in parts if part is not NoneType]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if origin is Literal and len(parts) > 1 and all(type(part) is str for part in parts):
        return {"enum": list(parts), "type": "string"}
    if _is_array(origin, parts):
        return {"items": plain_schema(parts[0]), "type": "array"}
    if isinstance(hint, type) and hint in _JSON_TYPES:
        return {"type": _JSON_TYPES[hint]}
    raise NotPlain


def plain_value(hint: Any, value: Any) -> Any:
    """The value as the type wants it, if it plainly is of that type."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated and all(isinstance(note, str) for note in parts[1:]):
        return plain_value(parts[0], value)
    if origin in (Union, UnionType) and type(value) in parts and type(value) in _JSON_TYPES:
        return value
    if origin in (Union, UnionType) and len(parts) == 2 and parts[1] is NoneType:
        return None if value is None else plain_value(parts[0], value)
    if origin is Literal and type(value) is str and value in parts:
        return value
    if type(value) is list and _is_array(origin, parts):
        return origin(plain_value(parts[0], item) for item in value)
    if origin is dict and type(value) is dict:
        return {plain_value(parts[0], k): plain_value(parts[1], v) for k, v in value.items()}
    if hint is Any or (hint is type(value) and hint in _JSON_TYPES):
        return value
    if (hint, type(value)) == (Path, str):
        return Path(value)
    if hint is bool and type(value) is str and value in _SWITCHES:  # as in the environment
        return _SWITCHES[value]
    if (hint, type(value)) == (float, int) and abs(value) < 2**53:
        return float(value)
    if type(value) is dict and isinstance(hint, type):
        return plain_table(hint, value)
    raise NotPlain


def plain_table(shape: type[T], values: Json) -> T:
    if not dataclasses.is_dataclass(shape) or hasattr(shape, "__pydantic_fields__"):
        raise NotPlain
    # A field that pydantic is to constrain says so in its default or its metadata.
    fields = dataclasses.fields(shape)
    if any(each.metadata or "pydantic" in type(each.default).__module__ for each in fields):
        raise NotPlain
    hints = {each.name: each.type for each in fields}
    try:
        return shape(**{key: plain_value(hints[key], value) for key, value in values.items()})
    except (KeyError, TypeError, ValueError, AssertionError) as error:
        raise NotPlain from error


def _is_array(origin: Any, parts: tuple[Any, ...]) -> bool:
    return origin is list or (origin is tuple and parts[1:] == (...,))
