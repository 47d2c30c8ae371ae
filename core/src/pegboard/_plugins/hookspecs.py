"""Every hook. An implementation names only the arguments that it wants.

Implementations run in the order of their plugins' names, apart from `tryfirst` and `trylast`.
A *supply* hook is a plain function that returns a list of small objects. A *moment* hook tells of
something that is happening, and may be `async`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import pegboard as api

hookspec = pluggy.HookspecMarker("pegboard")
hookimpl = pluggy.HookimplMarker("pegboard")


# Supply hooks


@hookspec
def pegboard_providers(session: api.Session) -> Iterable[api.Provider] | None:
    """Supply ways to reach models. Called once a session. A failure is a warning."""


@hookspec
def pegboard_tools(session: api.Session) -> Iterable[api.Tool | api.Replace | api.Wrap] | None:
    """Supply tools. Called when a model is chosen, so the list may depend on `session.model`.

    If two tools share a name, the first is kept and the user is told, unless one is a `Replace`.
    A failure is a warning.
    """


@hookspec
def pegboard_policies(session: api.Session) -> Iterable[api.Policy] | None:
    """Supply judges of calls. Called before the session's first call.

    Deny beats ask and ask beats allow; if all abstain, the user is asked. If this hook or a policy
    fails, the call is denied.
    """


@hookspec
def pegboard_sandboxes(session: api.Session) -> Iterable[api.Sandbox] | None:
    """Supply sandbox backends. Called before the session's first command.

    All that work on this computer are stacked. If this hook or a backend fails, no command runs.
    """


@hookspec
def pegboard_prompt_layers(session: api.Session) -> Iterable[api.PromptLayer] | None:
    """Supply parts of the system prompt. Called before the first request to a model.

    The prompt then stays as it is, so that it can be cached: append later news as a `Note`.
    A failure is a warning.
    """


@hookspec
def pegboard_compactors(session: api.Session) -> Iterable[api.Compactor] | None:
    """Supply ways to shorten the history. Called at each compaction.

    Each gets the outcome of the one before, until the history fits. One that fails is passed over.
    """


@hookspec
def pegboard_services(board: api.Board) -> Iterable[object] | None:
    """Supply objects that others find by Protocol, such as a `Store` or an `Approver`.

    Called once, when a service is first wanted. The first that fits is used. A failure is a
    warning.
    """


@hookspec
def pegboard_commands(session: api.Session) -> Iterable[api.Command] | None:
    """Supply slash commands. Called whenever a front end lists them. A failure is a warning."""


@hookspec
def pegboard_cli() -> Iterable[api.Subcommand | api.Flag] | None:
    """Supply subcommands and flags. Called at start-up. A failure is a warning."""


@hookspec
def pegboard_repl(session: api.Session, repl: api.Repl) -> Iterable[api.ReplPart] | None:
    """Supply keys, completers, status items and commands. Called when the REPL shows a session.

    This is the only hook with terminal types in it. A failure is a warning.
    """


@hookspec
def pegboard_checkups(session: api.Session) -> Iterable[api.Checkup] | None:
    """Supply sections of `pegboard doctor`. Called only by that command. A failure is a warning."""


@hookspec
def pegboard_settings() -> type | None:
    """Return the dataclass or pydantic model of this plugin's `[plugins.NAME]` table.

    Give every field a default, and read the values with `board.settings(Model)`. Called at
    start-up if the table is set. A wrong key or value is an error that names the file.
    """


@hookspec
def pegboard_hooks() -> Iterable[Callable[..., object]] | None:
    """Declare this plugin's own hooks: functions named `pegboard_PLUGIN_SOMETHING`, with no body.

    Called as the plugin loads. Fire one with `board.call_hook`. A failure keeps the plugin out.
    """


# Moment hooks. A failure is a warning, unless the hook says otherwise.


@hookspec
def pegboard_session(
    session: api.Session,
) -> AbstractAsyncContextManager[object] | AbstractContextManager[object] | None:
    """A session opens. Return a context manager to be left when it closes.

    A `ConfigError` keeps it from opening, as does any failure of a plugin with a policy or sandbox.
    """


@hookspec
def pegboard_before_turn(session: api.Session, message: api.Message) -> str | None:
    """The user's message has been logged and its turn begins. Text is appended as a note."""


@hookspec
def pegboard_before_request(session: api.Session) -> str | api.Stop | None:
    """A step is about to ask the model. Text is appended as a note; a `Stop` ends the turn."""


@hookspec
def pegboard_before_change(
    session: api.Session, paths: Sequence[Path] | None, action: api.Action | None
) -> None:
    """These files are about to be written or deleted.

    Before a command or a call with unknown effects, which may change anything, `paths` is None and
    `action` is that call. A failure stops the change.
    """


@hookspec
def pegboard_prepare_command(session: api.Session, launch: api.Launch) -> None:
    """A program is about to start confined, for a call or for a plugin such as a language server.

    Replace `launch.policy` or change `launch.env` to shape its sandbox. Keep the policy equal from
    one command to the next where you can: each other one takes a new sandbox.
    `pegboard_before_command` follows. A failure keeps the program from starting.
    """


@hookspec
def pegboard_before_command(
    session: api.Session, launch: api.Launch, sandbox: api.RunningSandbox
) -> None:
    """The program's sandbox is running, and the program starts next.

    `launch.env` now names the proxy, and may still be changed. Start no other program from here.
    A failure keeps the program from starting.
    """


@hookspec
def pegboard_after_call(session: api.Session, action: api.Action, result: api.Result) -> str | None:
    """A call has run, well or badly. Text is added to the result that the model gets."""


@hookspec
def pegboard_before_stop(session: api.Session) -> str | None:
    """The model has given its answer. Text is appended as a note, and it takes another step."""


@hookspec
def pegboard_event(session: api.Session, event: api.Event) -> None:
    """An entry was logged or a delta arrived. This fires for every token, so be quick.

    An `async` implementation gets its events in order, without holding up the turn.
    """
