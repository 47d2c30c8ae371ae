"""Taking a command line apart into every command that it could run."""

import re
import shlex
from dataclasses import dataclass, field
from functools import lru_cache

from tree_sitter import Node

from pegboard_permissions._rules import UNKNOWN
from pegboard_permissions._shell.grammar import ESCAPE, last_command, stray_words, text, tree, walk
from pegboard_permissions._shell.words import program_name
from pegboard_permissions._shell.wrappers import Unclear, unwrap

MAX_BYTES = 1 << 20
MAX_NESTING = 12
MAX_PARTS = 2000

# A line of only these is a plain list of commands, each with its words written out.
PLAIN = frozenset(
    {"program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "comment"}
    | {"command", "command_name", "variable_assignment", "variable_name", "word", "number"}
    | {"string", "string_content", "raw_string", "concatenation"}
    | {"redirected_statement", "file_redirect", "file_descriptor"}
)
# These make a known program load or run something else.
STEERING = re.compile(
    r"(LD|DYLD|GIT|BASH|PYTHON|NODE|PERL|RUBY|JAVA|NPM|LESS|RIPGREP|XDG|GCONV)\w*"
    r"|\w*(PATH|PAGER|EDITOR|SHELL|OPTS|OPTIONS|WRAPPER)|ENV|IFS|HOME|PS4",
    re.IGNORECASE,
)
KEYWORDS = frozenset(
    {"{", "}", "!", "[[", "coproc", "if", "then", "else", "elif", "fi", "for", "while"}
    | {"until", "do", "done", "case"}
)


@dataclass(frozen=True)
class Part:
    """One command. A `transparent` one only runs the parts that follow from it."""

    words: tuple[str, ...]
    transparent: bool = False
    wraps: bool = False

    @property
    def program(self) -> str:
        return program_name(self.words)

    def __str__(self) -> str:
        shown = shlex.join(self.words).replace(UNKNOWN * 2, "…").replace(UNKNOWN, "…")
        return shown if len(shown) <= 120 else f"{shown[:120]}…"


@dataclass
class Script:
    parts: list[Part] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    """Files that redirections write."""
    sources: list[str] = field(default_factory=list)
    redirects: bool = False
    """It writes a file, or gives a program input that could be a script. `2>&1` does neither."""
    plain: bool = True
    """There is nothing in it but commands, with no substitution, loop or steering variable."""
    unclear: str = ""
    """Why `parts` may not be all that runs."""


@lru_cache(maxsize=8)
def parse(line: str) -> Script:
    script = Script()
    _read(script, line, 0)
    script.plain = script.plain and not script.unclear
    return script


def _read(script: Script, line: str, depth: int) -> None:
    source = line.encode(errors="replace")
    if len(source) > MAX_BYTES or UNKNOWN in line:
        script.unclear = "a script in it is too long, or is only known when it runs"
        return
    root, reliable = tree(source)
    if not reliable:
        script.unclear = "it could not be parsed with certainty"
        if root.has_error:
            script.unclear += ", and may lack a closing quote or bracket"
    strays: dict[int, list[Node]] = {}
    for node in walk(root):
        if node.is_named and node.type not in PLAIN:
            script.plain = False
        if node.type == "redirected_statement":
            strays.setdefault(last_command(node).id, []).extend(stray_words(node))
        elif node.type == "file_redirect":
            _note_redirect(script, node)
        elif node.type == "variable_name" and STEERING.fullmatch(text(node)):
            script.plain = False
        elif node.type == "command":
            nodes = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            nodes += [*stray_words(node), *strays.get(node.id, ())]
            _add(script, tuple(map(_word, sorted(nodes, key=lambda n: n.start_byte))), depth)


def _add(script: Script, words: tuple[str, ...], depth: int) -> None:
    if not words or not words[0]:
        return
    if depth > MAX_NESTING or len(script.parts) > MAX_PARTS:
        script.unclear = "it is nested too deeply, or has too many parts"
        return
    program = Part(words).program
    if words[0] in KEYWORDS or (program != "[" and re.search(r"[*?[\0]", program)):
        script.unclear = "the name of a program in it is not written out"
    try:
        inner = unwrap(words)
    except Unclear as unclear:
        script.unclear, inner = str(unclear), None
    script.parts.append(Part(words, bool(inner and inner.transparent), inner is not None))
    if any(UNKNOWN in word for word in words):
        script.plain = False
    if inner:
        script.plain = script.plain and not any(map(STEERING.fullmatch, inner.variables))
        for command in inner.commands:
            _add(script, tuple(command), depth + 1)
        for line in inner.scripts:
            _read(script, line, depth + 1)


def _word(node: Node) -> str:
    """A word as the program would get it."""
    value = _value(node)
    bare = "".join(text(each) for each in walk(node) if each.type == "word")
    braces = "{" in bare and "}" in bare and ("," in bare or ".." in bare)
    return UNKNOWN if value is None or braces else value


def _value(node: Node) -> str | None:
    """None if it could come to any number of words."""
    if node.type in ("command_name", "concatenation"):
        pieces = [_value(child) for child in node.children]
        return None if None in pieces else "".join(filter(None, pieces))
    if node.type == "raw_string":
        return text(node)[1:-1]
    if node.type == "string":
        return _quoted(node)
    if node.type in ("word", "number", "==", "=~") and not node.children:
        return ESCAPE.sub(lambda escape: escape[0][1].strip("\n"), text(node))
    return None


def _quoted(node: Node) -> str | None:
    data = node.text or b""
    for child in reversed(node.named_children):
        if child.type != "string_content":
            if b"@" in (child.text or b""):
                return None
            # Twice, as once alone would stand for any number of words.
            start, end = child.start_byte - node.start_byte, child.end_byte - node.start_byte
            data = data[:start] + b"\0\0" + data[end:]
    inside = data.decode(errors="replace")[1:-1]
    return re.sub(r'\\([$`"\\\n])', lambda escape: escape[1].strip("\n"), inside)


def _note_redirect(script: Script, node: Node) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    for target in map(_word, node.children_by_field_name("destination")[:1]):
        if target != "/dev/null" and not (operator.endswith("&") and target.isdigit()):
            (script.targets if ">" in operator else script.sources).append(target)
            script.redirects = True
    if "<" in operator and not _is_for_git(node):
        script.redirects = True


def _is_for_git(redirect: Node) -> bool:
    """What git is sent is a message or a patch, as in `git commit -F - <<EOF`."""
    name = last_command(redirect.parent or redirect).child_by_field_name("name")
    return name is not None and text(name) == "git"
