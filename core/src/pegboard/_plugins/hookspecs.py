"""The hooks through which a plugin adds to Pegboard, or steps in while it works.

To use one, define a function of its name, with only the arguments that you want.

A *supply* hook is a plain function that returns a list of small objects. A *rewrite* hook gets a
value as the plugin before has left it, and returns another, or None to leave it. A *moment* hook
tells of something that is happening, and may be `async`.

Implementations of one hook run in the order of their plugins' names. Those marked
`@hookimpl(tryfirst=True)` go before the others, and `@hookimpl(trylast=True)` after them.

The hooks themselves fire in this order:

1. At start-up: `hooks`, `settings`, `roles`, `project_files`, `cli`.
2. As a session opens: `services`, `session`; in a terminal `repl`; then `providers`, and
   `no_model` if none of them has one.
3. For a turn: `rewrite_message`; the message is logged; `before_turn`; then its steps.
4. For a step: `rewrite_message` for each message that has come since; `before_request`; the
   request; its calls. The session's first request, and the first after a change of model, is
   preceded by `tools`, `rewrite_tools`, `prompt_layers` and `rewrite_layers`.
5. For a call: `rewrite_call`; its arguments are checked; `policies` judge it; the user may be
   asked; the tool runs inside each `Wrap`; `after_call`; `rewrite_result`; the tool's `show`.
   While it runs, `before_change` precedes each write, and `prepare_command` and `before_command`
   each program.
6. After a step without calls: `before_stop`.
7. After a turn's last step: `rewrite_ending`.

`event` fires throughout. `commands`, `compactors`, `sandboxes` and `checkups` fire when they are
needed.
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
    """Supply tools. Called again when the model changes, so the list may depend on `session.model`.

    If two tools share a name, the first is kept and the user is told, unless one is a `Replace`.
    `session.tools` holds those of the other plugins. `pegboard_rewrite_tools` follows. A failure
    is a warning.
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

    Called once, when a service is first wanted. If several plugins have one that fits, the config
    chooses under `[services]`; until it does, the first is used and the user is told. A failure is
    a warning.
    """


@hookspec
def pegboard_commands(session: api.Session) -> Iterable[api.Command] | None:
    """Supply slash commands. Called whenever a front end lists them. A failure is a warning."""


@hookspec
def pegboard_cli() -> Iterable[api.Subcommand | api.Flag] | None:
    """Supply subcommands and flags. Called at start-up. A failure is a warning."""


@hookspec
def pegboard_repl(session: api.Session, repl: api.Repl) -> Iterable[api.ReplPart] | None:
    """Supply keys, completers, status items, widgets and commands for a terminal.

    Called when the REPL shows a session, after `pegboard_session`. Only this hook and the next
    have terminal types in them. A failure is a warning.
    """


@hookspec
def pegboard_remote_repl(
    board: api.Board, remote: api.RemoteSession, repl: api.Repl
) -> Iterable[api.ReplPart] | None:
    """Supply the same for a terminal that shows a session which another process has open.

    Called in place of `pegboard_repl`, with the board of the terminal's own process. A failure is a
    warning.
    """


@hookspec
def pegboard_checkups(session: api.Session) -> Iterable[api.Checkup] | None:
    """Supply sections of `pegboard doctor`. Called only by that command. A failure is a warning."""


@hookspec
def pegboard_settings() -> type | None:
    """Return the dataclass or pydantic model of this plugin's `[plugins.NAME]` table.

    Give every field a default, and read the values with `board.settings(Model)`. Called at
    start-up if the table is set. A wrong key or value is an error that names the file. To retire
    a key, give it the type `Annotated[int, deprecated("advice")]`: whoever sets it is told.
    """


@hookspec
def pegboard_roles() -> Iterable[str] | None:
    """Name the jobs for which the user may choose a model, under `[roles]`.

    `session.complete(..., purpose=ROLE)` then uses that model. Called at start-up if any role is
    set. A failure is a warning.
    """


@hookspec
def pegboard_project_files(board: api.Board) -> Iterable[api.ProjectFile] | None:
    """Name the files in which a project keeps this plugin's settings.

    The user is shown them when asked to trust the project. Read their bytes, by relative path,
    from `board.trusted_files`, which lacks them until then, and again once they change. Those that
    exist are read-only to the agent. Called at start-up, when `board` has its config and settings
    and no more. A failure is a warning.

    Trust is kept file by file. If yours can hold the agent back, name its `guards` in `summarize`:
    the user is then told when they lapse, and they stay in force when another file's do.
    """


@hookspec
def pegboard_hooks() -> Iterable[Callable[..., object]] | None:
    """Declare this plugin's own hooks: functions named `pegboard_PLUGIN_SOMETHING`, with no body.

    Called as the plugin loads. Fire one with `board.call_hook`. A failure keeps the plugin out.
    To retire one, decorate it with `deprecated("advice")`: users of a plugin that has it are told.
    """


# Rewrite hooks


@hookspec
def pegboard_rewrite_message(
    session: api.Session, message: api.Message
) -> api.Message | str | api.Stop | None:
    """Rewrite or refuse a message of the user's before it joins the conversation. May be `async`.

    Text replaces its text and keeps its images. A `Stop`, empty text or a failure refuses it: the
    user is told why, and the model never sees it. It fires in every front end, also for a message
    that steers a running turn, and for a sub-agent's task, where `session.parent` is set. A slash
    command is no message, though it may send one.
    """


@hookspec
def pegboard_rewrite_call(session: api.Session, call: api.Call) -> api.Call | api.Stop | None:
    """Rewrite a call before its arguments are checked and policies judge it. May be `async`.

    Return `dataclasses.replace(call, arguments=...)`; another `name` runs another tool. The user
    sees and approves the new call, while the model's history keeps the one that it made. Return
    a `Stop`, or raise `ToolError`, to refuse it in your own words. After any other failure it is
    not run either.
    """


@hookspec
def pegboard_rewrite_result(
    session: api.Session, call: api.Call, result: api.Result
) -> api.Result | str | None:
    """Rewrite a call's result, last of all before it is logged for the model. May be `async`.

    It sees that of every tool, with a command's output and what `pegboard_after_call` added, and
    also errors, refusals, interruptions, `@file` and `!command`. Text replaces `result.text`. After
    a failure the model is told only that the result is withheld.

    The text has been cut to `session.output_limit` already. The file with the whole output is not
    rewritten, but what the model reads of it comes through here again. To shorten a flood before
    the cut, rewrite the command. Output that streams while a call runs is shown to the user as is.
    """


@hookspec
def pegboard_rewrite_tools(
    session: api.Session, tools: Sequence[api.Tool]
) -> Iterable[api.Tool] | None:
    """Filter or change the tools, once every plugin has supplied its own.

    One that is left out cannot be called. `dataclasses.replace(tool, offered=False)` only keeps it
    from the model's list, and another `title` or `show` changes how its calls look. A failure is a
    warning, so forbid a tool with a `Policy`.
    """


@hookspec
def pegboard_rewrite_layers(
    session: api.Session, layers: Sequence[api.PromptLayer]
) -> Iterable[api.PromptLayer] | None:
    """Filter or change the parts of the system prompt, once every plugin has supplied its own.

    `/context` lists their names. A failure is a warning.
    """


@hookspec
def pegboard_rewrite_ending(session: api.Session, ending: api.TurnEnded) -> api.TurnEnded | None:
    """Change how a turn ended, before that is logged and front ends are told. May be `async`.

    It fires after the last step, whether the model has answered or a limit or a plugin has stopped
    it, and may still use `session.call`. A turn that failed, was interrupted or took no step does
    not come here. A failure fails the turn.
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
def pegboard_no_model(session: api.Session) -> str | api.Stop | None:
    """No model is configured, and no provider has one at hand. A plugin may help the user to one.

    The first answer counts: PROVIDER/MODEL, or a `Stop` if the user wants none, whose reason they
    are shown. Without any, the providers that have an `offer` are asked for their default.
    """


@hookspec
def pegboard_before_turn(session: api.Session, message: api.Message) -> str | api.Stop | None:
    """The user's message has been logged and its turn begins. `pegboard_before_request` follows.

    Text is appended as a note. A `Stop` ends the turn, takes the message out of the conversation
    again, and keeps later plugins from being asked.
    """


@hookspec
def pegboard_before_request(session: api.Session) -> str | api.Stop | None:
    """A step is about to ask the model. The last step's results and any new messages are logged.

    Text is appended as a note, once every plugin has answered. A `Stop` ends the turn, and later
    plugins are not asked; before a turn's first request it also takes the user's message out of
    the conversation. Use `tryfirst` to add to the log what others should count, as attachments
    are, and `trylast` to see the request's final size, as compaction does.
    """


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
def pegboard_after_call(
    session: api.Session, action: api.Action, result: api.Result
) -> str | api.Remark | None:
    """A call has run, well or badly; one that was refused or interrupted does not come here.

    Text is added to the result that the model gets, and people see it under the call. If it is
    only for the model, return a `Remark`. `pegboard_rewrite_result` follows.
    """


@hookspec
def pegboard_before_stop(session: api.Session) -> str | None:
    """The model has answered without a call, and no message waits. The turn is about to end.

    Text is appended as a note, and the model takes another step. Then this fires again, so give
    the same text only a few times.
    """


@hookspec
def pegboard_event(session: api.Session, event: api.Event) -> None:
    """An entry was logged or a delta arrived. This fires for every token, so be quick.

    An `async` implementation gets its events in order, without holding up the turn.
    """
