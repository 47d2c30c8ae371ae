"""tree-sitter's bash grammar, and the places where it reads a line otherwise than bash does."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MAX_HEREDOCS = 100
ESCAPE = re.compile(r"\\.", re.DOTALL)

_SUBSTITUTION = re.compile(r"`|\$[(\[]|\$\{[\s|]")
_BLANK = re.compile(rb"(?:[ \t\n]|\\\n)*")
# The operator and its mark, and then the rest of a line that cannot go on to the next.
_HEREDOC = re.compile(
    rb"""(?<!<)<<(?P<tabs>-?)[ \t]*(?P<quote>['"]?)(?P<mark>[\w.-]+)(?P=quote)(?=[\s;|&>])"""
    rb"""(?P<rest>(?:[^\n'"`\\$()<#]|\$\w|'[^\n']*+'|"(?:[^\n"`\\$]|\$\w)*+"){0,1000}+\n)"""
)
_NO_INPUT = b"</dev/null"
# `"$(cat <<'EOF' … EOF)"` is how models quote a text of several lines.
_TEXT_OPENS = re.compile(rb'"\$\([ \t]*cat[ \t]*\Z')
_TEXT_CLOSES = re.compile(rb'[ \t\n]*\)"')


def tree(source: bytes) -> tuple[Node, bool]:
    """The syntax tree, and whether it can be relied on."""
    parser = Parser(Language(tree_sitter_bash.language()))
    lifted, places = _without_heredocs(source)
    root = parser.parse(lifted).root_node
    if all(_took_effect(root, lifted, place) for place in places):
        source = lifted
    else:
        root = parser.parse(source).root_node
    around = source[: root.start_byte] + source[root.end_byte :]
    whole = not root.has_error and _BLANK.fullmatch(around)
    return root, bool(whole) and not any(_misread(node, source) for node in walk(root))


def _without_heredocs(source: bytes) -> tuple[bytes, list[int]]:
    """Swap here-documents that run nothing for empty input. The grammar fails on common ones.

    One that only makes a word, through `cat`, is swapped for that word.
    """
    kept, places, position = b"", list[int](), 0
    while len(places) < MAX_HEREDOCS and (start := _HEREDOC.search(source, position)):
        closing = (
            rb"^" + (rb"\t*" if start["tabs"] else b"") + re.escape(start["mark"]) + rb"(.*)\n?"
        )
        ends = re.compile(closing, re.MULTILINE).finditer(source, start.end())
        # In a substitution, bash also takes `MARK)` for the end.
        end = next((line for line in ends if not line[1] or b")" in line[1]), None)
        if end is None or end[1]:
            break
        body = source[start.end() : end.start()].decode(errors="replace")
        if not start["quote"] and ("\\\n" in body or _substitutes(body)):
            break
        opens = _TEXT_OPENS.search(source, position, start.start())
        closes = _TEXT_CLOSES.match(source, end.end())
        literal = start["quote"] or not re.search(r"[$\\]", body)
        if opens and closes and literal and not start["rest"].strip():
            word = re.sub(r"(?m)^\t+", "", body) if start["tabs"] else body
            swap = b"'%s'" % word.rstrip("\n").replace("'", "'\"'\"'").encode()
            first, last = opens.start(), closes.end()
        else:
            swap, first, last = _NO_INPUT + start["rest"], start.start(), end.end()
        kept += source[position:first]
        places.append(len(kept))
        kept += swap
        position = last
    return kept + source[position:], places


def _took_effect(root: Node, lifted: bytes, place: int) -> bool:
    """Whether what looked like a here-document was one, and not text in quotes or a comment."""
    node = root.descendant_for_byte_range(place, place + 1)
    if not (node and node.parent and node.start_byte == place):
        return False
    if lifted.startswith(_NO_INPUT, place):
        if not (node.type == "<" and node.parent.type == "file_redirect"):
            return False
    elif node.type != "raw_string":
        return False
    while node := node.parent:
        if node.children[0].type == "`":
            return False
    return True


def walk(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def stray_words(node: Node) -> Iterator[Node]:
    """In `rm >log -r x` the grammar gives `-r x` to the redirection, and bash to the command."""
    for child in node.children:
        if child.type == "file_redirect":
            closes = any(each.type in (">&-", "<&-") for each in child.children)
            yield from child.children_by_field_name("destination")[0 if closes else 1 :]


def last_command(node: Node) -> Node:
    while node.type in ("redirected_statement", "list", "pipeline", "negated_command"):
        inner = [each for each in node.named_children if not each.type.endswith("_redirect")]
        if not inner:
            break
        node = inner[-1]
    return node


def _substitutes(unquoted: str) -> bool:
    return bool(_SUBSTITUTION.search(ESCAPE.sub("_", unquoted.replace("\\\n", ""))))


def _misread(node: Node, source: bytes) -> bool:
    kind, start = node.type, node.start_byte
    if kind == "comment":
        return source[start - 1 : start] not in b" \t\n;&|(" or source.endswith(b"\\\n", 0, start)
    if kind == "command_substitution" and node.children[0].type == "`":
        return bool(re.search(r"[\\`]", text(node)[1:-1]))
    if kind in ("word", "regex", "extglob_pattern", "string_content"):
        operators = kind == "word" and re.search("[\n;&|]", ESCAPE.sub("_", text(node)))
        return bool(operators) or _substitutes(text(node))
    if kind in ("string", "heredoc_redirect"):
        return kind == "heredoc_redirect"
    if kind == "redirected_statement" and last_command(node).type != "command":
        return any(stray_words(node))
    gaps = _gaps(node.children, source)
    if kind in ("command", "file_redirect", "redirected_statement", "variable_assignment"):
        joined = [gap.replace(b"\\\n", b"") for gap in gaps]
        glued = any(gap and not rest for gap, rest in zip(gaps, joined, strict=True))
        words = [each for each in node.children if not each.type.endswith("_redirect")]
        split = kind == "command" and b"" in _gaps(words, source)
        if glued or split or any(b"\n" in gap for gap in joined):
            return True
    return not all(map(_BLANK.fullmatch, gaps))


def _gaps(nodes: Sequence[Node], source: bytes) -> list[bytes]:
    return [source[left.end_byte : right.start_byte] for left, right in pairwise(nodes)]
