"""A real session in a scratch workspace, driven from ordinary synchronous tests."""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable
from contextlib import AbstractContextManager, AsyncExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import pegboard as api
from pegboard._plugins.board import loaded
from pegboard._plugins.loading import installed
from pegboard.testing._scripted import ScriptedProvider, Step
from pegboard.testing._terminal import Terminal, terminal

T = TypeVar("T")


class Rig:
    """Only the model and the user are scripted. Files, commands and hooks are the real ones."""

    session: api.Session

    def __init__(self, folder: Path) -> None:
        self.workspace = folder.resolve() / "workspace"
        self.home = folder.resolve() / "home"
        self.workspace.mkdir(exist_ok=True)
        self.home.mkdir(exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PEGBOARD_")}
        self.environ = {**inherited, "PEGBOARD_HOME": str(self.home), "PEGBOARD_FIND_SERVERS": "0"}
        self.model = ScriptedProvider()
        self.events: list[api.Event] = []
        self.questions: list[api.Question] = []
        self.answers: deque[str | api.Answer | None] = deque()
        """What the user will say, each a key or an `Answer`. Once they run out, None."""
        self._runner = asyncio.Runner()
        self._stack = AsyncExitStack()

    def start(
        self,
        *plugins: object,
        allow_all: bool = True,
        interactive: bool = True,
        trust: bool = False,
        resume: str | None = None,
        **config: Any,
    ) -> api.Session:
        """Open a session with these plugins: installed ones by name, or objects with hooks.

        Other keywords are config keys, with `settings` for `plugins`. With `allow_all`, a call runs
        unless a policy objects. Commands need a sandbox plugin, or `sandbox="danger-full-access"`.
        """
        self.stop()
        names = [plugin for plugin in plugins if isinstance(plugin, str)]
        objects = {_name(plugin): plugin for plugin in plugins if not isinstance(plugin, str)}
        objects["scripted"] = SimpleNamespace(pegboard_providers=lambda: [self.model])
        if allow_all:
            allow = api.Policy("allow-all", lambda _: api.Verdict("allow"))
            objects["allow-all"] = SimpleNamespace(pegboard_policies=lambda: [allow])
        config["plugins"] = config.pop("settings", {})
        board = api.Board(
            self.workspace,
            {"model": "scripted/model", **config},
            trust=trust,
            only=names,
            plugins=objects,
            environ=self.environ,
        )
        if missing := set(names) - {plugin.name for plugin in loaded(board).plugins}:
            hint = api.suggest(min(missing), (point.name for point in installed()))
            raise api.ConfigError(f"Not installed: {', '.join(sorted(missing))}.{hint}")
        ask = self._answer if interactive else None
        opening = api.open_session(board, resume=resume, ask=ask, listener=self.events.append)
        self.session = self.wait(self._stack.enter_async_context(opening))
        self.wait(self.session.use_model())
        return self.session

    def run(self, prompt: str, *script: Step) -> api.TurnEnded:
        """Run a turn in which the model follows `script`."""
        self.model.script += script
        return self.wait(self.session.run(prompt))

    def call(self, tool: str, /, **arguments: Any) -> api.Result:
        """Make one call, through validation, policies and hooks."""
        return self.wait(self.session.call(tool, arguments))

    def command(self, line: str) -> str:
        """Run a slash command, as in `rig.command("/help")`."""
        if not (parsed := api.Command.parse(line)):
            raise ValueError(f"{line!r} is not a slash command.")
        name, argument = parsed
        return self.wait(self.session.commands[name].invoke(argument))

    def repl(self, columns: int = 100) -> AbstractContextManager[Terminal]:
        """Show the session in the real REPL, for the length of a `with` block.

        Put the model's replies in `model.script` first. Questions still get their `answers`.
        """
        return terminal(self.session, self.wait, columns)

    def wait(self, work: Awaitable[T]) -> T:
        """Run anything async in the session's event loop."""

        async def run() -> T:
            return await work

        return self._runner.run(run())

    def write(self, name: str, content: str | bytes) -> Path:
        """Put a file in the workspace, byte for byte, as the user might."""
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    @property
    def results(self) -> list[api.Result]:
        """The results that the model has been given."""
        return [result for message in self.session.messages for result in message.results]

    @property
    def notices(self) -> list[str]:
        return [event.text for event in self.events if isinstance(event, api.Notice)]

    def stop(self) -> None:
        """Close the session, if one is open."""
        self.wait(self._stack.aclose())

    def close(self) -> None:
        try:
            self.stop()
        finally:
            self._runner.close()

    async def _answer(self, question: api.Question) -> api.Answer | None:
        self.questions.append(question)
        answer = self.answers.popleft() if self.answers else None
        return api.Answer(answer) if isinstance(answer, str) else answer


def _name(plugin: object) -> str:
    name: str = getattr(plugin, "__name__", type(plugin).__name__)
    return name.removeprefix("pegboard_").lower()
