"""Holding JSON to the `TypedDict`s of a vendor's SDK. Unlike the SDK, this refuses unknown keys."""

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def faults(value, kind, path="request"):
    """A line for each way in which the value is not of that type."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return []
    if origin in (Required, NotRequired, Annotated):
        return faults(value, arguments[0], path)
    if origin in (Union, UnionType):
        return min((faults(value, each, path) for each in arguments), key=_distance)
    if origin is Literal:
        return [] if value in arguments else [f"{path} is not one of {arguments}"]
    if is_typeddict(kind) and isinstance(value, dict):
        return _faults_of_fields(value, _fields(kind), path)
    if origin in (dict, Mapping) and isinstance(value, dict):
        return [f for key in value for f in faults(value[key], arguments[1], f"{path}.{key}")]
    if len(arguments) == 1 and isinstance(value, list):
        return [f for at, e in enumerate(value) for f in faults(e, arguments[0], f"{path}[{at}]")]
    is_right = type(value) is kind or (kind is float and type(value) is int)
    return [] if is_right else [f"{path} is not a {kind}"]


def _faults_of_fields(value, fields, path):
    found = [f"{path}.{key} is unknown" for key in value if key not in fields]
    for key, kind in fields.items():
        if key in value:
            found += faults(value[key], kind, f"{path}.{key}")
        elif get_origin(kind) is Required:
            found.append(f"{path}.{key} is missing")
    return found


@cache
def _fields(kind):
    return get_type_hints(kind, include_extras=True)


def _distance(found):
    """Of a union's members, the one that was meant is most likely of the right shape and `type`."""
    return sum(" is not " in fault for fault in found), len(found)
