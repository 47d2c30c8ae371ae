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
    r"context.(length|size|window|limit)|prompt is too long|input is too long"
    r"|maximum prompt length|input token count.*exceeds|reduce the length|request_too_large"
)
BAD_KEY = r"authentication_error|(invalid|incorrect).{0,3}api.key|api.key.(not valid|invalid)"
NO_MODEL = (
    r"model_not_found|not_found_error model|(invalid|unknown|no such).model|not a valid model"
    r"|model\b.{0,120}(not found|not exist|decommissioned)"
)
THINKING = r"signature|\bthinking\b.{0,40}block|encrypted.content|(type|required) .reasoning."
IMAGE = r"(\b|_)(images?|vision|multimodal)(\b|_)|content must be a string"
NO_CREDIT = (
    r"insufficient_quota|billing_(error|hard_limit)|credit balance|spend(ing)?.limit"
    r"|specified (api|workspace).{0,10} usage limits"
)
# Waiting cannot help a request that is larger than a whole minute's allowance.
OVER_THE_RATE = r"request too large"
BUSY = r"overloaded|rate.limit|too many requests|at capacity|resource_exhausted"
WAIT = r"(?:try again|retry) (?:in|after) ((?:\d{1,6}(?:\.\d{1,9})? ?[hms][a-z]{0,11},? ?){1,3})"
SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600}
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
    if (
        re.search(OVER_THE_RATE if status == 429 else f"{OVERFLOW}|{OVER_THE_RATE}", said)
        or status == 413
    ):
        return ProviderError(message, "overflow")
    if status < 500 and status != 429 and re.search(NO_MODEL, said):
        return ProviderError(message, "model")
    if status <= 500 and status != 429 and re.search(IMAGE, said):  # llama.cpp says 500.
        return ProviderError(message, "image")
    if status in (0, 400) and re.search(THINKING, said):
        return ProviderError(message, "thinking")
    may_pass = status in (408, 409, 429) or status >= 500 or not (status or re.search(FINAL, said))
    if {"true": True, "false": False}.get((headers or {}).get("x-should-retry", ""), may_pass):
        seconds = _retry_after(headers or {})
        seconds = _wait_named_in(said) if seconds is None else seconds
        is_busy = status in (429, 529) or bool(re.search(BUSY, said))
        return ProviderError(message, "transient", retry_after=seconds, overloaded=is_busy)
    if 300 <= status < 400:
        return ProviderError(f"HTTP {status}: the server has moved. Check the base URL.")
    return ProviderError(message, "model" if status == 404 else "request")


def redacted(error: ProviderError, secrets: Iterable[str]) -> ProviderError:
    text = str(error)
    for secret in sorted(secrets, key=len, reverse=True):  # One may be a part of another.
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return ProviderError(
        text[:MAX_MESSAGE_LENGTH],
        error.kind,
        retry_after=error.retry_after,
        overloaded=error.overloaded,
    )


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
    if isinstance(details := error.get("details"), dict) and details.get("error_code"):
        labels.append(str(details["error_code"]))  # Only this tells Anthropic's limits apart.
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


def _wait_named_in(text: str) -> float | None:
    """As in "try again in 1m21.6s". An error inside a stream has no headers to say it with."""
    if not (found := re.search(WAIT, text)):
        return None
    parts = re.findall(r"([\d.]+) ?(ms|mil|h|m|s)", found[1])
    return sum(float(number) * SECONDS_IN[unit] for number, unit in parts)
