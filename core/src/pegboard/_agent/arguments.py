"""A tool's arguments: the schema that a model sees, and the checking of what it sends."""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin, get_type_hints

from pegboard._plugins.plain_types import NotPlain, plain_schema, plain_value
from pegboard._plugins.validation import describe
from pegboard._types.errors import ToolError
from pegboard._types.messages import Json

if TYPE_CHECKING:
    from pydantic import BaseModel


# What other agents call the usual arguments, in lower case and without underscores.
SYNONYMS = {
    "path": "file filename filepath targetfile absolutepath dir directory dirpath folder",
    "content": "contents filetext filecontent text",
    "old_string": "old oldstr oldtext",
    "new_string": "new newstr newtext",
    "command": "cmd",
    "pattern": "regex",
    "patch": "input patchtext",
}


def takes_context(function: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()), None)
    return first is not None and "CallContext" in str(first.annotation)


class Arguments:
    def __init__(self, tool: str, function: Callable[..., Any]) -> None:
        self._tool = tool
        self._parameters = dict(inspect.signature(function).parameters)
        if takes_context(function):
            del self._parameters[next(iter(self._parameters))]
        self._hints = defaultdict(lambda: Any, get_type_hints(function, include_extras=True))
        self._defaults = {
            name: parameter.default
            for name, parameter in self._parameters.items()
            if parameter.default is not parameter.empty
        }

    @cached_property
    def schema(self) -> Json:
        with suppress(NotPlain):
            return self._plain_schema()
        schema: Json = _lean(self._model.model_json_schema())
        return schema

    def check(self, given: Json, resolve: Callable[[Path], Path]) -> Json:
        """Every argument, typed and with defaults filled in."""
        given = self.mended(given)
        try:
            values = self._plain_values(given)
        except NotPlain:
            values = self._validated(given)
        return {name: _resolved(value, resolve) for name, value in values.items()}

    def _plain_schema(self) -> Json:
        properties = {name: plain_schema(self._hints[name]) for name in self._parameters}
        for name, default in self._plain_defaults().items():
            if default:  # False, zero and empty go without saying, in every request.
                shown = json.loads(json.dumps(default, default=str))
                properties[name] = {**properties[name], "default": shown}
        required = [name for name in self._parameters if name not in self._defaults]
        return {"type": "object", "properties": properties} | (
            {"required": required} if required else {}
        )

    def _plain_values(self, given: Json) -> Json:
        if {*given, *self._defaults} != self._parameters.keys():
            raise NotPlain
        typed = {name: plain_value(self._hints[name], value) for name, value in given.items()}
        return self._plain_defaults() | typed

    def _plain_defaults(self) -> Json:
        for default in self._defaults.values():
            if default != () and not isinstance(default, str | int | float | Path | None):
                raise NotPlain
        return self._defaults

    @cached_property
    def _model(self) -> type["BaseModel"]:
        from pydantic import create_model

        # Fields are numbered and aliased, as an argument may be called `schema` or `copy`.
        fields: dict[str, Any] = {
            f"field{number}": _field(parameter, self._hints[name])
            for number, (name, parameter) in enumerate(self._parameters.items())
        }
        return create_model(self._tool, **fields)

    def _validated(self, given: Json) -> Json:
        from pydantic import ValidationError

        try:
            checked = self._model.model_validate(given, extra="forbid")
        except ValidationError as error:
            problems = [
                describe(".".join(map(str, problem["loc"])), problem, set())
                for problem in error.errors()[:5]
            ]
            raise ToolError(f"Invalid arguments: {' '.join(problems)} {self._usage}") from error
        return dict(zip(self._parameters, (value for _, value in checked), strict=True))

    @property
    def _usage(self) -> str:
        required = self.schema.get("required", ())
        names = (name if name in required else f"[{name}]" for name in self._parameters)
        return f"Call it as {self._tool}({', '.join(names)})."

    def mended(self, given: Json) -> Json:
        """Forgive what has one clear meaning: null for a default, and a name spelt otherwise."""
        mended = {key: value for key, value in given.items() if not self._means_unset(key, value)}
        for key in [key for key in mended if key not in self._parameters]:
            if meant := _meant(key, self._parameters.keys() - mended.keys()):
                mended[meant] = mended.pop(key)
        return mended

    def _means_unset(self, key: str, value: object) -> bool:
        parameter = self._parameters.get(key)
        return value is None and (parameter is None or parameter.default is not parameter.empty)


def _meant(key: str, unset: Collection[str]) -> str | None:
    """The unset name that a key spells otherwise, as `replaceAll` does, or is a synonym of.

    Nothing looser will do: `exclude_glob` ends in `glob`, and means the opposite.
    """
    by_spelling = {_folded(name): name for name in unset}
    synonyms = (name for name, others in SYNONYMS.items() if _folded(key) in others.split())
    return by_spelling.get(_folded(key)) or next((name for name in synonyms if name in unset), None)


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _field(parameter: inspect.Parameter, hint: Any) -> tuple[Any, Any]:
    from pydantic import Field

    notes = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    texts = [note for note in notes if isinstance(note, str)]
    described: Json = {"description": texts[0]} if texts else {}
    default = ... if parameter.default is parameter.empty else parameter.default
    return hint, Field(default, alias=parameter.name, **described)


def _resolved(value: Any, resolve: Callable[[Path], Path]) -> Any:
    if isinstance(value, list | tuple) and any(isinstance(item, Path) for item in value):
        return type(value)(_resolved(item, resolve) for item in value)
    return resolve(value) if isinstance(value, Path) else value


def _lean(schema: Any) -> Any:
    """Drop what costs tokens and tells a model nothing: titles, and the null of an optional."""
    if isinstance(schema, list):
        return [_lean(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    lean: Json = {}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            lean[key] = {name: _lean(item) for name, item in value.items()}
        elif key == "anyOf" and len(value) > 1 and {"type": "null"} in value:
            options = [_lean(option) for option in value if option != {"type": "null"}]
            lean |= options[0] if len(options) == 1 else {"anyOf": options}
        elif key in ("items", "anyOf", "prefixItems", "additionalProperties"):
            lean[key] = _lean(value)
        elif key == "default" and not value:
            continue
        elif key != "title" and (key, value) != ("format", "path"):
            lean[key] = value
    return lean
