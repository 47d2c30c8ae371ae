"""What a hook says, by its exit status and its output."""

import json
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pegboard import Json, Process

BLOCKING_STATUS = 2
PRINTS_FOR_THE_MODEL = ("SessionStart", "UserPromptSubmit")
"""At these events, output that is not JSON is context. At the others it is only a log."""
MAX_QUOTED = 500
NO_REASON = "it gave no reason"


class Output(NamedTuple):
    status: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Answer:
    """There is no way to allow a call: that is for the user and their rules."""

    objection: Literal["", "ask", "deny"] = ""
    reason: str = ""
    context: str = ""
    """For the model."""
    message: str = ""
    """For the user."""
    new_input: Json | None = None
    halt: str = ""
    """Why the whole turn should end."""
    fault: str = ""
    """How the hook failed, if it did."""


def read_answer(event: str, output: Output) -> Answer:
    status, stdout, stderr = output.status, output.stdout.strip(), output.stderr.strip()
    try:
        fields = json.loads(stdout) if stdout.startswith("{") else None
    except (ValueError, RecursionError):
        fields = None
    if status == BLOCKING_STATUS:
        said = _from_json(fields or {})
        return Answer("deny", stderr or said.reason, message=said.message)
    if fields is not None:
        return _from_json(fields)
    if status:
        return Answer(fault=f"{Process.describe(status)}. {stderr[-MAX_QUOTED:]}".strip())
    if event in PRINTS_FOR_THE_MODEL:
        return Answer(context=stdout)
    if stdout.startswith("{"):  # It may have been meant as a denial.
        return no_answer(f"Its answer is not valid JSON: {stdout[:MAX_QUOTED]}")
    return Answer()


def no_answer(why: str) -> Answer:
    """A guard that could not speak has not agreed, so before a call the user is asked."""
    return Answer("ask", f"it gave no answer. {why}".removesuffix("."), fault=why)


def _from_json(fields: Json) -> Answer:
    own = _of_type(fields.get("hookSpecificOutput"), dict) or {}
    decisions = (own.get("permissionDecision"), fields.get("decision"))
    is_denial = "deny" in decisions or "block" in decisions
    message = _text(fields.get("systemMessage"))
    halts = fields.get("continue") is False
    return Answer(
        objection="deny"
        if is_denial
        else "ask"
        if {"ask", "defer"} & {*map(str, decisions)}
        else "",
        reason=_text(own.get("permissionDecisionReason"), fields.get("reason"), message)
        or NO_REASON,
        context=_text(own.get("additionalContext"), fields.get("additionalContext")),
        message=message,
        new_input=_of_type(own.get("updatedInput"), dict),
        halt=(_text(fields.get("stopReason")) or NO_REASON) if halts else "",
    )


def _text(*values: object) -> str:
    """The first that is text and not blank."""
    return next(filter(None, (value.strip() for value in values if isinstance(value, str))), "")


def _of_type(value: Any, kind: type) -> Any:
    return value if isinstance(value, kind) else None
