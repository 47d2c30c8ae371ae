"""Cutting streamed Markdown into blocks that are finished, and so can be printed once."""

import re
from dataclasses import dataclass

# Longer code is printed in parts, so that it does not wait out of sight for its closing fence.
MAX_CODE_LINES = 200

_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#.-]*)")


@dataclass(frozen=True)
class Block:
    """Markdown or, if `language` is not None, code. `continued` code follows an earlier part."""

    text: str
    language: str | None = None
    continued: bool = False


class Blocks:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial: list[str] = []
        self._fence: re.Match[str] | None = None
        self._continued = False

    def feed(self, text: str) -> list[Block]:
        *ended, rest = text.split("\n")
        finished = []
        for end in ended:
            line, self._partial = "".join([*self._partial, end]).removesuffix("\r"), []
            finished += self._code_line(self._fence, line) if self._fence else self._line(line)
        self._partial.append(rest)
        return finished

    def close(self) -> list[Block]:
        finished = self.feed("\n") + self._take()
        self._fence = None
        return finished

    def unfinished(self, lines: int, characters: int) -> Block:
        """The end of what is not finished yet. Its cost does not grow with the block."""
        partial = "".join(self._partial[-characters:])
        text = "\n".join(line[-characters:] for line in [*self._lines[-lines:], partial])
        return Block(text[-characters:].strip("\n"), self._language)

    @property
    def _language(self) -> str | None:
        return self._fence[3] if self._fence else None

    def _line(self, line: str) -> list[Block]:
        if fence := _FENCE.match(line):
            finished = self._take()
            self._fence = fence
            return finished
        # After a blank line, an indented one still belongs to the list item above it.
        starts_block = line[:1].strip() and self._lines and not self._lines[-1].strip()
        finished = self._take() if starts_block else []
        self._lines.append(line)
        return finished

    def _code_line(self, fence: re.Match[str], line: str) -> list[Block]:
        if line.strip().startswith(fence[2]) and not line.strip().strip(fence[2][0]):
            finished = self._take()
            self._fence = None
            return finished
        finished = []
        if len(self._lines) == MAX_CODE_LINES:
            finished = self._take()
            self._continued = True
        self._lines.append(line.removeprefix(fence[1]))
        return finished

    def _take(self) -> list[Block]:
        block = Block("\n".join(self._lines), self._language, self._continued)
        self._lines, self._continued = [], False
        return [block] if block.text.strip() else []
