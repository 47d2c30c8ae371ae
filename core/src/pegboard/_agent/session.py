"""A session: one conversation. Front ends submit operations to it and render its events."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from pegboard._agent.calls import run_calls
from pegboard._agent.compaction import compact
from pegboard._agent.events import Events
from pegboard._agent.inbox import Inbox, Unsent
from pegboard._agent.log import Log, new_id
from pegboard._agent.models import Models
from pegboard._agent.overrides import supplied_tools
from pegboard._agent.requests import build_prefix, charge, send
from pegboard._agent.tools import Tool
from pegboard._agent.turn import run_turn
from pegboard._plugins.board import Board
from pegboard._plugins.config import ApprovalMode, Config, Layer
from pegboard._plugins.dispatch import log
from pegboard._types.effects import Policy
from pegboard._types.entries import Journal, Prefix, TurnEnded
from pegboard._types.errors import PegboardError, explain
from pegboard._types.events import Answer, Asker, Event, Listener, Notice, Question
from pegboard._types.messages import Call, Json, Message, Result
from pegboard._types.models import Model, Reply, Request
from pegboard._types.sandbox import Sandbox, SandboxPolicy
from pegboard._types.supplies import Command
from pegboard._workspace.capture import Capture, Spills
from pegboard._workspace.files import Files
from pegboard._workspace.leftovers import Claim
from pegboard._workspace.limits import Limits
from pegboard._workspace.processes import Processes

T = TypeVar("T")

MAX_OUTPUT_BYTES = 40_000


class Session:
    """Get one from `open_session`."""

    def __init__(
        self,
        board: Board,
        journal: Journal | None,
        policy: SandboxPolicy,
        ask: Asker | None,
        parent: Session | None,
    ) -> None:
        self.id = journal.id if journal else new_id()
        self.board = self._own_board = board
        self.config: Config = board.config
        self.cwd = board.cwd
        self.parent = parent
        self.interactive = ask is not None
        self.approval = self.config.approval or ("on-request" if ask else "never")
        self.model = Model("")
        """Nameless until `use_model` or the first turn."""

        hooks = board._hooks
        self._events = Events(hooks.each("event", session=self))
        self.log = Log(journal, self.emit)
        self._unsent = Unsent(self.log, self.id, self.warn)
        self._inbox = Inbox(self._unsent)
        self.limits = Limits(
            board.config.sandbox, policy, partial(self._guards, "sandboxes", Sandbox)
        )
        self.limits._check_mode = partial(board._managed.require, "sandbox")
        self.files = Files(self.limits, self._before_change)
        self.processes = Processes(self.limits, board.environ)
        self.processes._announce = partial(hooks.announce, session=self)
        self.processes._search.warn = self.warn

        self._ask = ask
        self._asking = asyncio.Lock()
        self._models = Models(self)
        self._claim = Claim(board.folders.cache)
        self._spills = Spills(self._claim.output)
        self._stash: dict[object, Any] = {}
        self._prefix: Prefix | None = None
        self._turn: asyncio.Task[TurnEnded] | None = None
        self._call_ids = {call.id for message in self.messages for call in message.calls}

    # Operations

    async def run(self, message: str | Message) -> TurnEnded:
        """Run one turn. Raises `ConfigError` if there is no model; other failures end the turn."""
        if not self.model.name:
            await self.use_model()
        if self.busy:
            raise PegboardError("A turn is already running.")
        message = Message.user(message) if isinstance(message, str) else message
        self._turn = asyncio.create_task(run_turn(self, message))
        ended = TurnEnded("interrupted", reason="Interrupted.")
        try:
            ended = await self._turn
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
        except Exception as error:
            log.debug("The turn failed", exc_info=error)
            ended = TurnEnded("failed", reason=explain(error))
        finally:
            self._turn = None
            ended = self.log._end_turn(ended)
        return ended

    def cancel(self) -> None:
        """Interrupt the running turn. The session stays usable."""
        if self._turn and not self._turn.cancelling():
            # Soon, not now: a turn cancelled before its first step would lose the user's message.
            asyncio.get_running_loop().call_soon(self._turn.cancel)

    @property
    def busy(self) -> bool:
        return self._turn is not None

    @property
    def inbox(self) -> list[Message]:
        """Messages put here are saved at once, and join the running turn at its next step."""
        return self._inbox

    @inbox.setter
    def inbox(self, messages: list[Message]) -> None:
        self._inbox[:] = messages

    async def use_model(self, name: str | None = None) -> None:
        """Switch to PROVIDER/MODEL; by default, the configured one or the first that is at hand."""
        name = name or self._models.configured
        self.model = await self._models.load(name or await self._models.default())
        self._prefix = None
        vars(self).pop("tools", None)
        if not name:
            self.emit(Notice(f"Using {self.model.name}."))

    def configure(self, layer: Layer | None) -> None:
        """Replace `board` with the one that the session opened on, extended by this layer."""
        self.board = self._own_board.extended(layer) if layer else self._own_board
        self.config = self.board.config

    async def list_models(self) -> list[Model]:
        """Ask every provider for the models that would work now."""
        return await self._models.available()

    async def call(self, tool: str, arguments: Json) -> Result:
        """Run a tool as the model would, policies and all. The model is not told of it.

        Front ends get the result as an event of its own, as it is not an entry.
        """
        results: list[Result] = []
        await run_calls(self, [Call(tool, arguments, f"call_{new_id()}")], results.append)
        self.emit(results[0])
        return results[0]

    async def complete(
        self, messages: Sequence[Message], *, purpose: str, system: str = "", model: str = ""
    ) -> Reply:
        """Ask a model something aside from the conversation. It is counted in the ledger.

        Without a `model`, it is the one configured for the role `purpose`, or the session's own.
        """
        chosen = await self._models.for_aside(purpose, model)
        request = Request(chosen, messages, system, purpose=purpose)
        reply = await send(self, request, lambda _: None)
        charge(self, request, reply.usage)
        return reply

    async def embed(self, texts: Sequence[str], *, model: str) -> list[list[float]]:
        """A vector for each text, from PROVIDER/MODEL. It is counted in the ledger."""
        request = Request(Model(model), (), purpose="embedding")
        vectors, usage = await self._models.provider_of(model).embed(request.model.id, texts)
        charge(self, request, usage)
        return vectors

    async def compact(self, target: int | None = None, focus: str = "") -> bool:
        """Shorten the messages toward `target` tokens, or half. False if nothing could be cut."""
        return await compact(self, target, focus)

    # The user

    @property
    def approval(self) -> ApprovalMode:
        """Setting a mode that the administrator does not allow raises `ConfigError`."""
        return self._approval

    @approval.setter
    def approval(self, mode: ApprovalMode) -> None:
        self.board._managed.require("approval", mode)
        self._approval = mode

    async def ask(self, question: Question) -> Answer | None:
        """None means that nobody is there, or that the question was dismissed."""
        async with self._asking:
            if self._ask is None:
                return None
            self.emit(question)
            return await self._ask(question)

    def emit(self, event: Event) -> None:
        self._events.emit(event)

    def warn(self, text: str) -> None:
        self._events.warn(text)

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with every event from now on. Returns the function that ends that."""
        self._events.listeners.append(listener)
        return partial(self._events.listeners.remove, listener)

    # The model's view

    @property
    def messages(self) -> list[Message]:
        return self.log._history.messages

    @property
    def context_size(self) -> int:
        """About how many tokens the next request holds."""
        return self.log._history.size

    def next_request(self) -> Request:
        """The request that the next step would send. This fixes the prompt and the tool list."""
        if self._prefix is None or self._prefix is not self.log._history.prefix:
            if (prefix := build_prefix(self)) != self.log._history.prefix:
                self.log.append(prefix)
            self._prefix = cast(Prefix, self.log._history.prefix)
        return Request(self.model, self.messages, self._prefix.system, self._prefix.tools)

    @property
    def output_limit(self) -> int:
        """The most bytes that one result may hold: about a quarter of a small model's window."""
        return max(min(MAX_OUTPUT_BYTES, self.model.context_window or MAX_OUTPUT_BYTES), 2000)

    def capture(self) -> Capture:
        return Capture(self.output_limit, self._spills)

    # What plugins supply and keep

    def state(self, kind: Callable[[], T]) -> T:
        """This session's own instance of a class, made on first use. Keep plugin state in one."""
        if kind not in self._stash:
            self._stash[kind] = kind()
        return cast(T, self._stash[kind])

    def keep_if_killed(self, folder: Path) -> AbstractContextManager[None]:
        """Mark a folder inside the temporary one as holding work, for the length of a block.

        If Pegboard is killed meanwhile, the session that cleans up saves it and tells the user.
        """
        return self._claim.keep_if_killed(folder)

    @cached_property
    def tools(self) -> Mapping[str, Tool]:
        tools = supplied_tools(self)
        for name, tool in list(tools.items()):
            try:
                tool._check()
            except Exception as error:
                self.warn(f"The tool {name} is left out: {explain(error)}")
                del tools[name]
        return tools

    @property
    def commands(self) -> Mapping[str, Command]:
        return self._by_name("commands", Command)

    @cached_property
    def _policies(self) -> list[Policy]:
        return self._guards("policies", Policy)

    def _guards(self, hook: str, kind: type) -> list[Any]:
        return [item for _, item in self.board._hooks.collect(hook, kind, None, session=self)]

    def _supplies(self, hook: str, kind: type) -> list[Any]:
        return [item for _, item in self.board._hooks.collect(hook, kind, self.warn, session=self)]

    def _by_name(self, hook: str, kind: type) -> dict[str, Any]:
        return self.board._hooks.by_name(hook, kind, self.warn, session=self)

    async def _before_change(self, paths: object) -> None:
        hooks = self.board._hooks
        await hooks.announce("before_change", None, session=self, paths=paths, action=None)
