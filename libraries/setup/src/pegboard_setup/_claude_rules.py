"""The `permissions` of Claude Code's settings, as Pegboard's rules."""

import math
import re
import shlex
from dataclasses import dataclass, field
from itertools import product
from typing import Literal, NamedTuple

from pegboard import Board, ConfigError
from pegboard_setup._claude import claude_settings, tool_globs

Decision = Literal["allow", "ask", "deny"]
Kind = Literal["tools", "read", "write", "execute", "domains"]

DECISIONS: tuple[Decision, ...] = ("deny", "ask", "allow")
READERS = ("Read", "NotebookRead", "Grep", "Glob", "LS")
WRITERS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
PLAIN_WORD = r"""[^\s'"\\|;&<>()]+"""
MAX_SPELLINGS = 64
TOO_MANY_STARS = "a rule has at most six stars inside its words"
OTHER_KEYS = {
    "defaultMode": "choose Pegboard's with --approval",
    "additionalDirectories": "name each with --add-dir",
}


class ClaudeRule(NamedTuple):
    """As it would stand in `[plugins.permissions]`, under `DECISION.KIND`."""

    decision: Decision
    kind: Kind
    text: str
    source: str


@dataclass
class ClaudeRules:
    rules: list[ClaudeRule] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    """What has no equal here, each with the reason."""

    def add(self, permissions: object, source: str, *, may_allow: bool, root: str = ".") -> None:
        """Take one file's table. `/path` starts at `root`. Raises `ValueError` for a wrong form."""
        if not isinstance(permissions, dict):
            raise ValueError("permissions is an object with the lists allow, ask and deny")
        for key in (key for key in permissions if key not in DECISIONS):
            why = OTHER_KEYS.get(key, "Pegboard reads only allow, ask and deny")
            self.unused[f"permissions.{key} in {source}"] = why
        for decision in DECISIONS if may_allow else DECISIONS[:2]:
            entries = permissions.get(decision) or []
            if not isinstance(entries, list) or not all(type(each) is str for each in entries):
                raise ValueError(f"permissions.{decision} is a list of strings")
            for entry in entries:
                try:
                    kind, texts = _translated(entry.strip(), decision != "allow", root)
                except ValueError as error:
                    self.unused[f"{decision} {entry} in {source}"] = str(error)
                else:
                    self.rules += [ClaudeRule(decision, kind, text, source) for text in texts]


def claude_rules(board: Board) -> ClaudeRules:
    """The project's. Its `allow` needs trust. A file that cannot be read is a `ConfigError`."""

    def refuse(fault: str) -> None:
        raise ConfigError(
            f"{fault} It may forbid things, so mend it, or set plugins.compat.other_agents = false."
        )

    found = ClaudeRules()
    for path, file, trusted in claude_settings(board, refuse):
        try:
            found.add(file.values.get("permissions") or {}, path, may_allow=trusted)
        except ValueError as error:
            refuse(f"{board.project / path}: line {file.line('permissions')}: {error}.")
    return found


def _translated(entry: str, objects: bool, root: str) -> tuple[Kind, list[str]]:
    """Raises `ValueError` with the reason why there is no such rule here."""
    if not (found := re.fullmatch(r"([\w*-]+)(?:\(([^\0]*)\))?", entry)):
        raise ValueError("a rule has the form Tool or Tool(detail)")
    tool, detail = found[1], (found[2] or "").strip()
    if detail in ("", "*", ":*"):
        if tool == "Bash" and not objects:
            return "execute", ["*"]  # Unlike the whole tool, this leaves out dangerous commands.
        return "tools", [*tool_globs(tool), *(["write"] if tool == "Edit" else [])]
    if tool == "Bash":
        return "execute", _commands(detail, objects)
    if tool in (*READERS, *WRITERS):
        return "read" if tool in READERS else "write", [_path(detail, objects, root)]
    if tool == "WebFetch" and (host := re.fullmatch(r"domain:\s*([\w*.:-]+)", detail)):
        return "domains", [host[1]]
    raise ValueError("Pegboard's rules tell calls apart only by command, path and host")


def _commands(pattern: str, objects: bool) -> list[str]:
    """There a `*` matches spaces too. Here only a lone one does, so one rule may take several."""
    pattern = re.sub(r":\*$", " *", pattern).replace("\xa0", " ")  # As pasted from a web page.
    if re.search(r"[|;&<>()`]", re.sub(r"""'[^']*'|"[^"]*"|\\.""", "", pattern)):
        raise ValueError("each part of a line is judged alone, so a rule cannot have an operator")
    try:
        words = [re.sub(r"[?[]", r"[\g<0>]", word) for word in shlex.split(pattern)]
    except ValueError:
        raise ValueError("it has a quote or a backslash that is left open") from None
    if not objects:
        is_open = words[-1].endswith("*") and words[-1] != "*"
        return [_joined([*words, "*"] if is_open else words)]
    # An objection is to all that starts so, which covers a star at the very end.
    spellings = [_spellings(word, is_last=n == len(words)) for n, word in enumerate(words, 1)]
    if math.prod(map(len, spellings)) > MAX_SPELLINGS:
        raise ValueError(TOO_MANY_STARS)
    return [_joined([word for run in runs for word in run]) for runs in product(*spellings)]


def _spellings(word: str, is_last: bool) -> list[list[str]]:
    """The runs of our words that one of theirs stands for: `a*b` is also `a* * *b`."""
    if not word.strip("*"):
        return [[word[:1]]]
    first, *others = re.split(r"(?<=[^*])\*+(?=[^*])", word)
    if 2 ** len(others) > MAX_SPELLINGS:
        raise ValueError(TOO_MANY_STARS)
    runs = [["*", first] if word.startswith("*") else [first]]
    for piece in others:
        within = [[*run[:-1], f"{run[-1]}*{piece}"] for run in runs]
        runs = within + [[*run[:-1], f"{run[-1]}*", "*", f"*{piece}"] for run in runs]
    return [[*run, "*"] for run in runs] if word.endswith("*") and not is_last else runs


def _joined(words: list[str]) -> str:
    """Not `shlex.join`, which would put quotes around each star."""
    return " ".join(word if re.fullmatch(PLAIN_WORD, word) else shlex.quote(word) for word in words)


def _path(pattern: str, objects: bool, root: str) -> str:
    if pattern.startswith("!"):
        raise ValueError("Pegboard's rules have no exceptions")
    if pattern.startswith("//"):
        return pattern[1:]
    if pattern.startswith("/"):
        return root + pattern
    name = pattern.removesuffix("/**") if objects else pattern
    is_bare = "/" not in name.rstrip("/") and name not in ("~", ".", "..")
    # A bare name is at any depth of the project. In our own rules it would reach outside, too.
    return f"./**/{name}" if is_bare else f"./{pattern}" if pattern.startswith("**/") else pattern
