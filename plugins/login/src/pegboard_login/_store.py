"""Stored keys. One private file lists them all, so the keyring is asked only for one in use."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

from pegboard import Board, ConfigError, replace_file
from pegboard_login import _keyring

FORMAT = 1
LOCK_SECONDS = 30


@dataclass(frozen=True)
class Login:
    """It has either the `key` itself, or its `account` in the keyring and its `pad`."""

    provider: str
    address: str
    key: str = ""
    account: str = ""
    pad: str = ""


class Keys:
    """A `KeyStore`."""

    def __init__(self, board: Board) -> None:
        self.path = board.folders.data / "keys.json"
        self._from_keyring: dict[Login, str] = {}

    def stored_keys(self, provider: str) -> Mapping[str, str]:
        return {each.address: self.place(each) for each in self.all() if each.provider == provider}

    async def read_key(self, provider: str, address: str) -> str:
        logins = {(each.provider, each.address): each for each in self.all()}
        if not (login := logins.get((provider, address))):
            raise ConfigError(f"{provider} has no stored key. Run: {self.login_advice(provider)}")
        if login.account and login not in self._from_keyring:
            try:
                self._from_keyring[login] = await _keyring.get(login.account, login.pad)
            except _keyring.KeyringError as error:
                raise ConfigError(
                    f"The key of {provider} cannot be read: {error}. "
                    f"To keep it in a file instead, run: {self.login_advice(provider)} --file"
                ) from None
        return login.key or self._from_keyring[login]

    def login_advice(self, provider: str) -> str:
        return f"pegboard login {provider}"

    def place(self, login: Login) -> str:
        return "the system keyring" if login.account else str(self.path)

    def all(self) -> list[Login]:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] != FORMAT:
                raise ConfigError(f"{self.path} is in a format that this Pegboard cannot read.")
            logins = [Login(**each) for each in stored["logins"]]
            if not all((each.key or each.account) and _is_text(each) for each in logins):
                raise ValueError
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise ConfigError(f"{self.path}: {error.strerror}.") from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ConfigError(f"{self.path} is damaged. Delete it, and log in again.") from None
        return logins

    async def save(self, provider: str, address: str, key: str, *, in_file: bool) -> str:
        """Says where it went."""
        self.all()  # A file that cannot be read is never written over.
        login, why = Login(provider, address, key), ""
        if not in_file:
            # A new account each time, so that the old key is whole until the file names the new.
            account = f"{provider} {os.urandom(4).hex()}"
            try:
                login = Login(provider, address, "", account, await _keyring.put(account, key))
            except _keyring.KeyringError as error:
                why = f", as {error}"
        left = await self._replace(lambda x: (x.provider, x.address) == (provider, address), login)
        private = "" if login.account else " Only you can read that file."
        return f"The key for {address} is in {self.place(login)}{why}.{private}{left}"

    async def remove(self, provider: str) -> str:
        left = await self._replace(lambda login: login.provider == provider)
        return f"The stored key of {provider} is removed. It stays valid until you revoke it.{left}"

    async def _replace(self, is_old: Callable[[Login], bool], *new: Login) -> str:
        """Says what could not be cleared away."""
        from filelock import FileLock

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock"), timeout=LOCK_SECONDS):
            before = self.all()
            after = [*(each for each in before if not is_old(each)), *new]
            text = json.dumps({"format": FORMAT, "logins": list(map(asdict, after))}, indent=2)
            if self.path.exists():
                self.path.chmod(0o600)  # A restored backup may have lost its mode.
            replace_file(self.path.resolve(), text.encode(), 0o600)
        left = ""
        for old in (each for each in before if is_old(each) and each.account):
            try:
                await _keyring.delete(old.account)
            except _keyring.KeyringError as error:
                left += f' The keyring may keep "{old.account}", which is now useless: {error}.'
        return left


def _is_text(login: Login) -> bool:
    return all(isinstance(value, str) for value in vars(login).values())
