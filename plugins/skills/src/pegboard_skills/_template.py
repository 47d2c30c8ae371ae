"""The text of a skill or command, with places for arguments and for the output of commands."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pegboard import Session

PIECES = re.compile(
    r"^[ \t]*```![ \t]*\n(?P<block>.*?)\n[ \t]*```"
    # Inside any other fence, a command is only an example.
    r"|^[ \t]*(?P<fence>`{3,}+|~{3,}+).*?(?:^[ \t]*(?P=fence)|\Z)"
    r"|(?<!\S)!`(?P<line>[^`\n]++)`",
    re.MULTILINE | re.DOTALL,
)
PLACE = re.compile(
    r"\\(?P<escaped>\$(?:\d|ARGUMENTS))|\$\{(?P<variable>\w+)\}|\$(?P<name>ARGUMENTS\[\d+\]|\w+)"
)
WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")
CODEX_PLACE = re.compile(r"\$(\$|[1-9]|[A-Z][A-Z0-9_]*)")
CODEX_WORD = re.compile(rf"(?:([A-Z][A-Z0-9_]*)=)?(?:{WORD.pattern}|(?<==))")
QUOTING = re.compile(r"""\\.|'[^']*+'?|"(?:[^"\\]|\\.)*+"?|[^\\'"]++|\\""", re.DOTALL)
NOT_RUN = "[Not run, as this project is not trusted: {}]"


@dataclass(frozen=True)
class Template:
    text: str
    variables: Mapping[str, str] = field(default_factory=dict)
    """For `${NAME}`."""
    first: int | None = 1
    """The number of the first word, as in `$1`. With None, such numbers are only text."""
    names: Sequence[str] = ()
    """For the words in order, as in `$issue`."""
    may_run: bool = True
    is_codexs: bool = False
    """Then `NAME=VALUE` fills `$NAME`, `$$` is a dollar sign, and nothing in it is a command."""


class Filling:
    """One use of a template. A place that has no value stays as it is: it may be awk's `$3`."""

    def __init__(self, template: Template, typed: str | None, session: Session) -> None:
        self._template, self._session, self._typed = template, session, typed
        self._variables = {**template.variables, "CLAUDE_SESSION_ID": session.id}
        self._words = ["".join(word) for word in WORD.findall(typed or "")]
        self._positions = {f"ARGUMENTS[{n}]": n for n in range(len(self._words))}
        self._positions |= dict(zip(template.names, range(len(self._words)), strict=False))
        if template.first is not None:
            self._positions |= {str(template.first + n): n for n in range(len(self._words[:9]))}
        self.unplaced = set(range(len(self._words)))
        """The positions of the words for which the text has had no place."""

    def plain(self) -> str:
        return self._fill(self._template.text)

    async def with_output(self) -> str:
        """Commands are found before anything is filled in, so an argument cannot become one."""
        if self._template.is_codexs:
            return self._as_codex_does()
        parts = []
        for text, is_command in _pieces(self._template.text):
            parts.append(await self._run(text) if is_command else self._fill(text))
        return "".join(parts)

    def _as_codex_does(self) -> str:
        words = [(name, "".join(value)) for name, *value in CODEX_WORD.findall(self._typed or "")]
        self.unplaced = set(range(len(words)))
        positions = {str(n + 1): n for n in self.unplaced}
        positions |= {name: n for n, (name, _) in enumerate(words) if name}

        def filled(place: re.Match[str]) -> str:
            if place[1] == "ARGUMENTS":
                self.unplaced.clear()
                return self._typed or ""
            if place[1] not in positions:
                return "$" if place[1] == "$" else place[0]
            self.unplaced.discard(position := positions[place[1]])
            name, value = words[position]
            return f"{name}={value}" if name not in ("", place[1]) else value

        return CODEX_PLACE.sub(filled, self._template.text)

    async def _run(self, text: str) -> str:
        command = "".join(self._fill(part, part[0]) for part in QUOTING.findall(text))
        if not self._template.may_run:
            return NOT_RUN.format(command)
        result = await self._session.call("bash", {"command": command})
        if result.status != "ok":
            self._session.warn(f"`{command}` did not succeed. The model is told what it gave.")
        return result.text.strip()

    def _fill(self, text: str, opening: str | None = None) -> str:
        """`opening` is the first character of a part of a shell command, which may be a quote."""

        def filled(place: re.Match[str]) -> str:
            if place["escaped"]:
                return place[0] if opening else place["escaped"]
            if place["variable"] in self._variables:
                words = [self._variables[place["variable"]]]
            elif place["name"] == "ARGUMENTS" and self._typed is not None:
                self.unplaced.clear()
                words = [self._typed] if opening in (None, "'", '"') else self._words
            elif place["name"] in self._positions:
                self.unplaced.discard(position := self._positions[place["name"]])
                words = [self._words[position]]
            else:
                return place[0]
            return " ".join(_quoted(word, opening) for word in words)

        return PLACE.sub(filled, text)


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Each stretch of the text, and whether it is a command."""
    end = 0
    for found in PIECES.finditer(text):
        if command := found["block"] or found["line"]:
            yield text[end : found.start()], False
            yield command, True
            end = found.end()
    yield text[end:], False


def _quoted(word: str, opening: str | None) -> str:
    """Inside quotes, they are closed around the word and then opened again."""
    if opening is None:
        return word
    quote = opening if opening in "'\"" and shlex.quote(word) != word else ""
    return f"{quote}{shlex.quote(word)}{quote}"
