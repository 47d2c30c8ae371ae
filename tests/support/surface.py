"""All that programs may rely on, as JSON. Run it with a release's Python to record that release."""

import argparse
import dataclasses
import inspect
import json
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import pegboard.testing
from pegboard._cli.main import BUILT_IN
from pegboard._cli.options import Parser
from pegboard._plugins import hookspecs

PLUGINS = entry_points(group="pegboard")
LIBRARIES = [
    f"pegboard_{name}"
    for name in ("guards", "http", "llm", "setup", "store", "text", "server.client")
]
# Pegboard makes these, so how they are made is not public.
HANDED_OUT = ("CallContext", "Capture", "Files", "Limits", "Log", "Process", "Processes", "Session")


def surface():
    with tempfile.TemporaryDirectory() as home:
        return {**_python(), **_config(home), **_commands(home), **_tools(Path(home))}


def _python():
    found = {}
    for package in (pegboard, pegboard.testing, *map(import_module, LIBRARIES)):
        for name in package.__all__:
            found |= _described(f"{package.__name__}.{name}", getattr(package, name))
    declaring = (getattr(point.load(), "pegboard_hooks", tuple) for point in PLUGINS)
    declared = {spec.__name__: spec for hook in declaring for spec in hook()}
    for name, spec in (vars(hookspecs) | declared).items():
        if name.startswith("pegboard_"):
            found[f"hook {name}"] = {"has": list(inspect.signature(spec).parameters)}
    return found


def _described(name, value):
    if inspect.isfunction(value):
        return {name: _parameters(value)}
    if not inspect.isclass(value):
        return {name: {}}
    own = [each for each in value.__mro__ if each.__module__.startswith("pegboard")]
    members = {key: item for each in reversed(own) for key, item in vars(each).items()}
    source = "".join(map(inspect.getsource, own))
    fields = (
        [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    )
    names = {*members, *fields, *re.findall(r"self\.(\w+)(?:: [^=\n]+)? =[^=]", source)}
    public = sorted(each for each in names if not each.startswith(("_", "test_")))
    is_protocol = getattr(value, "_is_protocol", False)
    required = public if is_protocol else sorted(getattr(value, "__abstractmethods__", ()))
    found = {name: {"has": public, "requires": required}}
    if "__init__" in members and not is_protocol and value.__name__ not in HANDED_OUT:
        found[f"{name}()"] = _parameters(value)
    for key in public:
        if inspect.isroutine(method := getattr(value, key, None)) and callable(method):
            found[f"{name}.{key}"] = _parameters(method)
    return found


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    named = [
        each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    return {
        "has": [each.name for each in parameters],
        "in order": [each.name for each in named if each.kind != each.KEYWORD_ONLY],
        "requires": [each.name for each in named if each.default is each.empty],
        "is async": inspect.iscoroutinefunction(function),
    }


def _pegboard(home, *arguments):
    command = [Path(sys.executable).with_name("pegboard"), *arguments]
    return subprocess.check_output(command, cwd=home, env={"PEGBOARD_HOME": home}, text=True)


def _config(home):
    schema = json.loads(_pegboard(home, "config", "schema"))

    def keys(table, above):
        if table.get("$ref", "#") != "#":
            table = schema["$defs"][table["$ref"].split("/")[-1]]
        inner = [*table.get("anyOf", ()), table.get("additionalProperties")]
        for each in (each for each in inner if isinstance(each, dict)):
            yield from keys(each, above)
        yield from (f"{above}={choice}" for choice in table.get("enum", ()))
        for name, each in table.get("properties", {}).items():
            yield f"{above}.{name}"
            yield from keys(each, f"{above}.{name}")

    return {"config keys": {"has": sorted({key[1:] for key in keys(schema, "")})}}


def _commands(home):
    found = {"pegboard": {"has": sorted(set(re.findall(r"--[a-z-]+", _pegboard(home, "--help"))))}}

    def add(title, parser):
        options = [name for action in parser._actions for name in action.option_strings]
        found[title] = {"has": options}
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for verb, inner in action.choices.items():
                    add(f"{title} {verb}", inner)

    supplied = (getattr(point.load(), "pegboard_cli", list)() for point in PLUGINS)
    for command in (*BUILT_IN.values(), *(each for items in supplied for each in items)):
        if isinstance(command, pegboard.Subcommand):
            parser = Parser()
            if command.arguments:
                command.arguments(parser)
            add(f"pegboard {command.name}", parser)
    return found


def _tools(folder):
    rig = pegboard.testing.Rig(folder)
    try:
        session = rig.start(*(point.name for point in PLUGINS))
        found = {"slash commands": {"has": sorted(session.commands)}}
        for name, tool in session.tools.items():
            named = [
                each for each in inspect.signature(tool.function).parameters if each != "context"
            ]
            found[f"tool {name}"] = {
                "has": list(tool.schema["properties"]) if tool.schema else named
            }
    finally:
        rig.close()
    return found | {"plugins": {"has": sorted(point.name for point in PLUGINS)}}


if __name__ == "__main__":
    lines = (
        f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in sorted(surface().items())
    )
    print("{\n" + ",\n".join(lines) + "\n}")
