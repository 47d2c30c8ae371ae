"""One turn's work toward a goal: what to say when the model stops, and how the turn ends."""

import re
from dataclasses import replace
from pathlib import Path

from pegboard import Message, Notice, Result, Session, TurnEnded
from pegboard_goal._budget import Budget
from pegboard_goal._check import evidence, run_check
from pegboard_goal._goal import Goal, Standing

MAX_IDLE_STOPS = 3
WORDS_EVIDENCE = {
    "met": "The model has checked each part, and its answer gives the evidence.",
    "blocked": "The model is blocked, and its answer says why.",
    "": "The model has not confirmed each part.",
}
_VERDICT = re.compile(r"[\s*_`#>-]*goal (met(?=[\s*_`.!]*$)|blocked\b)")


def prompt(name: str, **values: object) -> str:
    path = Path(__file__).with_name("prompts") / f"{name}.md"
    return path.read_text(encoding="utf-8").strip().format(**values)


def briefing(goal: Goal) -> str:
    parts = [prompt("words", words=goal.words)] if goal.words else []
    parts += [prompt("command", command=goal.command)] if goal.command else []
    return "\n\n".join(parts)


class Attempt:
    def __init__(self, session: Session, goal: Goal, budget: Budget) -> None:
        self._session, self._goal, self._budget = session, goal, budget
        self._check: Result | None = None
        self._has_failed = False
        self._audit_asked = False
        self._verdict = ""
        self._gave_up = ""
        self._idle_stops = 0
        self._began_at = self._stopped_at = len(session.log.entries)

    async def at_stop(self) -> str | None:
        """The note that sends the model back to work, unless it is done or cannot go on."""
        if self._waits:
            return None
        self._idle_stops = 1 if self._has_worked else self._idle_stops + 1
        self._stopped_at, self._gave_up = len(self._session.log.entries), ""
        self._verdict = _verdict(self._answer) if self._audit_asked else ""
        with self._budget.uncut():  # The ending needs its outcome, and would only run it again.
            await self._run_check()
        if not (objection := self._objection()):
            return None
        if self._idle_stops >= MAX_IDLE_STOPS:
            self._gave_up = f"The model stopped {MAX_IDLE_STOPS} times running without doing more."
            return None
        self._budget.news_is_due = True
        return objection

    async def ending(self, ended: TurnEnded) -> TurnEnded:
        session, goal = self._session, self._goal
        if self._waits:
            session.emit(Notice("The goal waits, as nothing can be changed in this mode."))
            return ended
        if self._has_worked or not self._check:  # A limit has cut the model short.
            self._verdict = "" if self._has_worked else self._verdict
            await self._run_check()
        proof = [evidence(goal.command, self._check)] if self._check else []
        if goal.words:
            proof.append(WORDS_EVIDENCE[self._verdict])
        used = self._budget.used
        if self._is_met(ended):
            session.state(Standing).set(None)
            session.emit(Notice("\n".join([f"The goal is met, after {used}.", *proof])))
            return TurnEnded("done", ended.answer or self._answer)
        why = f"{ended.reason or self._gave_up} The goal is not met, after {used}.".strip()
        if session.interactive:
            proof.append("Your next message goes on with it, and /goal clear drops it.")
        reason = "\n".join([why, *proof])
        return replace(ended, status="stopped", answer=ended.answer or self._answer, reason=reason)

    def _objection(self) -> str:
        if self._check and self._check.status != "ok":
            if self._check.status == "denied" or self._session.limits.mode == "read-only":
                return ""  # The model could do nothing about it.
            return prompt("failed", command=self._goal.command, output=self._check.text)
        if not self._goal.words or self._verdict:
            return ""
        self._audit_asked = True
        self._session.emit(Notice("The model now checks its work against each part of the goal."))
        return prompt("audit", words=self._goal.words)

    def _is_met(self, ended: TurnEnded) -> bool:
        if self._check and self._check.status != "ok":
            return False
        if self._goal.words:
            return self._verdict == "met"
        # A check that may have passed all along does not show that work which was cut short is
        # done. After a failure, though, the model had finished and was only mending that.
        return ended.status == "done" or self._has_failed

    async def _run_check(self) -> None:
        if self._goal.command:
            self._check = await run_check(self._session, self._goal.command)
            self._has_failed |= self._check.status != "ok"

    @property
    def _waits(self) -> bool:
        """The user is planning or reviewing. A script, though, needs its exit status."""
        return self._session.interactive and self._session.limits.mode == "read-only"

    @property
    def _has_worked(self) -> bool:
        """Whether the model has made a call since it last stopped."""
        since = self._session.log.entries[self._stopped_at :]
        return any(isinstance(entry.data, Result) for entry in since)

    @property
    def _answer(self) -> str:
        """The model's last reply in this turn, unless that made calls."""
        records = (entry.data for entry in reversed(self._session.log.entries[self._began_at :]))
        last = next((r for r in records if isinstance(r, Message) and r.role == "assistant"), None)
        return last.text if last and not last.calls else ""


def _verdict(answer: str) -> str:
    """`met`, `blocked` or nothing, by the last line that gives one."""
    for line in reversed(answer.lower().splitlines()):
        if found := _VERDICT.match(line):
            return found[1]
    return ""
