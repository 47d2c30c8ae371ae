"""A session: one conversation. Front ends submit operations to it and render its events."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from pegboard._agent.admission import Admission
from pegboard._agent.approval import ask_yes_or_no
from pegboard._agent.calls import CallPath
from pegboard._agent.compaction import Review, compact
from pegboard._agent.context import CallContext
from pegboard._agent.deadlines import Deadlines
from pegboard._agent.ending import priced, with_files
from pegboard._agent.events import Events
from pegboard._agent.fitting import nearest_effort
from pegboard._agent.history import History
from pegboard._agent.inbox import Inbox, Unsent
from pegboard._agent.log import Log, end_turn, new_id
from pegboard._agent.models import Models
from pegboard._agent.prefix import build_prefix
from pegboard._agent.protocols import Agents, Approver, ChangeRecord
from pegboard._agent.questions import Questions
from pegboard._agent.replies import Replies
from pegboard._agent.requests import Sender
from pegboard._agent.toolbox import Toolbox
from pegboard._agent.tools import Tool
from pegboard._agent.turn import Loop
from pegboard._plugins.board import Board, loaded
from pegboard._plugins.config import ApprovalMode, Config, Layer
from pegboard._plugins.dispatch import log
from pegboard._types.effects import Action, Verdict
from pegboard._types.entries import Entry, Journal, Prefix, TurnEnded
from pegboard._types.errors import PegboardError, explain
from pegboard._types.events import Answer, Asker, Event, Listener, Notice, Question
from pegboard._types.messages import Call, Json, Message, Result
from pegboard._types.models import Model, Prices, Provider, Reply, Request, ToolSpec
from pegboard._types.sandbox import Sandbox, SandboxPolicy
from pegboard._types.supplies import Command, Compactor
from pegboard._workspace.capture import Capture, Spills
from pegboard._workspace.files import Files
from pegboard._workspace.leftovers import Claim
from pegboard._workspace.limits import Limits
from pegboard._workspace.patterns import PatternSearch
from pegboard._workspace.pool import Pool
from pegboard._workspace.processes import Processes

T = TypeVar("T")

MAX_OUTPUT_BYTES = 40_000


class Session:
    """One conversation. Get one from `open_session`."""

    def __init__(
        self,
        board: Board,
        policy: SandboxPolicy,
        claim: Claim,
        journal: Journal | None = None,
        ask: Asker | None = None,
        listener: Listener | None = None,
        parent: Session | None = None,
    ) -> None:
        self.id = journal.id if journal else new_id()
        self.board = self._own_board = board
        self.config: Config = board.config
        self.cwd = board.cwd
        self.parent = parent
        """The session that started this one, as a sub-agent."""
        self.interactive = ask is not None
        """Whether there is a user to ask."""
        self.approval = self.config.approval or ("on-request" if ask else "never")
        self.model = Model("")
        """Nameless until `use_model` or the first turn."""

        self._hooks = hooks = loaded(board).hooks.bound(session=self)
        self._events = Events(hooks.each("event"), listener)
        self._history = History()
        self.log = Log(journal, self._history, self.emit)
        self._inbox = Inbox(Unsent(self.log, self.id, self.warn), self._events)

        sandboxes = partial(hooks.supplies, "sandboxes", Sandbox, None)
        check_mode = partial(loaded(board).managed.require, "sandbox")
        self.limits = Limits(board.config.sandbox, policy, sandboxes, check_mode)
        """What commands and file tools may touch."""
        self.files = Files(self.limits, self._before_change)
        self._pool = Pool(self.limits)
        search = PatternSearch(self.warn)
        self.processes = Processes(self.limits, board.environ, self._pool, search, hooks.announce)

        self._questions = Questions(ask, self.emit)
        self._claim = claim
        self._spills = Spills(claim.output)
        self._stash: dict[object, Any] = {}
        self._prefix: Prefix | None = None
        self._turn: asyncio.Task[TurnEnded] | None = None
        self._assemble_loop()

    def _assemble_loop(self) -> None:
        """Hand each part what it needs. None of them knows the session."""
        hooks, events, board = self._hooks, self._events, loaded(self.board)
        self._models = Models(self, self.parent, board, hooks, self.warn)
        ledgers: list[Log] = [self.log, *(self.parent._sender.ledgers if self.parent else ())]
        call_ids = {call.id for message in self.messages for call in message.calls}
        warn_once = self.parent._sender.warn_once if self.parent else cache(self.warn)
        self._sender: Sender = Sender(self, self._models, ledgers, call_ids, warn_once, self._agent)
        self._toolbox = Toolbox(hooks, self.warn)
        self._admission = Admission(self.log, self._inbox, hooks, self.warn)
        self._calls = CallPath(
            toolbox=self._toolbox,
            hooks=hooks,
            events=events,
            limits=self.limits,
            files=self.files,
            pool=self._pool,
            may_leave_sandbox=board.managed.allows("sandbox", "danger-full-access"),
            approve=self._approve,
            wait_until_saved=self.log.wait_until_saved,
            capture=self.capture,
            context=partial(CallContext, self),
        )
        replies = Replies(
            current=self,
            log=self.log,
            events=events,
            models=self._models,
            sender=self._sender,
            toolbox=self._toolbox,
            next_request=self.next_request,
            compact=self.compact,
            use_model=self.use_model,
        )
        self._loop = Loop(
            current=self,
            log=self.log,
            inbox=self._inbox,
            admission=self._admission,
            replies=replies,
            calls=self._calls,
            hooks=hooks,
            events=events,
            deadlines=Deadlines(),
            confirm_policy=partial(board.managed.confirm, warn_once),
        )

    # Operations

    async def run(self, message: str | Message) -> TurnEnded:
        """Run one turn. Raises `ConfigError` if there is no model; other failures end the turn."""
        if not self.model.name:
            await self.use_model()
        if self.busy:
            raise PegboardError("A turn is already running.")
        message = Message.user(message) if isinstance(message, str) else message
        first = len(self.log.entries)
        self._turn = asyncio.create_task(self._loop.run_turn(message))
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
            try:
                if self.interactive and not self.parent:  # Only a user who watches is shown it.
                    ended = await self._summed_up(ended, self.log.entries[first:])
            finally:
                self._turn = None
                ended = end_turn(self.log, ended)
        return ended

    async def _summed_up(self, ended: TurnEnded, entries: Sequence[Entry]) -> TurnEnded:
        ended = priced(ended, entries, self.board.service(Prices))
        record = self.board.service(ChangeRecord)
        has_calls = any(isinstance(entry.data, Result) for entry in entries)
        if record and has_calls and ended.files is None:
            return await with_files(ended, record.changed_files(self, entries), self.files.label)
        return ended

    async def add(self, message: Message) -> None:
        """Add a message of the user's without answering it. Plugins may rewrite or refuse it."""
        await self._admission.admit_aside(message)

    def cancel(self) -> None:
        """Interrupt the running turn. The session stays usable."""
        if self._turn and not self._turn.cancelling():
            # Deferred: a turn that was cancelled before it began would lose the user's message.
            asyncio.get_running_loop().call_soon(self._turn.cancel)

    def stop_after(self, seconds: float, reason: str) -> Callable[[], None]:
        """Set a time limit on the running turn. Returns the function that lifts it.

        At the limit, the reply or call that is under way is cut, and the turn ends as `stopped`.
        Unlike after `cancel`, `pegboard_rewrite_ending` fires.
        """
        return self._loop.deadlines.add(seconds, reason)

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
        self._toolbox.reset()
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
        await self._calls.run([Call(tool, arguments, f"call_{new_id()}")], results.append)
        self.emit(results[0])
        return results[0]

    async def rewritten(self, call: Call, result: Result) -> Result:
        """A result as `pegboard_rewrite_result` leaves it.

        Pass output through this before you put it in a note, unless `call` gave it to you.
        """
        return await self._calls.final(call, result)

    async def screened(self, message: Message) -> Message:
        """A message as `pegboard_rewrite_message` leaves it. A refusal raises `PegboardError`.

        Pass the user's words through this before you give them to `complete`.
        """
        return await self._admission.screened(message)

    async def complete(
        self,
        messages: Sequence[Message],
        *,
        purpose: str,
        system: str = "",
        model: str = "",
        web_search: bool = False,
        tools: Sequence[ToolSpec] = (),
    ) -> Reply:
        """Ask a model something aside from the conversation. It is counted in the ledger.

        Without a `model`, it is the one configured for the role `purpose`, or the session's own.
        With `web_search`, its vendor searches the web for it. No policy is asked about that, so
        do it only in a tool whose effects say that it uses the network. No call of `tools` is
        run: give those of `next_request`, with its system prompt and messages, to use its cache.
        """
        chosen = await self._models.for_aside(purpose, model)
        if web_search and not chosen.web_search:
            raise PegboardError(f"{chosen.name} cannot search the web.")
        effort = nearest_effort(chosen, "low") if web_search else None
        request = Request(chosen, messages, system, tools, purpose, effort, web_search=web_search)
        reply = await self._sender.send(request, lambda _: None)
        self._sender.charge(request, reply.usage)
        return reply

    async def embed(self, texts: Sequence[str], *, model: str) -> list[list[float]]:
        """A vector for each text, from PROVIDER/MODEL. It is counted in the ledger."""
        request = Request(Model(model), (), purpose="embedding")
        vectors, usage = await self._models.provider_of(model).embed(request.model.id, texts)
        self._sender.charge(request, usage)
        return vectors

    async def compact(
        self, target: int | None = None, focus: str = "", review: Review | None = None
    ) -> bool:
        """Shorten the messages toward `target` tokens, or half. False if nothing could be cut.

        `review` gets the shorter messages, and returns those to use, or None to keep the old ones.
        """
        compactors = self._hooks.supplies("compactors", Compactor, self.warn)
        if shorter := await compact(self._history, compactors, target, focus, self.warn, review):
            self.log.append(shorter)
        return shorter is not None

    # The user

    @property
    def approval(self) -> ApprovalMode:
        """Setting a mode that the administrator does not allow raises `ConfigError`."""
        return self._approval

    @approval.setter
    def approval(self, mode: ApprovalMode) -> None:
        loaded(self.board).managed.require("approval", mode)
        self._approval = mode

    async def ask(self, question: Question) -> Answer | None:
        """None means that nobody is there, or that the question was dismissed."""
        return await self._questions.ask(question)

    def also_ask(self, ask: Asker) -> None:
        """Put the front end's questions to `ask` too. The first to answer cancels the others."""
        self._questions.others.append(ask)

    def emit(self, event: Event) -> None:
        """Tell the front end and the listeners of a `Notice` or `Progress`, from any thread."""
        self._events.emit(event)

    def warn(self, text: str) -> None:
        """Show the user a warning. The model does not see it."""
        self._events.warn(text)

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with every event from now on. Returns the function that ends that.

        If it raises, the user is told once, and the turn goes on.
        """
        self._events.listeners.append(listener)
        return partial(self._events.listeners.remove, listener)

    # The model's view

    @property
    def messages(self) -> list[Message]:
        """The conversation as the model would now be sent it."""
        return self._history.messages

    @property
    def context_size(self) -> int:
        """About how many tokens the next request holds."""
        return self._history.size

    def next_request(self) -> Request:
        """The request that the next step would send. This fixes the prompt and the tool list."""
        if self._prefix is None or self._prefix is not self._history.prefix:
            known, offered = self._history.prefix, self._toolbox.offered
            prefix = build_prefix(self.model.name, offered, self._hooks, self.warn, known)
            if prefix != known:
                self.log.append(prefix)
            self._prefix = cast(Prefix, self._history.prefix)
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

    @property
    def tools(self) -> Mapping[str, Tool]:
        """Every tool, offered or not. Inside `pegboard_tools`, those of the other plugins."""
        return self._toolbox.tools

    @property
    def providers(self) -> Mapping[str, Provider]:
        """Every provider that may be used, by name. Not for use inside `pegboard_providers`."""
        return self._models.providers

    @property
    def commands(self) -> Mapping[str, Command]:
        return self._hooks.by_name("commands", Command, self.warn)

    def _agent(self) -> str:
        agents = self.board.service(Agents)
        return agents.current_agent(self) if agents else ""

    async def _approve(self, action: Action, reason: str) -> Verdict:
        if approver := self.board.service(Approver):
            return await approver.approve(self, action, reason)
        can_ask = self.interactive and self.approval != "never"
        return await ask_yes_or_no(self.ask if can_ask else None, action, reason)

    async def _before_change(self, paths: Sequence[Path]) -> None:
        await self._hooks.announce("before_change", None, paths=paths, action=None)


@asynccontextmanager
async def resources(session: Session) -> AsyncIterator[tuple[Admission, Events]]:
    """For `open_session`: what the session starts is ended when this is left."""
    async with AsyncExitStack() as stack:
        stack.callback(shutil.rmtree, session._spills.folder, ignore_errors=True)
        stack.push_async_callback(session._events.flush)
        stack.push_async_callback(session._models.close)
        stack.push_async_callback(session._pool.close)
        yield session._admission, session._events
