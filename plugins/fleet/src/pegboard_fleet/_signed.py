"""A signed policy: a first line with an Ed25519 signature of the rest, which is TOML."""

import base64
import codecs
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
SIGNATURE = b"# signature:"


class Signed(NamedTuple):
    serial: int
    expires: datetime | None
    values: Json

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
    first, _, body = data.removeprefix(codecs.BOM_UTF8).partition(b"\n")
    if not (found := re.fullmatch(SIGNATURE + rb" ([A-Za-z0-9+/]{86}==)\r?", first)):
        raise ConfigError(_why_unsigned(data))
    if not any(_is_signed(public_key(key), base64.b64decode(found[1]), body) for key in keys):
        raise ConfigError("was changed after it was signed, or was signed with another key")
    return parse(body, min_serial)


def has_signature(data: bytes) -> bool:
    return data.removeprefix(codecs.BOM_UTF8).startswith(SIGNATURE)


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d at %H:%M:%S} UTC"


def require_successor(new: Signed, old: Signed | None) -> None:
    """Raises as `verify` does, unless the new policy may replace the old."""
    if new.expires and new.has_expired:
        raise ConfigError(f"expired on {moment(new.expires)}")
    if old and new.serial < old.serial:
        raise ConfigError(
            f"has the serial {new.serial}, which is older than {old.serial}. To go back to it, "
            "the administrator must sign it again with a higher serial"
        )
    if old and new.serial == old.serial and new != old:
        raise ConfigError(f"has changed, but its serial is still {old.serial}")


def parse(body: bytes, min_serial: int = 0) -> Signed:
    """This checks no signature. Raises as `verify` does."""
    try:
        values = tomllib.loads(body.decode("utf-8-sig"))
    except ValueError as error:
        raise ConfigError(f"is not valid TOML: {error}") from error
    if (version := values.pop("format", FORMAT)) != FORMAT:
        raise ConfigError(f"is in format {version!r}, and this Pegboard reads {FORMAT}")
    serial, expires = values.pop("serial", None), values.pop("expires", None)
    if type(serial) is not int:
        raise ConfigError("needs a whole number as its serial, above its first table")
    if serial < min_serial:
        raise ConfigError(f"has the serial {serial}, which is older than {min_serial}")
    if expires is not None and not (isinstance(expires, datetime) and expires.tzinfo):
        raise ConfigError("needs a time like 2030-01-31T00:00:00Z as its expires")
    return Signed(serial, expires, values)


def _why_unsigned(data: bytes) -> str:
    if not data.strip():
        return "is empty"
    if data.lstrip().startswith(b"<"):
        return "is a web page, and not a policy"
    if has_signature(data):
        return "has an empty or damaged signature on its first line"
    return "has no signature on its first line"


def _is_signed(key: Ed25519PublicKey, signature: bytes, body: bytes) -> bool:
    try:
        key.verify(signature, body)
    except InvalidSignature:
        return False
    return True
