"""Offering, fetching and asking a local model."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from pegboard import (
    YES_OR_NO,
    ConfigError,
    Json,
    Message,
    Model,
    Notice,
    Piece,
    Progress,
    Provider,
    ProviderError,
    Question,
    Reply,
    Request,
    Session,
    Text,
    TextDelta,
    Usage,
    estimate_tokens,
)
from pegboard_llm import TextCalls
from pegboard_local._prompt import as_chat
from pegboard_local._worker import Worker

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
SMALL_BYTES = 20e9  # about ten billion parameters

NOTHING_FOUND = "No API key or model server was found. A small model will do for a first try."
LOADING = "Loading the model, which takes a minute or two"
CAVEAT = (
    "A model this small is for trying Pegboard out: it is slow, and gets even simple tasks wrong. "
    "For real work, set a provider's key or choose a larger model."
)
SPACING = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,
}
# From here on a reply may be a call, which is not for showing as prose.
_MAYBE_CALL = re.compile(r"\A\s*[\[{]|<tool|<t?o?o?\Z")


@dataclass(frozen=True)
class Settings:
    quantization: str = "Q4K"
    """One of mistral.rs's in-situ types, or empty to run the weights as they are."""
    context_window: int = 16_384
    max_output: int = 2048
    temperature: float = 0


class LocalProvider(Provider):
    name = "local"
    order = 100
    offer = "download a small model and run it here, for a first try"
    stall_seconds = 1800  # Loading, and reading a long prompt, are slow and silent.
    hint = f"To download a small model and run it here, pass --model local/{DEFAULT_MODEL}"

    def __init__(self, session: Session) -> None:
        self._session = session
        self._settings = session.board.settings(Settings)
        self._worker = Worker(session)
        self._folders: dict[str, str] = {}

    async def default_model(self) -> str | None:
        return DEFAULT_MODEL if self._session.interactive else None

    async def load(self, model_id: str) -> Model:
        try:
            found = await self._worker.answer("find", model=model_id, cwd=str(self._session.cwd))
            if "folder" not in found:
                await self._consent(model_id, found["bytes"])
                found = await self._download(model_id, found["bytes"])
        except ProviderError as error:
            raise ConfigError(f"local/{model_id}: {error}") from error
        self._folders[model_id] = found["folder"]
        if small := found["bytes"] < SMALL_BYTES:
            self._session.emit(Notice(CAVEAT))
        window = min(
            found["window"] or self._settings.context_window, self._settings.context_window
        )
        return Model(f"local/{model_id}", window, small, images=False)

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        calls = TextCalls(request, constrained=request.model.small and bool(request.tools))
        messages = as_chat(calls.request)
        size = estimate_tokens(Message.user(message["content"]) for message in messages)
        if size > (request.model.context_window or size):
            raise ProviderError("The conversation no longer fits the model's window.", "overflow")
        chat = self._worker.ask(
            "chat",
            folder=self._folders[request.model.id],
            messages=messages,
            grammar=calls.schema and calls.schema | {"x-guidance": SPACING},
            quantization=self._settings.quantization,
            max_output=self._settings.max_output,
            temperature=self._settings.temperature,
        )
        text, shown = "", 0
        async with aclosing(chat) as reports:
            async for report in reports:
                if "loading" in report:
                    self._session.emit(Progress(LOADING, total=None if report["loading"] else 0))
                text += report.get("text", "")
                maybe_call = _MAYBE_CALL.search(text)
                if (safe := maybe_call.start() if maybe_call else len(text)) > shown:
                    yield TextDelta(text[shown:safe])
                    shown = safe

        usage = Usage(fresh=report["input"], output=report["output"])
        reply = Reply((Text(text),) if text else (), usage, report["cut_off"])
        reply = calls.parse(reply)
        prose = Message("assistant", reply.blocks).text
        seen = text[:shown] if prose.startswith(text[:shown]) else text[:shown].strip()
        yield TextDelta(prose.removeprefix(seen))
        yield reply

    async def close(self) -> None:
        self._worker.stop()

    async def _consent(self, model_id: str, size: int) -> None:
        """With nobody to ask, naming the model was the consent."""
        if not self._session.interactive:
            return
        text = (
            f"Download {model_id} ({_amount(size)}) from Hugging Face and run it here?\n"
            f"It needs about {_amount(2 * size)} of memory to load."
        )
        why = "" if self._session.config.model or self._session.model.name else NOTHING_FOUND
        question = Question(text, YES_OR_NO, why)
        answer = await self._session.ask(question)
        if not answer or answer.key != "y":
            raise ConfigError("Nothing was downloaded. Choose a model with --model PROVIDER/MODEL.")

    async def _download(self, model_id: str, size: int) -> Json:
        label = f"Downloading {_amount(size)}"
        async with aclosing(self._worker.ask("download", model=model_id)) as reports:
            async for report in reports:
                done = min(report["done"], size - 1) if "done" in report else size
                self._session.emit(Progress(label, done, size))
        return report


def _amount(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
