"""The figures, as people read them."""

from collections import Counter

from pegboard import Session
from pegboard_costs._ledger import Ledger, Sum

HEADINGS = ("model", "for", "requests", "fresh", "cache read", "cache write", "output", "cost")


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
    rows = [HEADINGS, *((*key, *_cells(row)) for key, row in ledger.rows.items())]
    rows.append(("total", "", *_cells(ledger.total)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{'<' if i < 2 else '>'}{widths[i]}}" for i, cell in enumerate(row))
        for row in rows
    ]
    lines += ["", f"Context: {_context(session)}. Cache hit rate: {_hit_rate(ledger.total)}."]
    for cause, times in Counter(ledger.restarts).items():
        often = "once" if times == 1 else f"{times} times"
        lines.append(f"The cache started again {often} because {cause}.")
    for model in sorted(ledger.total.unpriced):
        lines.append(f'To price {model}, add [plugins.costs.prices."{model}"] to the config.')
    return "\n".join(lines)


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
