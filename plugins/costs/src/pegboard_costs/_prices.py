"""The user's own prices, and otherwise those that ship with genai-prices. Nothing is fetched."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING

from pegboard import Usage
from pegboard_llm import nearest_model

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
SEARCH_PRICE = 10  # dollars a thousand, at both Anthropic and OpenAI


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
    search: float = SEARCH_PRICE
    """For a thousand of the vendor's web searches."""

    def __post_init__(self) -> None:
        for name, amount in vars(self).items():
            check_amount(name, amount)

    def of(self, usage: Usage) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        cached = usage.cache_read * read + usage.cache_write * write
        tokens = (usage.fresh * self.input + cached + usage.output * self.output) / 1e6
        return tokens + usage.searches * self.search / 1000


class PriceList:
    thread_safe = True

    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = {**own, "local/*": own.get("local/*", Price(0, 0))}

    def cost(self, model: str, usage: Usage) -> float | None:
        if price := self._own_price(model):
            return price.of(usage)
        if not (found := _look_up(self.stand_in(model) or model, usage)):
            return None
        # The list has some models whose price it does not know.
        priced = any(value is not None for value in vars(found.model_price).values())
        is_known = priced or model.endswith(":free")
        return float(found.total_price) + usage.searches * SEARCH_PRICE / 1000 if is_known else None

    def context_window(self, model: str) -> int | None:
        found = _listed(model)
        return found.model.context_window if found else None

    def stand_in(self, model: str) -> str | None:
        """For a model that is newer than the list, the earlier version whose price it gets."""
        return None if self._own_price(model) or _listed(model) else _earlier_version(model)

    def _own_price(self, model: str) -> Price | None:
        fits = (price for pattern, price in self._own.items() if fnmatchcase(model, pattern))
        return self._own.get(model) or next(fits, None)


def _vendor_and_id(model: str) -> tuple[str | None, str]:
    vendors = LITELLM_VENDORS if model.startswith("litellm/") else VENDORS
    provider, _, model_id = model.removeprefix("litellm/").partition("/")
    return vendors.get(provider), model_id


@cache
def _listed(model: str) -> PriceCalculation | None:
    return _look_up(model, Usage())


@cache
def _earlier_version(model: str) -> str | None:
    vendor, model_id = _vendor_and_id(model)
    if not vendor or ":" in model_id:  # A tag such as :free or :batch changes the price.
        return None
    from genai_prices.data_snapshot import get_snapshot

    providers = (each for each in get_snapshot().providers if each.id == vendor)
    ids = [each.id for provider in providers for each in provider.models if ":" not in each.id]
    earlier = nearest_model(model_id, ids, same_line=True)
    return earlier and model.removesuffix(model_id) + earlier


def _look_up(model: str, usage: Usage) -> PriceCalculation | None:
    vendor, model_id = _vendor_and_id(model)
    if not vendor:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,  # Its input includes the cache.
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
    )
    try:
        return genai_prices.calc_price(counts, model_id, provider_id=vendor)
    except (LookupError, ValueError):
        return None
