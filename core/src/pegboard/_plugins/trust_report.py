"""What the user is told about trust: the files to review, and what is off without it."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from pegboard._plugins.trust import Trust

MAX_LISTED = 3
MAX_PHRASES = 8
MAX_PHRASE_LENGTH = 150


def review(trust: Trust, names: Collection[str]) -> str:
    """An overview of these files, and then each one whole. Those that can do the most lead."""
    names = _in_order(trust, names)
    lines = [*_overview(trust, names), *_consequences(trust)]
    if shown := [name for name in names if name in trust.files and trust.declarations(name)]:
        lines += ["", "The full text:"]
    for name in shown:
        text = trust.files[name].decode("utf-8-sig", errors="replace")
        lines.append(f"{_one_line(name)}:")
        lines += [f"  | {line}" for line in text.splitlines() if line.strip()]
    return "\n".join(lines)


def warnings(trust: Trust) -> Iterator[str]:
    """What is not in force, and why."""
    if trust.problem:
        some = "Some project settings" if trust.in_force else f"The settings of {trust.project}"
        yield f"{some} are ignored, as they cannot be trusted: {trust.problem}"
    elif ignored := _listed(trust, trust.files.keys() & trust.pending, ignored=True):
        why = "has changed since you trusted it" if trust.record.trusted else "is not trusted"
        yield (
            f"{trust.project} {why}, so {'some of ' if trust.in_force else ''}its settings are "
            f"ignored ({ignored}). Run pegboard trust, or pass --trust."
        )
    elif trust.pending:
        yield f"{trust.project} has lost a file since you trusted it. Run pegboard trust."
    yield from _lapses(trust)


def _listed(trust: Trust, names: Iterable[str], *, ignored: bool = False) -> str:
    """These files in a phrase. None is left out, but a folder may stand for many."""
    parts = []
    for folder, group in _grouped(trust, _in_order(trust, names)):
        if folder:
            parts.append(f"{len(group)} files in {folder}")
        elif ignored and trust.summary(group[0]).denials:
            parts.append(f"{group[0]} apart from its denials and asks")
        else:
            parts.append(group[0])
    return _one_line(", ".join(parts))


def _overview(trust: Trust, names: Sequence[str]) -> Iterator[str]:
    for folder, group in _grouped(trust, names):
        if folder:
            title, phrases = f"Each of {len(group)} files in {folder}", _meaning(trust, group[0])
        else:
            title, phrases = f"{group[0]}{_news(trust, group[0])}", _phrases(trust, group[0])
        if len(phrases) > MAX_PHRASES + 1:
            phrases[MAX_PHRASES:] = [f"and does {len(phrases) - MAX_PHRASES} more things"]
        if len(phrases) == 1:
            yield f"{_one_line(title)} {_short(phrases[0])}"
        else:
            yield _one_line(title)
            yield from (f"  {_short(phrase)}" for phrase in phrases)


def _phrases(trust: Trust, name: str) -> list[str]:
    if name not in trust.files:
        return ["is gone"]
    if not trust.declarations(name):
        return _meaning(trust, name)
    return list(trust.summary(name).does) or ["runs nothing and allows nothing"]


def _meaning(trust: Trust, name: str) -> list[str]:
    meanings = [each.meaning for each in trust.declarations(name)]
    return meanings or ["is only for other plugins or programs"]


def _news(trust: Trust, name: str) -> str:
    if not trust.record.trusted or name not in trust.files or trust.is_unchanged(name):
        return ""
    if not (before := trust.record.files.get(name)):
        return " (new)"
    return " (changed)" if before.sha256 else " (may have changed)"


def _consequences(trust: Trust) -> Iterator[str]:
    if trust.pending and (trust.in_force or trust.lapsed):
        yield from ("", "Until you trust this:", *_lapses(trust))
        if trust.in_force:
            yield f"These are unchanged and stay in force: {_listed(trust, trust.in_force)}."


def _lapses(trust: Trust) -> Iterator[str]:
    for name, guards in trust.lapsed.items():
        why = "has changed" if name in trust.files else "is gone"
        if trust.problem or not trust.record.files[name].sha256:
            why = "is no longer trusted"
        off = "; ".join(map(_short, guards))
        yield f"{_one_line(name)} {why}, so these guards of yours are OFF: {off}."
    if waiting := trust.files.keys() - trust.in_force.keys() - {*trust.pending}:
        yield (
            "These are unchanged, but may have relied on those guards, and are off too: "
            f"{_listed(trust, waiting, ignored=True)}."
        )


def _in_order(trust: Trust, names: Iterable[str]) -> list[str]:
    def place(name: str) -> tuple[float, str]:
        return min((each.order for each in trust.declarations(name)), default=float("inf")), name

    return sorted(names, key=place)


def _grouped(trust: Trust, names: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """A declared folder with its files, if they are many. Else no folder, and one file."""
    groups: dict[str, list[str]] = {}
    for name in names:
        declared = trust.declarations(name)
        folder = declared[0].path if declared else f"{name.partition('/')[0]}/"
        groups.setdefault(folder if name in trust.files else name, []).append(name)
    for folder, group in groups.items():
        yield from [(folder, group)] if len(group) > MAX_LISTED else [("", [n]) for n in group]


def _one_line(text: str) -> str:
    """A project's words must not pass for lines of the overview, or hide behind blank space."""
    return " ".join(text.split())


def _short(phrase: str) -> str:
    line = _one_line(phrase)
    return line if len(line) <= MAX_PHRASE_LENGTH else f"{line[:MAX_PHRASE_LENGTH]}…"
