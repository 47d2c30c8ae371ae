"""The public API, read from the source so that it is the same under any Python."""

import ast
import inspect
import subprocess
import sys
from collections.abc import Iterator
from itertools import pairwise
from types import ModuleType


def outline(package: ModuleType) -> str:
    """Each public name with its signature, fields and methods, and the first line of its doc."""
    homes = {
        alias.name: node.module
        for node in ast.walk(ast.parse(inspect.getsource(package)))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    blocks = []
    for name in sorted(package.__all__, key=str.lower):
        getattr(package, name)  # which imports it, if that is put off
        body = ast.parse(inspect.getsource(sys.modules[homes[name]])).body
        (node,) = (node for node in body if _name(node) == name)
        blocks.append("\n".join(_lines(node)))
    ruff = [sys.executable, "-m", "ruff", "format", "--isolated", "--line-length=100", "-"]
    return subprocess.check_output(ruff, input="\n\n".join(blocks), encoding="utf-8").strip()


def attribute_docs(shape: type) -> dict[str, str]:
    (node,) = ast.parse(inspect.getsource(shape)).body
    return {
        _name(field): " ".join(doc.value.value.split())
        for field, doc in pairwise(node.body)
        if isinstance(doc, ast.Expr) and isinstance(doc.value, ast.Constant)
    }


def annotations(shape: type) -> dict[str, str]:
    (node,) = ast.parse(inspect.getsource(shape)).body
    fields = (each for each in node.body if isinstance(each, ast.AnnAssign))
    return {_name(field): ast.unparse(field.annotation) for field in fields}


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    return getattr(node, "name", "")


def _lines(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        yield ast.unparse(node)
        return
    for decorator in node.decorator_list:
        yield "@" + ast.unparse(decorator).replace("cached_property", "property")
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        yield f"class {node.name}({bases}):".replace("()", "")
        inner = list(_members(node))
    else:
        keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
        yield f"{keyword} {node.name}({ast.unparse(node.args)}) -> {ast.unparse(node.returns)}:"
        inner = []
    doc = (ast.get_docstring(node) or "").partition("\n")[0]
    yield from (f"    {line}" for line in [*[f'"""{doc}"""'] * bool(doc), *inner] or ["..."])


def _members(node: ast.ClassDef) -> Iterator[str]:
    methods = {_name(member) for member in node.body}
    assigned = {
        each.attr
        for each in ast.walk(node)
        if isinstance(each, ast.Attribute)
        and isinstance(each.ctx, ast.Store)
        and ast.unparse(each.value) == "self"
    }
    if public := sorted(name for name in assigned - methods if not name.startswith("_")):
        yield f"# Attributes: {', '.join(public)}"
    for member in node.body:
        name = _name(member)
        if name and (not name.startswith("_") or name.endswith("__")) and name != "__post_init__":
            yield from _lines(member)
