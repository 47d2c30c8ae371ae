"""Models, the requests that they take and the providers that carry them."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from pegboard._types.errors import ConfigError
from pegboard._types.messages import Block, Json, Message

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


@dataclass(frozen=True)
class Model:
    """`name` is PROVIDER/MODEL. A `small` model does best with a short prompt and few tools."""

    name: str
    context_window: int | None = None
    small: bool = False
    images: bool = True
    """If false, it is sent a note in place of each image."""
    max_output_tokens: int | None = None
    efforts: tuple[Effort, ...] | None = None
    """Those that it takes. None if they are unknown, and any is then sent."""
    temperature: Literal["always", "without_reasoning", "never"] = "always"
    """When it takes one."""
    thinking_budget: bool = False
    """It is told how many tokens to think for, in place of an effort."""
    freeform_tools: bool = False
    """It can write a tool's input as plain text."""
    web_search: bool = False
    """Its vendor can search the web for it. See `Session.complete`."""
    price_tier: int | None = None
    """The size of a request, in tokens, past which all of it is billed at a higher rate."""

    @property
    def id(self) -> str:
        """The name by which its provider knows it."""
        return self.name.partition("/")[2]


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model sees it."""

    name: str
    description: str
    schema: Json
    freeform: bool = False


@dataclass(frozen=True)
class Request:
    """`purpose` is `turn` for a step of the conversation; a plugin names its own.

    A setting that is None is left to the server.
    """

    model: Model
    messages: Sequence[Message]
    system: str = ""
    tools: Sequence[ToolSpec] = ()
    purpose: str = "turn"
    effort: Effort | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None
    web_search: bool = False
    """Have the vendor search the web before the model answers."""

    @property
    def is_conversation(self) -> bool:
        """A step, or an aside with the same tools. They share a cache, so send them alike."""
        return self.purpose == "turn" or bool(self.tools)


@dataclass(frozen=True)
class Usage:
    """Token counts. The first four never overlap; `reasoning` is a part of `output`."""

    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    searches: int = 0
    """Web searches that the vendor ran, and bills apart from the tokens."""

    @property
    def input(self) -> int:
        return self.fresh + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in vars(self).items()})


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ThinkingDelta:
    text: str


@dataclass(frozen=True)
class Reply:
    """The model's whole answer. `cut_off` means that it reached the output limit."""

    blocks: tuple[Block, ...]
    usage: Usage = Usage()
    cut_off: bool = False


Piece = TextDelta | ThinkingDelta | Usage | Reply


class Provider(ABC):
    """A way to reach models. Subclass it, set `name` and write `stream`."""

    name: str
    order: int = 50
    """With no model configured, providers are asked for a default, lowest first."""
    hint: str = ""
    """What a user who has no model can do to get one from here."""
    offer: str = ""
    """If its default model needs setting up, as by a download, a few words that offer it.

    It is then asked for a default only after the others, and after `pegboard_no_model`.
    """
    stall_seconds: float = 300
    """How long a stream may go without a piece. The first piece gets twice as long."""

    @abstractmethod
    def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        """Yield deltas as they come, then one `Reply`. Raise `ProviderError`; do not retry.

        An empty delta tells of progress that has nothing to show, such as a call being written.
        A `Usage` gives the counts so far, which are charged if no `Reply` follows.
        """

    async def load(self, model_id: str) -> Model:
        """Make a model ready and describe it. Raise `ConfigError` if it cannot be had."""
        return Model(f"{self.name}/{model_id}")

    async def default_model(self) -> str | None:
        """The id of a model that would work now, with nothing configured."""
        return None

    async def models(self) -> Sequence[Model]:
        """The models that would work now. None, if there is no key or server for them."""
        return []

    async def embed(self, model_id: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage]:
        """A vector for each text, and what that cost."""
        raise ConfigError(f"The {self.name} provider makes no embeddings.")

    async def close(self) -> None:
        """Let go of connections and processes when the session ends."""
        return


@runtime_checkable
class Prices(Protocol):
    """The service that knows a model, named as PROVIDER/MODEL. None means that it does not."""

    def cost(self, model: str, usage: Usage) -> float | None:
        """US dollars for one request. Rates vary with a request's size, so do not sum first."""

    def context_window(self, model: str) -> int | None: ...
