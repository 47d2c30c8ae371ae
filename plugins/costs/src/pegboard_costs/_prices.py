"""The user's own prices, and otherwise those that ship with genai-prices. Nothing is fetched."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from pegboard import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# Our providers and LiteLLM's, as genai-prices names them. A model is never looked up by its name
# alone: on somebody's own server it would get the price of a vendor that is not being paid.
VENDORS = {
    **{name: name for name in ("anthropic", "deepseek", "groq", "mistral", "openai", "openrouter")},
    "gemini": "google",
    "xai": "x-ai",
}
LITELLM_VENDORS = {
    **{name: name for name in ("azure", "cerebras", "cohere", "databricks", "perplexity")},
    "bedrock": "aws",
    "fireworks_ai": "fireworks",
    "together_ai": "together",
    "vertex_ai": "google",
    **VENDORS,
}


def check_amount(name: str, amount: float | None) -> None:
    if not 0 <= (amount or 0) < float("inf"):
        raise ValueError(f"{name} must be a number of dollars, from 0 up")


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. Without a price of its own, the cache costs `input`."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        for name, amount in vars(self).items():
            check_amount(name, amount)

    def of(self, usage: Usage) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        cached = usage.cache_read * read + usage.cache_write * write
        return (usage.fresh * self.input + cached + usage.output * self.output) / 1e6


class PriceList:
    thread_safe = True

    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = {**own, "local/*": own.get("local/*", Price(0, 0))}
        self._windows: dict[str, int | None] = {}

    def cost(self, model: str, usage: Usage) -> float | None:
        fits = (price for pattern, price in self._own.items() if fnmatchcase(model, pattern))
        if price := self._own.get(model) or next(fits, None):
            return price.of(usage)
        found = _look_up(model, usage)
        # The list has some models whose price it does not know.
        priced = found and any(value is not None for value in vars(found.model_price).values())
        return float(found.total_price) if found and (priced or model.endswith(":free")) else None

    def context_window(self, model: str) -> int | None:
        if model not in self._windows:
            found = _look_up(model, Usage())
            self._windows[model] = found.model.context_window if found else None
        return self._windows[model]


def _look_up(model: str, usage: Usage) -> PriceCalculation | None:
    vendors = LITELLM_VENDORS if model.startswith("litellm/") else VENDORS
    provider, _, model_id = model.removeprefix("litellm/").partition("/")
    if provider not in vendors:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,  # Its input includes the cache.
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
    )
    try:
        return genai_prices.calc_price(counts, model_id, provider_id=vendors[provider])
    except (LookupError, ValueError):
        return None
