"""Reading what Anthropic's listing says of a model."""

from pegboard import Json

LEVELS = ("low", "medium", "high", "xhigh", "max")


def listed_facts(entry: Json) -> Json:
    """Fields of `Model`. A gateway's listing may have only some of this, or none."""

    def supports(*path: str) -> bool | None:
        found = entry.get("capabilities") or {}
        for key in path:
            found = found.get(key) or {}
        return found.get("supported")

    facts = {
        "context_window": entry.get("max_input_tokens"),
        "max_output_tokens": entry.get("max_tokens"),
        "images": supports("image_input"),
        "web_search": supports("server_tools", "web_search"),
    }
    off = ["none"] if supports("thinking", "types", "disabled") else []
    if supports("thinking", "types", "adaptive"):
        levels = [level for level in LEVELS if supports("effort", level)]
        return facts | {"efforts": [*off, *levels], "thinking_budget": False}
    if supports("thinking", "types", "enabled"):  # Any effort can be put as a budget.
        return facts | {"efforts": ["none", "minimal", *LEVELS], "thinking_budget": True}
    return facts | {"efforts": [] if supports("thinking") is False else None}
