"""Telling the model why an edit did not fit, and what is really there."""

from collections import Counter

SHOWN_LINES = 12
SHOWN_PLACES = 8


def ambiguous(text: str, starts: list[int]) -> str:
    lines = [str(text.count("\n", 0, start) + 1) for start in starts[:SHOWN_PLACES]]
    more = ", …" if len(starts) > SHOWN_PLACES else ""
    return (
        f"old_string fits in {len(starts)} places (lines {', '.join(lines)}{more}). "
        "Add neighbouring lines to make it unique, or set replace_all."
    )


def not_found(text: str, old: str, what: str = "old_string") -> str:
    lines, wanted = text.split("\n"), old.removesuffix("\n").split("\n")
    if len(lines) == 1 and "\r" in text:
        return f"{what} is not in the file, whose lines end in a lone CR. Convert it first."
    first = _nearest_start(lines, wanted)
    if first is None:
        return f"{what} is not in the file, nor is anything like it. Read the file again."
    nearest = lines[first : first + min(len(wanted) + 1, SHOWN_LINES)]
    shown = "\n".join(f"{first + n}\t{_visible(line)}" for n, line in enumerate(nearest, 1))
    legend = " (→ is a tab, · a space)" if "→" in shown or "·" in shown else ""
    problem = f"{what} is not in the file. The nearest lines are{legend}:\n{shown}"
    if "\ufffd" in old and "\ufffd" not in text:
        problem += "\n\ufffd stands for a byte that is not UTF-8. Match only the text around it."
    return problem


def _nearest_start(lines: list[str], wanted: list[str]) -> int | None:
    """Where most of the wanted lines are in place or, failing that, the most alike line."""
    import difflib

    offsets = {line.strip(): offset for offset, line in enumerate(wanted) if line.strip()}
    bare = [line.strip() for line in lines]
    votes = Counter(index - offsets[line] for index, line in enumerate(bare) if line in offsets)
    if votes:
        return max(votes.most_common(1)[0][0], 0)
    longest = max(offsets, key=len, default="")
    starts = [line[:200] for line in bare[:20_000]]
    alike = difflib.get_close_matches(longest[:200], starts, 1, cutoff=0.5)
    return max(starts.index(alike[0]) - offsets[longest], 0) if alike and longest else None


def _visible(line: str) -> str:
    line = line.removesuffix("\r")[:300]
    core = line.strip(" \t")
    before, _, after = line.partition(core) if core else (line, "", "")
    marks = str.maketrans({" ": "·", "\t": "→"})
    return before.translate(marks) + core + after.translate(marks)
