"""Fetching the policy. This is a process of its own, so that it neither slows nor needs a run."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from pegboard import ConfigError, replace_file
from pegboard_fleet._copy import Copy
from pegboard_fleet._signed import MAX_BYTES, require_successor, verify
from pegboard_http import http_client

FETCH_SECONDS = 15


def refresh(copy: Copy) -> None:
    try:
        data = asyncio.run(_download(copy.url))
        with FileLock(copy.path.with_suffix(".lock"), timeout=FETCH_SECONDS):
            _keep(copy, data)
        problem = ""
    except (ConfigError, OSError) as error:
        problem = str(error)
    with suppress(OSError):
        copy.attempt.write_text(problem, encoding="utf-8")


def _keep(copy: Copy, data: bytes) -> None:
    try:
        require_successor(verify(data, copy.keys, copy.min_serial), copy.read())
    except ConfigError as error:
        raise ConfigError(f"What the server sent {error}.") from error
    replace_file(copy.path.resolve(), data)


async def _download(url: str) -> bytes:
    import httpx  # after `pegboard_http`, which makes this import quicker

    data = b""
    try:
        async with (
            asyncio.timeout(FETCH_SECONDS),
            http_client(url, os.environ, follow_redirects=True, timeout=None) as client,
            client.stream("GET", url) as response,
        ):
            if response.status_code != 200:
                raise ConfigError(f"The server answered with status {response.status_code}.")
            async for chunk in response.aiter_bytes():
                if len(data := data + chunk) > MAX_BYTES:
                    raise ConfigError(f"What the server sent is over {MAX_BYTES >> 20} MiB.")
    except TimeoutError:
        raise ConfigError(f"The server did not answer within {FETCH_SECONDS} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ConfigError(f"The server cannot be reached: {error}") from error
    return data


if __name__ == "__main__":
    folder, *others = json.load(sys.stdin)
    refresh(Copy(Path(folder), *others))
