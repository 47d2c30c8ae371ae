"""The figures, as people read them."""

from collections import Counter

from pegboard import Session
from pegboard_costs._causes import by_cause
from pegboard_costs._ledger import Ledger, Sum
from pegboard_text import bars, dollars

HEADINGS = ("", "requests", "fresh", "cache read", "cache write", "output", "cost")


def status(session: Session) -> str:
    total = session.state(Ledger).update().total
    if not total.requests:
        return ""
    cost = f"cost {total}" if total.unpriced else str(total)
    return f"{cost} · context {_context(session)} · cache {_hit_rate(total)}"


def report(session: Session) -> str:
    ledger = session.state(Ledger).update()
    if not ledger.total.requests:
        return "No request has been made yet."
    lines = _table(ledger)
    lines += ["", *_chart(session, ledger)]
    lines += ["", f"Context: {_context(session)}. Cache hit rate: {_hit_rate(ledger.total)}."]
    if searches := ledger.total.usage.searches:
        lines.append(f"Web searches, which are counted in the cost: {searches:,}.")
    lines += sorted(ledger.estimates)
    for cause, times in Counter(ledger.restarts).items():
        often = "once" if times == 1 else f"{times} times"
        lines.append(f"The cache started again {often} because {cause}.")
    for model in sorted(ledger.total.unpriced):
        lines.append(f'To price {model}, add [plugins.costs.prices."{model}"] to the config.')
    return "\n".join(lines)


def _chart(session: Session, ledger: Ledger) -> list[str]:
    """In tokens, unless everything has a price."""
    entries, prices = session.log.entries, ledger.prices
    if ledger.total.cost and not ledger.total.unpriced:
        spent = by_cause(entries, lambda model, usage: prices.cost(model, usage) or 0)
        return ["Where the money went, by estimate:", *bars(spent, dollars)]
    used = by_cause(entries, lambda model, usage: usage.input + usage.output)
    return ["Where the tokens went, by estimate:", *bars(used, lambda count: f"{count:,.0f}")]


def _table(ledger: Ledger) -> list[str]:
    """A model's name has a line to itself, so that the figures fit 80 columns."""
    rows = {key: (f" {key[1]}", *_cells(row)) for key, row in ledger.rows.items()}
    total = ("total", *_cells(ledger.total))
    widths = [max(map(len, column)) for column in zip(HEADINGS, total, *rows.values(), strict=True)]

    def line(cells: tuple[str, ...]) -> str:
        return "  ".join([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])])

    lines = [line(HEADINGS)]
    for model in dict.fromkeys(model for model, _ in rows):
        lines += [model, *(line(cells) for key, cells in rows.items() if key[0] == model)]
    return [*lines, line(total)]


def _cells(row: Sum) -> tuple[str, ...]:
    usage = row.usage
    counts = (row.requests, usage.fresh, usage.cache_read, usage.cache_write, usage.output)
    return (*(f"{count:,}" for count in counts), str(row))


def _context(session: Session) -> str:
    size, model = session.context_size, session.model
    window = model.context_window or session.state(Ledger).prices.context_window(model.name)
    return f"{size / window:.0%} of {window:,}" if window else f"{size:,} tokens"


def _hit_rate(total: Sum) -> str:
    return f"{total.usage.cache_read / (total.usage.input or 1):.0%}"
