"""What a project's files of rules hold, for the user who is asked to trust them."""

from pegboard import FileSummary
from pegboard_text import read_json

RULES = "decides which commands run without asking"


def summarize_rules(data: bytes) -> FileSummary:
    """A rule that does not allow has to name its decision."""
    guards = b"forbidden" in data or b"prompt" in data
    return FileSummary([RULES], ["its rules that forbid or ask"] if guards else [])


def summarize_settings(data: bytes) -> FileSummary:
    permissions = read_json(data).values.get("permissions") or {}
    allow, ask, deny = (permissions.get(key) or [] for key in ("allow", "ask", "deny"))
    does = [f"allows without asking: {', '.join(allow)}"] if allow else []
    denials = [*(f"deny {rule}" for rule in deny), *(f"ask {rule}" for rule in ask)]
    if denials:
        does.append(f"has denials and asks ({len(denials)}), which hold even without trust")
    return FileSummary(does, denials=denials)
