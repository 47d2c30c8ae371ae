"""Getting a key, and keeping it out of everything that is shown or stored."""

import os
import re
from collections.abc import Iterable

from pegboard import ConfigError, Session
from pegboard_openai._endpoint import Endpoint

MAX_OUTPUT_BYTES = 1 << 20
COMMAND_SECONDS = 60
SHORTEST_SECRET = 8


async def find_key(session: Session, name: str, endpoint: Endpoint) -> str:
    """Empty if the endpoint needs none."""
    if endpoint.key_command:
        source = f"The key_command of {name}"
        key = await _run(session, endpoint.key_command, source)
    elif endpoint.key_variable:
        source = endpoint.key_variable
        if not (key := session.board.environ.get(source, "").strip()):
            raise ConfigError(f"{name} needs a key. Set {source}, or key_command in the config.")
    else:
        return ""
    if not re.fullmatch(r"[!-~]+", key):
        raise ConfigError(f"{source} does not give a key: one word of plain ASCII.")
    return key


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return text


async def _run(session: Session, command: str, source: str) -> str:
    # It is the user's own command and needs their keychain, so it runs outside the sandbox, and
    # away from the workspace, whose files the agent can write.
    home = session.board.folders.config
    home.mkdir(parents=True, exist_ok=True)
    argv = ["cmd", "/c", command] if os.name == "nt" else ["/bin/sh", "-c", command]
    process = await session.processes.start(
        argv, cwd=home, env=session.board.environ, pipes=True, unconfined=True
    )
    assert process.stdin
    process.stdin.close()
    output = bytearray()

    def keep(data: bytes) -> None:
        output.extend(data[: MAX_OUTPUT_BYTES - len(output)])  # Only the first line is wanted.

    status = await process.communicate(keep, COMMAND_SECONDS)
    if status is None:
        raise ConfigError(f"{source} took over {COMMAND_SECONDS} seconds.")
    if status:  # What it printed is not shown, as that may hold the key.
        raise ConfigError(f"{source} failed with status {status}. Run it yourself to see why.")
    return output.decode(errors="replace").strip().partition("\n")[0].strip()
