"""A signed policy: a first line with an Ed25519 signature of the rest, which is TOML."""

import base64
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from pegboard import ConfigError, Json

FORMAT = 1
MAX_BYTES = 1 << 20
# What precedes an Ed25519 key in the line between a PEM file's markers. Parsing that with
# `cryptography.serialization` would more than double what a start has to import.
KEY_PREFIX = "MCowBQYDK2VwAyEA"


class Signed(NamedTuple):
    serial: int
    expires: datetime | None
    values: Json
    data: bytes

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.now(UTC)


def public_key(text: str) -> Ed25519PublicKey:
    """From the whole of a PEM file, or the line between its markers."""
    line = "".join(re.sub("-----[A-Z ]+-----", "", text).split())
    with suppress(ValueError):
        if line.startswith(KEY_PREFIX):
            raw = base64.b64decode(line.removeprefix(KEY_PREFIX), validate=True)
            return Ed25519PublicKey.from_public_bytes(raw)
    raise ConfigError(
        "fleet.keys takes Ed25519 public keys, as `openssl pkey -pubout` prints them."
    )


def verify(data: bytes, keys: Sequence[str], min_serial: int) -> Signed:
    """Raises `ConfigError` with what is wrong, as a phrase that follows "The policy"."""
    first, _, body = data.partition(b"\n")
    if not (found := re.fullmatch(rb"# signature: ([A-Za-z0-9+/]{86}==)\r?", first)):
        raise ConfigError("has no signature on its first line")
    if not any(_is_signed(public_key(key), base64.b64decode(found[1]), body) for key in keys):
        raise ConfigError("was changed after it was signed, or was signed with another key")
    try:
        values = tomllib.loads(body.decode("utf-8-sig"))
    except ValueError as error:
        raise ConfigError(f"is not valid TOML: {error}") from error
    if (version := values.pop("format", FORMAT)) != FORMAT:
        raise ConfigError(f"is in format {version!r}, and this Pegboard reads {FORMAT}")
    serial, expires = values.pop("serial", None), values.pop("expires", None)
    if type(serial) is not int:
        raise ConfigError("needs a whole number as its serial")
    if serial < min_serial:
        raise ConfigError(f"has the serial {serial}, which is older than {min_serial}")
    if expires is not None and not (isinstance(expires, datetime) and expires.tzinfo):
        raise ConfigError("needs a time like 2030-01-31T00:00:00Z as its expires")
    return Signed(serial, expires, values, data)


def _is_signed(key: Ed25519PublicKey, signature: bytes, body: bytes) -> bool:
    try:
        key.verify(signature, body)
    except InvalidSignature:
        return False
    return True
