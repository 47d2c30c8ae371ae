"""The JSON Schema of the config, with the tables of the plugins that are installed."""

from pegboard._plugins.board import Board, loaded
from pegboard._plugins.config import FORMAT, Config, merge
from pegboard._types.messages import Json


def settings_shapes(board: Board) -> dict[str, type]:
    return {name: shape for name, hook in loaded(board).hooks.each("settings") if (shape := hook())}


def schema(board: Board) -> Json:
    from pydantic import TypeAdapter

    shapes = {"": Config, **settings_shapes(board)}
    found, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(shape)) for name, shape in shapes.items()]
    )
    definitions: Json = shared["$defs"]
    for definition in definitions.values():
        if "properties" in definition:
            definition["additionalProperties"] = False
    own = {name: definitions[ref["$ref"].split("/")[-1]] for (name, _), ref in found.items()}
    switch = {"properties": {"enabled": {"type": "boolean", "default": True}}}
    closed = {"type": "object", "additionalProperties": False}
    tables = {
        each.name: merge([closed, switch, own.get(each.name, {})]) for each in loaded(board).plugins
    }
    for plugin in loaded(board).plugins:
        if plugin.error or not plugin.enabled:  # Its keys are unknown, as it was not imported.
            tables[plugin.name] = {"type": "object", **switch}
    keys = {
        "format": {"const": FORMAT},
        "plugins": {"type": "object", "properties": tables},
        "profiles": {"type": "object", "additionalProperties": {"$ref": "#"}},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Pegboard's config.toml",
        **closed,
        "properties": own[""]["properties"] | keys,
        "$defs": definitions,
    }
