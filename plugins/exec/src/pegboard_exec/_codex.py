"""The arguments that Codex's SDK passes, in Pegboard's words."""

import json
from collections.abc import Sequence

from pegboard import Board

KEYS = {
    "openai_base_url": "base_url",
    "model_reasoning_effort": "effort",
    "approval_policy": "approval",
    "sandbox_workspace_write.network_access": "network",
}
KEY_VARIABLE = "CODEX_API_KEY"


def from_codex(board: Board, argv: Sequence[str]) -> list[str]:
    """The SDK, and nothing else, says `--experimental-json`."""
    if "--experimental-json" not in argv:
        return list(argv)
    ours, words = [], iter(argv)
    for word in words:
        if word == "--thread-source":
            next(words, None)
        elif word == "--model":
            name = next(words, "")
            ours += [word, name if "/" in name else f"openai/{name}"]
        elif word == "--config":
            ours += [word, _setting(next(words, ""))]
        elif word != "--skip-git-repo-check":  # Undo needs no repository.
            ours.append("--json" if word == "--experimental-json" else word)
    for provider in ("openai", "openai-compatible") if board.environ.get(KEY_VARIABLE) else ():
        ours[1:1] = ["--config", f"plugins.openai.endpoints.{provider}.key_variable={KEY_VARIABLE}"]
    return ours


def _setting(assignment: str) -> str:
    key, _, value = assignment.partition("=")
    if key == "web_search":
        decision = "deny" if value == '"disabled"' else "allow"
        return f"plugins.permissions.{decision}.tools={json.dumps([key])}"
    if (key, value) == ("approval_policy", '"on-failure"'):
        return "approval=on-request"
    return f"{KEYS.get(key, key)}={value}"
