"""The list of skills in the prompt, and searching for those that it has no room for."""

import re
from collections.abc import Sequence
from pathlib import Path

from pegboard_skills._documents import Skill

SHORT_DESCRIPTION = 200
MAX_FOUND = 8


def listed(skills: Sequence[Skill], max_bytes: int) -> tuple[list[str], int]:
    """A line for each that fits, and how many do not. Those that come first are kept first."""
    lines = [_line(each, each.description) for each in skills]
    if len("\n".join(lines).encode()) <= max_bytes:
        return sorted(lines), 0
    lines = []
    for each in skills:
        line = _line(each, brief(each.description, SHORT_DESCRIPTION))
        if (max_bytes := max_bytes - len(line.encode()) - 1) < 0:
            break
        lines.append(line)
    return sorted(lines), len(skills) - len(lines)


def listing(skills: Sequence[Skill], max_bytes: int) -> str:
    lines, left = listed(skills, max_bytes)
    more = [f"There are {left} more. Find them with skill_search."] if left else []
    lead = Path(__file__).with_name("listing.md").read_text(encoding="utf-8")
    return lead + "\n".join([*lines, *more])


def search(skills: Sequence[Skill], query: str) -> str:
    words = set(re.findall(r"[^\W_]+", query.casefold()))

    def score(skill: Skill) -> int:
        name, about = skill.name.casefold(), skill.description.casefold()
        return sum(3 * (word in name) + (word in about) for word in words)

    if found := sorted(filter(score, skills), key=score, reverse=True)[:MAX_FOUND]:
        return "\n".join(_line(each, each.description) for each in found)
    return f"None has those words. The skills are: {', '.join(each.name for each in skills)}"


def brief(text: str, length: int) -> str:
    line = text.partition("\n")[0]
    return line if len(line) <= length else f"{line[: length - 1]}…"


def _line(skill: Skill, description: str) -> str:
    return f"- {skill.name}: {description}"
