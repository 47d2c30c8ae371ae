"""What a vendor's listing says of its models, kept on disk so that no request waits for it."""

import asyncio
import hashlib
import json
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import get_args

from pegboard import Effort, Json, ProviderError
from pegboard_llm._errors import MALFORMED

FRESH_SECONDS = 24 * 3600
CLOSING_SECONDS = 1
WINDOW_KEYS = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")
SMALL_PARAMETERS = 7e9


class Listing:
    def __init__(self, cache: Path, provider: str, base_url: str) -> None:
        digest = hashlib.sha256(f"{provider} {base_url}".encode()).hexdigest()[:16]
        self._path = cache / "models-1" / f"{digest}.json"
        self._refreshing: asyncio.Task[None] | None = None
        self._was_checked = False

    @cached_property
    def facts(self) -> dict[str, Json]:
        """Fields of `Model`, by the model's id."""
        try:
            stored = json.loads(self._path.read_bytes())
            return {id: checked(facts) for id, facts in stored.items()}
        except (OSError, *MALFORMED):
            return {}

    def save(self) -> None:
        draft = self._path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):  # Without a cache, the table still serves.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(self.facts), encoding="utf-8")
            draft.replace(self._path)

    def refresh_if_stale(self, refresh: Callable[[], Coroutine[None, None, None]]) -> None:
        """Run `refresh` in the background, at most once a day."""

        async def attempt() -> None:
            with suppress(ProviderError, *MALFORMED):  # Many gateways list nothing.
                await refresh()

        if not self._was_checked and not self._is_fresh():
            self.save()  # This dates the attempt, so that one which fails is not made at every run.
            self._refreshing = asyncio.create_task(attempt())
        self._was_checked = True

    async def close(self) -> None:
        if self._refreshing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._refreshing, CLOSING_SECONDS)

    def _is_fresh(self) -> bool:
        try:
            return 0 <= time.time() - self._path.stat().st_mtime < FRESH_SECONDS
        except OSError:
            return False


def usual_facts(entry: Json) -> Json:
    """From an entry of `/models`, under the names that OpenAI's imitators have added to it."""
    entry = entry | (entry.get("meta") or {})
    return {
        "context_window": next((int(entry[key]) for key in WINDOW_KEYS if entry.get(key)), None),
        "max_output_tokens": entry.get("max_completion_tokens"),
        "efforts": entry.get("reasoning_efforts"),
        "small": is_small(entry.get("n_params")),
    }


def is_small(parameters: int | None) -> bool:
    return 0 < (parameters or 0) < SMALL_PARAMETERS


def checked(facts: Json) -> Json:
    """Only those that a `Model` can hold, as they come from a server or a file."""
    kept: Json = {}
    for key, value in facts.items():
        match key, value:
            case "context_window" | "max_output_tokens" | "price_tier", int() if value > 0:
                kept[key] = value
            case "small" | "images" | "thinking_budget" | "freeform_tools" | "web_search", bool():
                kept[key] = value
            case "temperature", "always" | "without_reasoning" | "never":
                kept[key] = value
            case "efforts", list() | tuple():
                kept[key] = tuple(effort for effort in get_args(Effort) if effort in value)
    return kept
