"""Amounts of money."""


def dollars(amount: float | None) -> str:
    """As in `$1,234.50`. A small amount gets more decimals, and None is `unknown`."""
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"
