"""Turning text into vectors: with a model on this computer, or through a provider."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pegboard import YES_OR_NO, PegboardError, Progress, Question, Session
from pegboard_memory._memory import memory_of
from pegboard_memory._settings import Settings

FILES = ("tokenizer.json", "onnx/model.onnx")
MAX_TOKENS = 256


@dataclass(frozen=True)
class Embedder:
    name: str
    embed: Callable[[Sequence[str]], Awaitable[Any]]
    """Gives a row of numbers for each text."""


async def find_embedder(session: Session) -> Embedder:
    """Raises `PegboardError`, with the reason, if there is none."""
    settings = memory_of(session).settings
    if name := settings.provider_model:
        return Embedder(name, partial(session.embed, model=name))
    if not settings.model:
        raise PegboardError("No embedding model is set.")
    paths = await asyncio.to_thread(_cached, session, settings.model)
    if not paths:
        raise PegboardError("To search by meaning too, run: pegboard memory download")
    try:
        local = await asyncio.to_thread(_Local, *paths)
    except Exception as error:  # Neither library has an error class of its own.
        raise PegboardError(f"{settings.model} did not load: {error}") from error
    return Embedder(settings.model, lambda texts: asyncio.to_thread(local.embed, texts))


async def offer_download(session: Session) -> bool:
    """True if the model was missing, and has now been fetched."""
    settings = memory_of(session).settings
    if settings.provider_model or not (settings.model and session.interactive):
        return False
    if await asyncio.to_thread(_cached, session, settings.model):
        return False
    return await _consents(session, settings.model) and bool(await download(session))


async def download(session: Session) -> list[str]:
    model = memory_of(session).settings.model

    def fetch() -> list[str]:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import disable_progress_bars

        disable_progress_bars()
        return [hf_hub_download(model, name, cache_dir=_cache(session)) for name in FILES]

    session.emit(Progress(label := f"Downloading {model}"))
    try:
        return await asyncio.to_thread(fetch)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise PegboardError(f"{model} could not be downloaded: {cause}") from error
    finally:
        session.emit(Progress(label, 0, 0))


def _cache(session: Session) -> str | None:
    return session.board.environ.get("HF_HUB_CACHE")


def _cached(session: Session, model: str) -> list[str]:
    from huggingface_hub.constants import HF_HUB_CACHE

    # Until a model is downloaded, a look at its folder saves each start the hub's slow imports.
    if not Path(_cache(session) or HF_HUB_CACHE, f"models--{model.replace('/', '--')}").is_dir():
        return []
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(model, name, _cache(session)) for name in FILES]
    paths = [path for path in found if isinstance(path, str)]
    return paths if paths == found else []


async def _consents(session: Session, model: str) -> bool:
    declined = memory_of(session).folder / "download-declined"
    if declined.exists():
        return False
    size = " (91 MB)" if model == Settings.model else ""
    text = f"Download {model}{size} from Hugging Face, to search memory by meaning?"
    answer = await session.ask(Question(text, YES_OR_NO))
    if answer and answer.key == "n":
        declined.parent.mkdir(0o700, parents=True, exist_ok=True)
        declined.touch()
    return bool(answer and answer.key == "y")


class _Local:
    def __init__(self, tokenizer: str, model: str) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(tokenizer)
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        # Otherwise idle threads spin, and take the processor from the search that follows.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._model = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def embed(self, texts: Sequence[str]) -> list[Any]:
        return [self._one(text) for text in texts]

    def _one(self, text: str) -> Any:
        import numpy as np

        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {each.name: known[each.name] for each in self._model.get_inputs()}
        return self._model.run(None, inputs)[0][0].mean(axis=0)
