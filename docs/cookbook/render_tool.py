"""Render a tool.

The model gets JSON, and people get a table: in the REPL, on the page and in editors. The second
hook changes the look of a tool that another plugin supplies.
"""

import json
from dataclasses import replace
from pathlib import Path

from pegboard import CallContext, Effects, View, tool


def as_table(call, result):
    if result.status != "ok":
        return None  # An error is shown in the usual way.
    rows = (f"| {name} | {count} |" for name, count in json.loads(result.text).items())
    return View("\n".join(["| What | Count |", "| --- | --- |", *rows]), "markdown")


@tool(
    effects=lambda path: Effects(reads=[path]),
    title=lambda call: f"Measure {call.arguments.get('path')}",
    show=as_table,
)
def measure(context: CallContext, path: Path) -> str:
    """Count the lines and words of a file."""
    data = context.files.read(path)
    return json.dumps({"lines": len(data.splitlines()), "words": len(data.split())})


def pegboard_tools():
    return [measure]


def as_prompt(call):
    return f"$ {call.arguments.get('command')}"


def pegboard_rewrite_tools(tools):
    return [replace(each, title=as_prompt) if each.name == "bash" else each for each in tools]
