"""How every request starts: the system prompt and the list of tools."""

from pegboard._plugins.dispatch import Hooks, Warn
from pegboard._types.entries import Prefix, PromptLayer
from pegboard._types.models import ToolSpec


def build_prefix(
    model: str, specs: tuple[ToolSpec, ...], hooks: Hooks, warn: Warn, known: Prefix | None
) -> Prefix:
    layers = _in_order(hooks.supplies("prompt_layers", PromptLayer, warn))
    layers = _in_order(hooks.rewrite_list("layers", layers, PromptLayer, warn))
    if known and len(known.tools) == len(specs) and all(spec in specs for spec in known.tools):
        specs = known.tools  # A new order alone is not worth losing the cache for.
    return Prefix(model, tuple(layers), specs)


def _in_order(layers: list[PromptLayer]) -> list[PromptLayer]:
    return sorted((layer for layer in layers if layer.text), key=lambda layer: layer.order)
