"""Markdown as a tree of text and `[tag, attributes, children]`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

Node = str | list[Any]

MAX_PARSED = 200_000
MAX_HIGHLIGHTED = 30_000

_STYLES = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Builtin: "name",
    Token.Generic.Inserted: "added",
    Token.Generic.Deleted: "removed",
}


def render(text: str) -> list[Node]:
    if len(text) > MAX_PARSED:
        return [["pre", {}, [text]]]
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    try:
        return _nodes(SyntaxTreeNode(parser.parse(text)).children, depth=0)
    except RecursionError:
        return [["pre", {}, [text]]]


def _nodes(nodes: Sequence[SyntaxTreeNode], depth: int) -> list[Node]:
    if depth > 40:
        raise RecursionError
    return [part for node in nodes for part in _node(node, _nodes(node.children, depth + 1))]


def _node(node: SyntaxTreeNode, children: list[Node]) -> list[Node]:
    match node.type:
        case "text":
            return [node.content]
        case "code_inline":
            return [["code", {}, [node.content]]]
        case "fence" | "code_block":
            return [["pre", {}, highlighted(node.content, node.info.partition(" ")[0])]]
        case "link" | "image":  # An image would be fetched at once, and could carry data away.
            target = str(node.attrs.get("href") or node.attrs.get("src", ""))
            is_web = re.match("(?i)https?://", target)
            return [["a", {"href": target}, children or [target]]] if is_web else children
        case "ordered_list":
            return [["ol", {"start": str(node.attrs.get("start", 1))}, children]]
    return children if node.hidden or not node.tag else [[node.tag, {}, children]]


def highlighted(code: str, language: str) -> list[Node]:
    with suppress(ClassNotFound):
        if language and len(code) <= MAX_HIGHLIGHTED:
            tokens = get_lexer_by_name(language).get_tokens(code)
            return [_styled(kind, text) for kind, text in tokens]
    return [code]


def _styled(kind: Any, text: str) -> Node:
    styles = (style for family, style in _STYLES.items() if kind in family)
    return ["span", {"class": style}, [text]] if (style := next(styles, None)) else text
