"""The arguments that Codex's SDK passes, in Pegboard's words."""

import json
from collections.abc import Sequence

from pegboard import Board, ConfigError, Rules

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
            for setting in _settings(board, next(words, "")):
                ours += [word, setting]
        elif word != "--skip-git-repo-check":  # Undo needs no repository.
            ours.append("--json" if word == "--experimental-json" else word)
    for provider in ("openai", "openai-compatible") if board.environ.get(KEY_VARIABLE) else ():
        ours[1:1] = ["--config", f"plugins.openai.endpoints.{provider}.key_variable={KEY_VARIABLE}"]
    return ours


def _settings(board: Board, assignment: str) -> list[str]:
    key, _, value = assignment.partition("=")
    if key == "web_search":
        return _tool_rule(board, key, is_denied=value == '"disabled"')
    if (key, value) == ("approval_policy", '"on-failure"'):
        return ["approval=on-request"]
    return [f"{KEYS.get(key, key)}={value}"]


def _tool_rule(board: Board, tool: str, is_denied: bool) -> list[str]:
    """An allowance that no plugin takes is harmless: the call is then refused, with the reason."""
    kind = "deny.tools" if is_denied else "allow.tools"
    keys = [key for service in board.services(Rules) if (key := service.rule_key(kind))]
    if is_denied and not keys:
        raise ConfigError(f"{tool} cannot be disabled, as no plugin enforces {kind} rules.")
    return [f"{key}={json.dumps([tool])}" for key in keys]
