"""What a session costs: prices, a live total, `/cost` and `--max-cost`."""

from dataclasses import dataclass, field, replace

from pegboard import Board, Command, Flag, Prices, ReplPart, Session, Stop, hookimpl
from pegboard_costs._ledger import Ledger
from pegboard_costs._prices import Price, PriceList, check_amount
from pegboard_costs._report import report, status
from pegboard_text import dollars

__all__: list[str] = []


@dataclass(frozen=True)
class Settings:
    max_cost: float | None = None
    prices: dict[str, Price] = field(default_factory=dict)
    """By PROVIDER/MODEL, in which * stands for anything."""

    def __post_init__(self) -> None:
        check_amount("max_cost", self.max_cost)


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_cli() -> list[Flag]:
    return [Flag("--max-cost", "plugins.costs.max_cost", "stop once this much is spent", "USD")]


@hookimpl
def pegboard_services(board: Board) -> list[object]:
    return [PriceList(board.settings(Settings).prices)]


@hookimpl
def pegboard_session(session: Session) -> None:
    if prices := session.board.service(Prices):
        session.state(Ledger).open(session.log, prices)


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    return [
        Command("cost", "show tokens, cost and cache use", lambda _: report(session), at_once=True)
    ]


@hookimpl(optionalhook=True)
def pegboard_sharing_status(session: Session) -> str:
    return status(session)


@hookimpl
def pegboard_repl(session: Session) -> list[ReplPart]:
    return [ReplPart(status=lambda: status(session))]


@hookimpl(tryfirst=True)  # before a compactor can spend more
def pegboard_before_request(session: Session) -> Stop | None:
    _learn_window(session)
    return _over_budget(session)


def _learn_window(session: Session) -> None:
    # The price list is slow to load, so the first request does not wait for it.
    if session.model.context_window is None and session.log.usage.input:
        window = session.state(Ledger).prices.context_window(session.model.name)
        if window:
            session.model = replace(session.model, context_window=window)


@hookimpl(optionalhook=True)
def pegboard_goal_dollars_left(session: Session) -> float | None:
    if (limit := session.board.settings(Settings).max_cost) is None:
        return None
    return max(limit - session.state(Ledger).update().this_run.cost, 0)


def _over_budget(session: Session) -> Stop | None:
    """What a sub-agent spends is in the ledger of each session above it, under each one's limit."""
    if (limit := session.board.settings(Settings).max_cost) is not None:
        ledger = session.state(Ledger).update()
        spent = ledger.this_run
        for estimate in sorted(ledger.estimates - ledger.warned_of):
            ledger.warned_of.add(estimate)
            session.warn(estimate)
        if spent.unpriced:
            unknown = min(spent.unpriced)
            return Stop(
                f"The price of {unknown} is unknown, so the cost limit cannot be kept. "
                f'Give it in [plugins.costs.prices."{unknown}"].'
            )
        if spent.cost >= limit:
            return Stop(f"Stopped at the cost limit of {dollars(limit)}: {spent} is spent.")
    return _over_budget(session.parent) if session.parent else None
