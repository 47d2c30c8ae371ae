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
STAGES = {
    "loading": "Loading the model",
    "quantising": "Quantising the model, which takes a minute or two the first time",
    "quantising again": "Quantising the model again, as the kept copy is damaged or out of date",
    "quantising in memory": "Quantising the model for this run, which takes a minute or two",
}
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
        self._stage = ""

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
            cache=str(self._session.board.folders.cache),
            messages=messages,
            grammar=calls.schema and calls.schema | {"x-guidance": SPACING},
            quantization=self._settings.quantization,
            max_output=self._settings.max_output,
            temperature=self._settings.temperature,
        )
        text, shown = "", 0
        async with aclosing(chat) as reports:
            async for report in reports:
                self._tell_of_loading(report)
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

    def _tell_of_loading(self, report: Json) -> None:
        if "kept" in report:
            size, folder = _amount(report["bytes"]), report["kept"]
            self._session.emit(Notice(f"For quick starts, {size} of weights are kept in {folder}."))
        if "not_kept" in report:
            self._session.warn(
                f"Starts are slow, as quantised weights could not be kept. {report['not_kept']}"
            )
        if "stage" in report:
            if self._stage:
                self._session.emit(Progress(STAGES[self._stage], total=0))
            self._stage = report["stage"]
            if self._stage:
                self._session.emit(Progress(STAGES[self._stage]))

    async def _consent(self, model_id: str, size: int) -> None:
        """With nobody to ask, naming the model was the consent."""
        if not self._session.interactive:
            return
        text = (
            f"Download {model_id} ({_amount(size)}) from Hugging Face and run it here?\n"
            f"Its first start needs about {_amount(2 * size)} of memory, "
            f"and keeps about {_amount(size * 3 // 10)} more on disk."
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
