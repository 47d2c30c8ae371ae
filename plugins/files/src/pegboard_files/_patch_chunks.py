"""Fitting a patch's chunks to a file. Context lines keep their bytes, however loosely they fit."""

from collections.abc import Callable
from functools import cache

from pegboard import ToolError
from pegboard_files._mismatch import not_found
from pegboard_files._patch_syntax import Chunk
from pegboard_files._slips import fold
from pegboard_files._text import ending_near, split_lines

_SPACES = dict.fromkeys((0xA0, *range(0x2002, 0x200B), 0x202F, 0x205F, 0x3000), " ")
_PASSES: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    str.strip,
    lambda line: fold(line.strip()).translate(_SPACES),
)


def patched(text: str, chunks: list[Chunk], label: str) -> str:
    unended = bool(text) and not text.endswith("\n")
    usual = ending_near(text, len(text))
    lines = split_lines(text + usual * unended)
    seek = _seeker([line.removesuffix("\n").removesuffix("\r") for line in lines])

    def mismatch(chunk: Chunk, wanted: list[str], what: str) -> ToolError:
        if seek(wanted, 0, False) is None:
            problem = not_found(text, "\n".join(wanted), what)
        else:
            where = "at its end" if chunk.at_end else "after the chunk or anchor before it"
            problem = f"{what} is in the file, but not {where}."
        return ToolError(
            f"Mismatch in {label}, for line {chunk.number} of the patch. Nothing was changed. "
            + problem
        )

    result: list[str] = []
    appended: list[str] = []
    done = 0
    for chunk in chunks:
        earliest = done
        for anchor in chunk.anchors:
            if (found := seek([anchor], earliest, False)) is None:
                raise mismatch(chunk, [anchor], "The anchor")
            earliest = found + 1
        body = chunk.lines
        if old := [line for mark, line in body if mark != "+"]:
            start = seek(old, earliest, chunk.at_end)
            if start is None and body[-1] == (" ", ""):  # A blank line between two chunks.
                body = body[:-1]
                start = seek(old[:-1], earliest, chunk.at_end)
            if start is None:
                raise mismatch(chunk, old, "The chunk's text")
        elif chunk.anchors and not chunk.at_end:
            start = earliest
        else:
            appended += [line + usual for _, line in body]
            continue
        result += lines[done:start]
        done = start
        ending = ending_near(lines[max(done - 1, 0)]) if lines else usual
        for mark, line in body:
            if mark == "+":
                result.append(line + ending)
            else:
                ending = ending_near(lines[done])
                result += [lines[done]] if mark == " " else []
                done += 1
    whole = "".join([*result, *lines[done:], *appended])
    return whole.removesuffix("\n").removesuffix("\r") if unended else whole


def _seeker(lines: list[str]) -> Callable[[list[str], int, bool], int | None]:
    @cache
    def seen_through(loosen: Callable[[str], str]) -> list[str]:
        return list(map(loosen, lines))

    def seek(wanted: list[str], start: int, at_end: bool) -> int | None:
        """The first place from `start` at which the lines fit, by the strictest pass that can."""
        last = len(lines) - len(wanted)
        for loosen in _PASSES if wanted else ():
            have, want = seen_through(loosen), list(map(loosen, wanted))
            for index in range(max(start, last) if at_end else start, last + 1):
                if have[index] == want[0] and have[index : index + len(want)] == want:
                    return index
        return None

    return seek
