"""A finished call as lines: its title with marks, its diffs, and what its view holds."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from pegboard._repl.paint import Painter, Span
from pegboard._types.messages import Call, Change, Result, View
from pegboard._types.views import view_of

START_LINES = 3
END_LINES = 6
NOTE_LINES = 30
DIFF_LINES = 40
VIEW_LINES = 200
NAMED_IN_A_RUN = 8

_COLOURS = {"ok": "green", "error": "red", "denied": "yellow", "interrupted": "yellow"}
_OUTCOMES = {"error": "failed", "denied": "refused", "interrupted": "interrupted"}
_KINDS = {"add": "new file", "delete": "deleted"}


def is_minor(result: Result) -> bool:
    view = view_of(result)
    return view.minor and result.status == "ok" and not (result.changes or view.notes)


def paint_run(paint: Painter, run: Sequence[tuple[Call, Result]]) -> list[str]:
    """Minor calls, gathered by the first words of their titles: `read a, b · grep c`."""
    subjects: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for call, result in run:
        verb, _, subject = call.summary.partition(" ")
        marks = ", ".join(view_of(result).marks)
        subjects[verb][f"{subject} ({marks})".strip() if marks else subject] += 1
    spans: list[Span] = []
    for verb, found in subjects.items():
        counted = (name if count == 1 else f"{name} {count} times" for name, count in found.items())
        names = [name.strip() for name in counted if name]
        more = f" and {len(names) - NAMED_IN_A_RUN} more" if names[NAMED_IN_A_RUN:] else ""
        listed = f" {', '.join(names[:NAMED_IN_A_RUN])}{more}".rstrip()
        spans += [(" · " if spans else "", "dim"), (verb, "bold"), (listed, "")]
    return paint.spans(spans, ("• ", "dim"))


def paint_title(paint: Painter, call: Call, colour: str, marks: Sequence[Span] = ()) -> list[str]:
    verb, space, subject = call.summary.partition(" ")
    return paint.spans([(verb, "bold"), (space + subject, ""), *marks], ("• ", colour))


def paint_result(paint: Painter, call: Call, result: Result) -> list[str]:
    view, colour = view_of(result), _COLOURS[result.status]
    words = view.marks
    if result.status != "ok" and not (words and result.status == "error"):
        words = (_OUTCOMES[result.status], *words)
    marks = _change_marks(result.changes)
    for word in words:
        marks += [(" · ", "dim"), (word[:200], "dim" if result.status == "ok" else colour)]
    lines = paint_title(paint, call, colour, marks)
    for change in result.changes[:DIFF_LINES]:
        lines += _diff(paint, change, call, len(result.changes))
    lines += _more(paint, len(result.changes) - DIFF_LINES, "more file")
    lines += _body(paint, view, "" if result.status == "error" else "dim")
    if notes := [line[:500] for line in view.notes.split("\n") if line]:
        lines += paint.text("\n".join(notes[:NOTE_LINES]), "dim", "  ")
    return lines + _more(paint, len(notes) - NOTE_LINES)


def label_of(change: Change) -> str:
    """A file as its diff names it, which is from the working folder."""
    headers = [line[4:] for line in change.diff.split("\n", 2)[:2] if line[:4] in ("--- ", "+++ ")]
    return next((name for name in reversed(headers) if name != "/dev/null"), change.path)


def _change_marks(changes: Sequence[Change]) -> list[Span]:
    signs = [line[:1] for change in changes for line in change.diff.split("\n")[2:]]
    marks: list[Span] = []
    if len(changes) == 1 and changes[0].kind in _KINDS:
        marks.append((f" · {_KINDS[changes[0].kind]}", "dim"))
    counts = [(f" {s}{signs.count(s)}", c) for s, c in (("+", "green"), ("-", "red")) if s in signs]
    return [*marks, (" ·", "dim"), *counts] if counts else marks


def _diff(paint: Painter, change: Change, call: Call, files: int) -> list[str]:
    body = change.diff.removesuffix("\n").split("\n")
    room = 2 + DIFF_LINES // files  # The two are the header.
    shown = "\n".join(line if len(line) <= 500 else f"{line[:500]}…" for line in body[:room])
    named = files > 1 or label_of(change) not in call.summary
    return paint.diff(shown, "  ", named) + _more(paint, len(body) - room)


def _body(paint: Painter, view: View, style: str) -> list[str]:
    if not view.body.strip() or view.minor:
        return []
    body = view.body.strip("\n").split("\n")
    room = VIEW_LINES
    if view.folded:
        room = END_LINES if view.tail else START_LINES
    if len(body) == room + 1:  # To say that one line is hidden takes a line too.
        room += 1
    kept = [line[:2000] for line in (body[-room:] if view.tail else body[:room])]
    if view.folded and view.syntax == "text":
        # The last line of a command or an error is most often the one that matters.
        whole = [kept.pop()[:1000]] if view.tail else []
        lines = [paint.text(line, style, "  ", one_line=True)[0] for line in kept]
        lines += paint.text(whole[0], "", "  ") if whole else []
    else:
        lines = paint.view("\n".join(kept), view.syntax)
    if view.tail:
        return _more(paint, len(body) - room, "earlier line") + lines
    return lines + _more(paint, len(body) - room)


def _more(paint: Painter, count: int, what: str = "more line") -> list[str]:
    plural = "s" if count > 1 else ""
    return paint.text(f"… {count} {what}{plural}", "dim", "  ") if count > 0 else []
