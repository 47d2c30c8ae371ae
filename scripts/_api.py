"""The public API, read from the source so that it is the same under any Python."""

import ast
import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import pairwise
from types import ModuleType

import pegboard

# Pegboard makes these, so how they are made is not public.
HANDED_OUT = (
    "CallContext",
    "Capture",
    "Files",
    "Limits",
    "Log",
    "Process",
    "Processes",
    "Session",
    "Terminal",
)
# These are for pytest and the standard library to use.
NOT_OURS_TO_CALL = r"test_.*|daemon_threads|handle_error|server_close|__post_init__|_.*(?<!__)"


def outline(package: ModuleType) -> str:
    """Each public name with its signature, fields and methods, and their docs."""
    known = _definitions(package)
    text = "\n\n".join(_block(known[name]) for name in sorted(package.__all__, key=str.lower))
    listed = {*package.__all__, *pegboard.__all__}
    while inner := sorted(_annotated_with(text).intersection(known) - listed):
        note = "# Named above, but not to be imported."
        text = "\n\n".join([text, *[note] * (note not in text), *(_block(known[n]) for n in inner)])
        listed.update(inner)
    ruff = [sys.executable, "-m", "ruff", "format", "--isolated", "--line-length=100", "-"]
    text = re.sub(r"\bapi\.(?=[A-Z])", "", text)
    return subprocess.check_output(ruff, input=text, encoding="utf-8").strip()


def attribute_docs(shape: type) -> dict[str, str]:
    return {
        _name(field): " ".join(doc.value.value.split())
        for field, doc in pairwise(_statements(shape))
        if isinstance(doc, ast.Expr) and isinstance(doc.value, ast.Constant)
    }


def annotations(shape: type) -> dict[str, str]:
    fields = (each for each in _statements(shape) if isinstance(each, ast.AnnAssign))
    return {_name(field): ast.unparse(field.annotation) for field in fields}


def _statements(shape: type) -> Iterator[ast.AST]:
    """Those of a class and of its bases, each after the class's own node."""
    for each in reversed(shape.__mro__[:-1]):
        (node,) = ast.parse(inspect.getsource(each)).body
        yield from (node, *node.body)


def _definitions(package: ModuleType) -> dict[str, ast.AST]:
    """What is defined in the modules that a package takes its names from."""
    nodes = ast.walk(ast.parse(inspect.getsource(package)))
    homes = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    found, exported = {}, {}
    for home in homes:
        for node in ast.parse(inspect.getsource(sys.modules[home.module])).body:
            if "TypeVar(" not in ast.unparse(node):
                found[_name(node)] = node
        exported |= {alias.name: found[alias.name] for alias in home.names}
    return found | exported


def _annotated_with(text: str) -> set[str]:
    """The names of types, which are those in mixed case."""
    names = (node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name))
    return {name for name in names if name[0].isupper() and not name.isupper()}


def _block(node: ast.AST) -> str:
    return "\n".join(_lines(node))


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
    body = [*_doc(ast.get_docstring(node)), *inner] or ["..."]
    yield from (f"    {line}".rstrip() for line in body)


def _doc(text: str | None) -> list[str]:
    ending = '\n"""' if "\n" in (text or "") else '"""'
    return f'"""{inspect.cleandoc(text)}{ending}'.split("\n") if text else []


def _members(node: ast.ClassDef) -> Iterator[str]:
    methods = {_name(member) for member in node.body}
    attributes: dict[str, str | None] = {}
    for method in (each for each in node.body if isinstance(each, ast.FunctionDef)):
        docs = _docs_after(method.body)
        for statement in ast.walk(method):
            for name in _assigned(statement):
                if name not in methods and not name.startswith("_"):
                    attributes[name] = attributes.get(name) or docs.get(statement)
    if plain := sorted(name for name, doc in attributes.items() if not doc):
        yield f"# Attributes: {', '.join(plain)}"
    for name, doc in attributes.items():
        yield from (f"{name} = ...", *_doc(doc)) if doc else ()
    docs = _docs_after(node.body)
    for member in node.body:
        name = _name(member)
        is_wiring = name == "__init__" and node.name in HANDED_OUT
        if name and not is_wiring and not re.fullmatch(NOT_OURS_TO_CALL, name):
            yield from (*_lines(member), *_doc(docs.get(member)))


def _docs_after(body: list[ast.stmt]) -> dict[ast.AST, str]:
    """The string that follows an assignment is its doc."""
    return {
        field: doc.value.value
        for field, doc in pairwise(body)
        if isinstance(doc, ast.Expr) and isinstance(doc.value, ast.Constant)
    }


def _assigned(statement: ast.AST) -> Iterator[str]:
    """The attributes of `self` that a statement sets."""
    for each in ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ():
        is_set = isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)
        if is_set and ast.unparse(each.value) == "self":
            yield each.attr
