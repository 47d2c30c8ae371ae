"""The system keyring.

Any program of the user's can ask it for a secret, and not every sandbox can stop that. So it gets a
key only after that has been masked with a one-time pad, which stays in a file that the agent cannot
read. Neither half is of use alone.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from pegboard import ConfigError

T = TypeVar("T")

SERVICE = "pegboard"
UNLOCK_SECONDS = 60


class KeyringError(ConfigError):
    pass


async def put(account: str, key: str) -> str:
    """Returns the pad."""
    pad = os.urandom(len(key)).hex()
    masked = _xor(key.encode(), pad).hex()
    await _use(lambda keyring: keyring.set_password(SERVICE, account, masked))
    await get(account, pad)  # The null backend takes anything, and keeps nothing.
    return pad


async def get(account: str, pad: str) -> str:
    masked = await _use(lambda keyring: keyring.get_password(SERVICE, account))
    try:
        return _xor(bytes.fromhex(masked or ""), pad).decode("ascii")
    except ValueError:
        raise KeyringError("the system keyring does not hold it") from None


async def delete(account: str) -> None:
    await _use(lambda keyring: keyring.delete_password(SERVICE, account))


def _xor(data: bytes, pad: str) -> bytes:
    return bytes(a ^ b for a, b in zip(data, bytes.fromhex(pad), strict=True))


async def _use(work: Callable[[Any], T]) -> T:
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        import keyring

        try:
            outcome.set_result(work(keyring))
        except keyring.errors.NoKeyringError:
            outcome.set_exception(KeyringError("no system keyring is running here"))
        except Exception as error:  # Each backend has errors of its own.
            outcome.set_exception(KeyringError(f"the system keyring failed: {error}".rstrip(".")))

    # A daemon, as a keyring that waits to be unlocked must not hold up the exit.
    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(outcome), UNLOCK_SECONDS)
    except TimeoutError:
        raise KeyringError(f"the system keyring did not answer in {UNLOCK_SECONDS} s") from None
