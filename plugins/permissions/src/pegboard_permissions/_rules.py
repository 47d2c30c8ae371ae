"""Rules: what each matches, and reading them from the layers of the config."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pegboard import Board, ConfigError
from pegboard_guards import PathGlob, layer_strings, path_denials
from pegboard_setup import claude_rules

Decision = Literal["allow", "ask", "deny"]
Kind = Literal["tools", "read", "write", "execute", "domains"]
KINDS: tuple[Kind, ...] = ("tools", "read", "write", "execute", "domains")
DECISIONS: tuple[Decision, ...] = ("deny", "ask", "allow")
CONFIG_KEYS = (
    *(f"{decision}.{kind}" for decision in DECISIONS for kind in KINDS),
    *("unwritable_types", "calls_per_minute"),
)

TABLE = ("plugins", "permissions")
UNKNOWN = "\0"
"""Stands for text that only running a command would tell. Alone, for any number of words."""
ANY_WORDS = ("*",)
WEB_PORTS = (80, 443)
HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")
LOCALHOST = ("localhost", "127.0.0.1", "::1")
"""To a rule these are one host."""

Pattern = tuple[tuple[str, ...], ...]
"""For each word of a command, the globs of which it must match one."""


@dataclass(frozen=True)
class Rule:
    decision: Decision
    kind: Kind
    text: str
    source: str
    why: str = ""
    words: Pattern = ()
    paths: PathGlob | None = None

    def __str__(self) -> str:
        why = f": {self.why}" if self.why else ""
        return f"the rule {self.decision}.{self.kind} `{self.text}` ({self.source}){why}"

    def matches_tool(self, name: str) -> bool:
        return fnmatchcase(name, self.text)

    def matches_path(self, path: Path) -> bool:
        return bool(self.paths and self.paths.matches(path))

    def matches_host(self, host: str, port: int = 443) -> bool:
        """Without a port, an allowance is for the web's ports and an objection is for all."""
        host, wanted = host.lower().rstrip("."), self.text.lower().replace("[::1]", "::1")
        names = LOCALHOST if host in LOCALHOST else (host,)
        if ":" in wanted and any(fnmatchcase(f"{name}:{port}", wanted) for name in names):
            return True
        port_fits = port in WEB_PORTS or self.decision != "allow"
        return port_fits and any(fnmatchcase(name, wanted) for name in names)

    @property
    def names_localhost(self) -> bool:
        text = self.text.lower().replace("[::1]", "::1")
        return text in LOCALHOST or text.rpartition(":")[0] in LOCALHOST

    def matches_command(self, words: Sequence[str], *, perhaps: bool = False) -> bool:
        """With `perhaps`, whatever the shell could make of the words counts too."""
        if self.decision != "allow" and words and "/" not in "".join(self.words[0]):
            words = [words[0].rpartition("/")[2], *words[1:]]
        reached = self._past_wildcards({0})
        for word in words:
            if perhaps and word == UNKNOWN and reached:
                return True
            places = (place for place in reached if place < len(self.words))
            reached = self._past_wildcards(
                {
                    place + (self.words[place] != ANY_WORDS)
                    for place in places
                    if any(_fits(word, glob, perhaps) for glob in self.words[place])
                }
            )
        return len(self.words) in reached

    def _past_wildcards(self, places: set[int]) -> set[int]:
        for place, globs in enumerate(self.words):
            if place in places and globs == ANY_WORDS:
                places.add(place + 1)
        return places


def host_text(host: str, port: int) -> str:
    """The text of the rule that allows a host."""
    return host if port in WEB_PORTS and host not in LOCALHOST else f"{host}:{port}"


def _fits(word: str, glob: str, perhaps: bool) -> bool:
    if fnmatchcase(word, glob):
        return True
    return perhaps and fnmatchcase(glob, word.replace(UNKNOWN, "*"))


def make_rule(board: Board, decision: Decision, kind: Kind, text: str, source: str) -> Rule:
    try:
        if not text.strip():
            raise ValueError("it is empty")
        if kind == "execute":
            return Rule(decision, kind, text, source, words=_pattern(text, decision))
        if kind == "domains" and "/" in text:
            raise ValueError("give a host, such as pypi.org or *.pypi.org, and not an address")
        if kind not in ("read", "write"):
            return Rule(decision, kind, text, source)
        paths = PathGlob(board, text, broad=decision != "allow")
        return Rule(decision, kind, text, source, paths=paths)
    except ValueError as error:
        raise ConfigError(f"{decision}.{kind} cannot hold {text!r}: {error}.") from error


def _pattern(text: str, decision: Decision) -> Pattern:
    text = text.replace("\xa0", " ")  # As pasted from a web page.
    lexer = shlex.shlex(text, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if not re.search("['\"\\\\]", text) and any(set(word) <= set("();<>|&") for word in lexer):
        raise ValueError("a rule is for one command, without operators")
    words = shlex.split(text)
    if "/" in words[0]:
        words[0] = program_path(words[0])
    # An objection to a command is to all that start like it.
    return (*((word,) for word in words), *([] if decision == "allow" else [ANY_WORDS]))


def program_path(program: str) -> str:
    """One spelling for a program's path, which still tells it from a name on PATH."""
    path = os.path.normpath(program).replace(os.sep, "/")
    return path if path.startswith(("/", "../", "~", "*")) else f"./{path}"


def configured(board: Board) -> Iterator[Rule]:
    """`deny` and `ask` rules add up over the layers. The last `allow` list replaces the others."""
    allowed: dict[Kind, list[Rule]] = {}
    for layer in board.layers:
        for kind in KINDS:
            for decision in DECISIONS:
                texts = layer_strings(layer, *TABLE, decision, kind)
                if texts is None or (decision == "deny" and kind in ("read", "write")):
                    continue
                try:
                    rules = [make_rule(board, decision, kind, text, layer.source) for text in texts]
                except ConfigError as error:
                    raise ConfigError(f"{layer.place(*TABLE, decision, kind)}: {error}") from error
                if decision == "allow":
                    allowed[kind] = rules
                else:
                    yield from rules
    for decision, kind, text, source in claude_rules(board).rules:
        if not (decision == "deny" and kind in ("read", "write")):
            try:
                yield make_rule(board, decision, kind, text, source)
            except ConfigError as error:
                raise ConfigError(f"{source}: {error}") from error
    for denial in path_denials(board):
        yield Rule("deny", denial.kind, denial.text, denial.source, paths=denial.glob)
    for rules in allowed.values():
        yield from rules
