"""Shares of a whole, as a chart in plain text."""

from collections.abc import Callable, Mapping

CELLS = 20
MAX_ROWS = 14


def bars(amounts: Mapping[str, float], spell: Callable[[float], str]) -> list[str]:
    """A line for each amount, the largest first. `spell` writes one. The smallest share a line."""
    rows = sorted(((name, n) for name, n in amounts.items() if n > 0), key=lambda row: -row[1])
    total = sum(amount for _, amount in rows)
    if rows[MAX_ROWS:]:
        rest = rows[MAX_ROWS - 1 :]
        rows[MAX_ROWS - 1 :] = [(f"{len(rest)} others", sum(amount for _, amount in rest))]
    width = max((len(spell(amount)) for _, amount in rows), default=0)
    return [
        f"{_bar(amount / total)} {amount / total:>4.0%}  {spell(amount):>{width}}  {name}"
        for name, amount in rows
    ]


def _bar(share: float) -> str:
    whole, eighths = divmod(max(round(share * CELLS * 8), 1), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths]).rstrip().ljust(CELLS)
