"""Running the hooks of an event, all at once, and passing on what they say."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from pegboard import Json, Notice, Process, Progress, Session, ToolError
from pegboard_hooks._answers import Answer, Output, no_answer, read_answer
from pegboard_hooks._confining import unconfined_variables, variables
from pegboard_hooks._finding import Found, top_session
from pegboard_hooks._sandbox_hint import sandbox_hint
from pegboard_hooks._transcript import transcript_path
from pegboard_setup import HookEvent, ShellHook

SECONDS = 60
CLOSING_SECONDS = 5
QUIET_SECONDS = 1
DRAIN_SECONDS = 0.1
MAX_OUTPUT_BYTES = 1 << 20
MAX_LABEL = 60
SHOWS_ITS_REFUSAL = ("PreToolUse", "UserPromptSubmit")
"""At these events the user sees the reason for a denial, as the model does."""


class _Faults:
    def __init__(self) -> None:
        self.told: set[object] = set()


class Runner:
    def __init__(self, session: Session, hooks: Sequence[Found]) -> None:
        self._session, self._hooks = session, hooks
        self._background: set[asyncio.Future[object]] = set()
        self._faults = top_session(session).state(_Faults).told
        self.shown: set[tuple[str, str]] = set()
        """The messages that the user has had in this step, each with the id of its call."""
        self.news: list[str] = []
        """For the model, with its next request."""
        self.halt = ""
        """Why a hook wants the turn to end."""
        self.about: Json = {}
        """Fields for the input of every hook."""

    def has(self, event: HookEvent) -> bool:
        return any(found.hook.event == event for found in self._hooks)

    async def fire(
        self,
        event: HookEvent,
        fields: Json,
        names: Sequence[str] = (),
        condition: Callable[[str], bool] = lambda _: False,
    ) -> list[Answer]:
        """`names` are what a matcher is tried on, and `condition` judges a hook's `only_if`."""
        chosen = {  # A command that two files both have runs once.
            (found.hook.command, found.pack and found.pack.name): found
            for found in self._hooks
            if found.hook.event == event
            and _matches(found.hook.matcher, names)
            and (not found.hook.only_if or condition(found.hook.only_if))
        }
        if not chosen:
            return []
        data = json.dumps(self._input(event) | fields).encode() + b"\n"
        call_id = fields.get("tool_use_id", "")
        awaited = [found for found in chosen.values() if not found.hook.background]
        for found in (found for found in chosen.values() if found.hook.background):
            self.in_background(self._run_unawaited(found, data, call_id))
        runs = (self._run_awaited(found, data, call_id) for found in awaited)
        return list(await asyncio.gather(*runs))

    def in_background(self, work: Awaitable[object]) -> asyncio.Future[object]:
        self._background.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._background.discard)
        return task

    async def close(self) -> None:
        if self._background:
            _, late = await asyncio.wait(self._background, timeout=CLOSING_SECONDS)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def _input(self, event: HookEvent) -> Json:
        session = self._session
        return {
            "session_id": top_session(session).id,
            "transcript_path": str(transcript_path(session)),
            "cwd": str(session.cwd),
            "permission_mode": "dontAsk" if session.approval == "never" else "default",
            "hook_event_name": event,
            **self.about,
        }

    async def _run_awaited(self, found: Found, data: bytes, call_id: str) -> Answer:
        label, emit = f"Running {_label(found)}", self._session.emit
        slow = asyncio.get_running_loop().call_later(QUIET_SECONDS, emit, Progress(label))
        try:
            return await self._run(found, data, call_id)
        finally:
            slow.cancel()
            if slow.when() <= asyncio.get_running_loop().time():
                emit(Progress(label, 1, 1))

    async def _run_unawaited(self, found: Found, data: bytes, call_id: str) -> None:
        answer = await self._run(found, data, call_id)
        said = [answer.context, answer.reason if answer.objection == "deny" else ""]
        self.news += [f"A {found.hook.event} hook says: {text}" for text in said if text]

    async def _run(self, found: Found, data: bytes, call_id: str) -> Answer:
        try:
            process = await _start(self._session, found)
            output = await _talk(process, data, _seconds(found.hook))
            answer = read_answer(found.hook.event, output)
            hint = sandbox_hint(self._session, _label(found), output, answer.fault)
            if hint and found.hook.sandbox:
                self._warn_once((found.hook.command, _label(found), output.status), hint)
                answer = replace(answer, fault="")
        except (ToolError, OSError) as error:
            answer = no_answer(str(error))
        if answer.fault:
            warning = f"Something went wrong in {_label(found)}. {answer.fault}"
            self._warn_once(warning, warning)
        if answer.message and not _is_shown_as_reason(found.hook, answer):
            self._show(answer.message, call_id)
        if answer.halt:
            self.halt = f"A {found.hook.event} hook ended the turn: {answer.halt}"
        return answer

    def _warn_once(self, key: object, warning: str) -> None:
        """A hook may fail alike at every call, and in every sub-agent."""
        if key not in self._faults:
            self._faults.add(key)
            self._session.warn(warning)

    def _show(self, message: str, call_id: str) -> None:
        """A pack may say the same before a call and after it."""
        if not (call_id and (message, call_id) in self.shown):
            self.shown.add((message, call_id))
            self._session.emit(Notice(message))


def _is_shown_as_reason(hook: ShellHook, answer: Answer) -> bool:
    refuses = answer.objection == "deny" and hook.event in SHOWS_ITS_REFUSAL and not hook.background
    return refuses and answer.message == answer.reason


def _matches(matcher: str, names: Sequence[str]) -> bool:
    if matcher in ("", "*") or not names:
        return True
    if re.fullmatch(r"[\w|, -]+", matcher):
        return any(name in names for name in re.findall(r"[\w-]+", matcher))
    return any(re.search(matcher.removeprefix("*"), name) for name in names)


def _label(found: Found) -> str:
    if found.pack:
        return f"the {found.hook.event} hook of {found.pack.name}"
    command = " ".join(found.hook.command.split())
    short = command if len(command) <= MAX_LABEL else f"…{command[1 - MAX_LABEL :]}"
    return f"the {found.hook.event} hook `{short}`"


def _seconds(hook: ShellHook) -> float:
    return hook.timeout or (CLOSING_SECONDS if hook.event == "SessionEnd" else SECONDS)


async def _start(session: Session, found: Found) -> Process:
    argv = [session.processes.shell, "-c", found.hook.command]
    if found.hook.sandbox:
        # From the root, where a command such as `.claude/hooks/check.sh` is written from.
        is_in_project = session.cwd.is_relative_to(session.board.project)
        cwd = session.board.project if is_in_project else session.cwd
        return await session.processes.start(
            argv, cwd=cwd, env=variables(session, found), pipes=True
        )
    # Not in the workspace, whose files would steer git, Python and many others.
    cwd, env = session.board.folders.config, unconfined_variables(session, found)
    return await session.processes.start(argv, cwd=cwd, env=env, pipes=True, unconfined=True)


async def _talk(process: Process, data: bytes, seconds: float) -> Output:
    """Raises `ToolError` if it takes too long or says too much."""
    assert process.stdin
    assert process.stderr
    stdout, stderr = bytearray(), bytearray()

    def keep(kept: bytearray, more: bytes) -> None:
        if len(kept) <= MAX_OUTPUT_BYTES:
            kept.extend(more)

    async def read_errors(stream: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while more := await stream.read(1 << 16):
                keep(stderr, more)

    process.stdin.write(data)
    process.stdin.close()
    errors = asyncio.create_task(read_errors(process.stderr))
    try:
        status = await process.communicate(lambda more: keep(stdout, more), seconds)
        await asyncio.wait([errors], timeout=DRAIN_SECONDS)
    finally:
        errors.cancel()
    if status is None:
        raise ToolError(f"It was stopped after {seconds:g} s.")
    if len(stdout) > MAX_OUTPUT_BYTES:
        raise ToolError(f"It printed over {MAX_OUTPUT_BYTES >> 20} MiB.")
    return Output(status, stdout.decode("utf-8-sig", "replace"), stderr.decode(errors="replace"))
