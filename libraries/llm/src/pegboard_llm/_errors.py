"""Classifying a server's error, which decides what the session does next."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pegboard import ProviderError

# Vendors agree on few codes, so these match an error's code, type and text together.
OVERFLOW = (
    r"context.(length|size|window)|prompt is too long|input is too long|maximum prompt length"
    r"|input token count.*exceeds|reduce the length|request_too_large"
)
BAD_KEY = r"authentication_error|(invalid|incorrect).{0,3}api.key|api.key.(not valid|invalid)"
NO_MODEL = (
    r"model_not_found|not_found_error model|(invalid|unknown|no such).model|not a valid model"
    r"|model\b.{0,120}(not found|not exist|decommissioned)"
)
THINKING = r"signature|\bthinking\b.{0,40}block|encrypted.content|type .reasoning."
IMAGE = r"(\b|_)(images?|vision|multimodal)(\b|_)|content must be a string"
NO_CREDIT = r"insufficient_quota|billing_error|credit balance"
FINAL = r"invalid_|_violation|_policy|permission_error"

# What parsing raises when a server's JSON has the wrong shape.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
SHORTEST_SECRET = 8
MAX_MESSAGE_LENGTH = 600


def provider_error(
    body: Any, status: int = 0, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """A server's error, as JSON or text, with its kind. Give no `status` for one in a stream."""
    message, labels = _read(body)
    status = status or next((int(each) for each in labels if re.fullmatch(r"[45]\d\d", each)), 0)
    said = " ".join([*labels, message]).lower()
    message = " ".join(message.split()).rstrip(".") or "No reason was given"
    message = f"HTTP {status}: {message}." if status else f"{message}."

    if status == 401 or re.search(BAD_KEY, said):
        return ProviderError(message, "auth")
    if status == 402 or re.search(NO_CREDIT, said):
        return ProviderError(message, "quota")
    if status != 429 and (status == 413 or re.search(OVERFLOW, said)):
        return ProviderError(message, "overflow")
    if status < 500 and status != 429 and re.search(NO_MODEL, said):
        return ProviderError(message, "model")
    if status <= 500 and status != 429 and re.search(IMAGE, said):  # llama.cpp says 500.
        return ProviderError(message, "image")
    if status in (0, 400) and re.search(THINKING, said):
        return ProviderError(message, "thinking")
    if status in (408, 409, 429) or status >= 500 or not (status or re.search(FINAL, said)):
        return ProviderError(message, "transient", retry_after=_retry_after(headers or {}))
    if 300 <= status < 400:
        return ProviderError(f"HTTP {status}: the server has moved. Check the base URL.")
    return ProviderError(message, "model" if status == 404 else "request")


def redacted(error: ProviderError, secrets: Iterable[str]) -> ProviderError:
    text = str(error)
    for secret in sorted(secrets, key=len, reverse=True):  # One may be a part of another.
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return ProviderError(text[:MAX_MESSAGE_LENGTH], error.kind, retry_after=error.retry_after)


def _read(body: Any) -> tuple[str, list[str]]:
    """The text for people, and the codes beside it."""
    if isinstance(body, str):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            title = re.search(r"<(?:title|p)>(?:Message: )?([^<]*)</", body[:5000])
            return title[1] if title else body[:5000], []
    if isinstance(body, list) and body:  # Gemini wraps its error in a list.
        body = body[0]
    if not isinstance(body, dict):
        return str(body)[:5000], []
    error = body["error"] if isinstance(body.get("error"), dict) else body
    message = error.get("message") or error.get("error") or error.get("detail") or ""
    if isinstance(extra := error.get("metadata"), dict) and extra.get("raw"):
        message = f"{message}: {_read(extra['raw'])[0]}"  # OpenRouter passes on its vendor's.
    labels = [str(error[key]) for key in ("code", "status", "type") if error.get(key)]
    return str(message)[:5000], labels


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    if date := headers.get("retry-after"):
        from email.utils import parsedate_to_datetime

        with suppress(ValueError):
            return max(parsedate_to_datetime(date).timestamp() - time.time(), 0)
    return None
