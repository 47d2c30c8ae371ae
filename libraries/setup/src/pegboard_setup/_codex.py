"""Codex's `config.toml`."""

import tomllib

from pegboard import Json, not_utf8

CODEX_CONFIG = ".codex/config.toml"
"""A project's file. Declare it as a `ProjectFile` if you use it."""

RENAMED = {
    "http_headers": "headers",
    "startup_timeout_sec": "connect_timeout",
    "tool_timeout_sec": "call_timeout",
}
SAME = ("command", "args", "env", "cwd", "url", "enabled", "enabled_tools", "disabled_tools")


def read_codex_config(data: bytes) -> Json:
    """Raises `ValueError` with the cause."""
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(not_utf8(error)) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML: {error}") from error


def codex_server(table: Json) -> tuple[Json, list[str]]:
    """One of its `mcp_servers` as an entry of `.mcp.json`, and the keys that have no equal there.

    Raises `ValueError` if it has the wrong form.
    """
    try:
        rest = dict(table)
        entry = {key: rest.pop(key) for key in SAME if key in rest}
        entry |= {ours: rest.pop(key) for key, ours in RENAMED.items() if key in rest}
        passed = {name: f"${{{name}:-}}" for name in rest.pop("env_vars", ())}
        headers = {key: f"${{{name}}}" for key, name in rest.pop("env_http_headers", {}).items()}
        if name := rest.pop("bearer_token_env_var", None):
            headers["Authorization"] = f"Bearer ${{{name}}}"
        for key, more in (("env", passed), ("headers", headers)):
            if more:
                entry[key] = more | entry.get(key, {})
    except (TypeError, AttributeError) as error:
        raise ValueError(
            "its variables and headers do not have the form that Codex takes"
        ) from error
    return entry, list(rest)
