"""Adding up the log's charges, and noting what made the cache start again."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from pegboard import Charge, Compaction, Log, Prefix, Prices, Usage
from pegboard_costs._prices import PriceList
from pegboard_text import dollars


@dataclass
class Sum:
    requests: int = 0
    usage: Usage = field(default_factory=Usage)
    cost: float = 0
    unpriced: set[str] = field(default_factory=set)

    def add(self, charge: Charge, cost: float | None) -> None:
        self.requests += 1
        self.usage += charge.usage
        self.cost += cost or 0
        if cost is None:
            self.unpriced.add(charge.model)

    def __str__(self) -> str:
        if not self.unpriced:
            return dollars(self.cost)
        return f"{dollars(self.cost)} + unknown" if self.cost else "unknown"


class Ledger:
    """Each entry is read once, and only when a figure is wanted."""

    def open(self, log: Log, prices: Prices) -> None:
        self.prices = prices
        self.total, self.this_run = Sum(), Sum()
        self.rows: defaultdict[tuple[str, str], Sum] = defaultdict(Sum)
        self.restarts: list[str] = []
        self.estimates: set[str] = set()
        """A sentence on each model that is counted at another's price."""
        self.warned_of: set[str] = set()
        self._log, self._read, self._earlier = log, 0, len(log.entries)
        self._prefix: Prefix | None = None

    def update(self) -> "Ledger":
        for entry in self._log.entries[self._read :]:
            self._read += 1
            match entry.data:
                case Charge() as charge:
                    self._add(charge)
                case Compaction(compactors=names):
                    self.restarts.append(f"the history was rewritten by {', '.join(names) or '?'}")
                case Prefix() as prefix:
                    if self._prefix:
                        self.restarts.append(_difference(self._prefix, prefix))
                    self._prefix = prefix
        return self

    def _add(self, charge: Charge) -> None:
        cost = self.prices.cost(charge.model, charge.usage)
        if cost == 0 and not charge.usage.input and self.prices.cost(charge.model, Usage(1000)):
            cost = None  # The server gave no counts.
        if isinstance(self.prices, PriceList) and (other := self.prices.stand_in(charge.model)):
            self.estimates.add(f"{charge.model} has no listed price, so it is counted as {other}.")
        self.total.add(charge, cost)
        self.rows[charge.model, charge.purpose if charge.finished else "unfinished"].add(
            charge, cost
        )
        if self._read > self._earlier:
            self.this_run.add(charge, cost)


def _difference(old: Prefix, new: Prefix) -> str:
    if old.model != new.model:
        return f"the model became {new.model}"
    before, after = _parts(old), _parts(new)
    changed = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    return f"{', '.join(changed) or 'the order of the prompt'} changed"


def _parts(prefix: Prefix) -> Mapping[str, object]:
    layers: dict[str, object] = {f"the prompt layer {each.name}": each for each in prefix.layers}
    return layers | {f"the tool {tool.name}": tool for tool in prefix.tools}
