"""The hooks before and after a call."""

from collections.abc import Sequence
from dataclasses import replace

from pegboard import Action, Call, Result, Session, Verdict
from pegboard_hooks._answers import Answer
from pegboard_hooks._rewrites import Rewrites
from pegboard_hooks._running import Runner
from pegboard_hooks._uses import Use, equal_use, our_arguments, response, uses
from pegboard_setup import HookEvent


class CallHooks:
    """A call can be changed only before its effects are known, and some are known only by those.

    So a tool with an equal in Claude Code meets the hooks in `rewrite`, and any other in `judge`.
    """

    def __init__(self, session: Session, runner: Runner) -> None:
        self._session, self._runner = session, runner
        self._answered: dict[str, list[Answer]] = {}
        self._seen: dict[str, list[Use]] = {}
        self._blocked: set[str] = set()

    async def rewrite(self, call: Call) -> Call | None:
        if not (self._runner.has("PreToolUse") and (use := equal_use(self._session, call))):
            return None
        answers = self._answered[call.id] = await self._before(use)
        new = next((each.new_input for each in answers if each.new_input is not None), None)
        if new is None or not (tool := self._session.tools.get(call.name)):
            return None
        arguments = our_arguments(use, new)
        return replace(call, arguments=tool.adapt(arguments) if tool.adapt else arguments)

    async def judge(self, action: Action) -> Verdict | None:
        # Kept for afterwards, when a file that the call has made no longer looks new.
        seen = self._seen[action.call.id] = uses(self._session, action)
        answers = self._answered.pop(action.call.id, None)
        if answers is None:
            answers = [answer for use in seen for answer in await self._before(use)]
            if any(answer.new_input is not None for answer in answers):
                return Verdict("deny", "a hook would change this call. Use bash, edit or write")
        if self._runner.halt:
            return Verdict("deny", self._runner.halt, skip_rest=True)
        if reasons := _reasons(answers, "deny"):
            self._blocked.add(action.call.id)
            return Verdict("deny", f"a hook blocked it: {reasons}")
        reasons = _reasons(answers, "ask")
        return Verdict("ask", f"a hook asks: {reasons}") if reasons else None

    async def after(self, action: Action, result: Result) -> str:
        failed = result.status != "ok" or bool(result.details.get("exit_code"))
        event: HookEvent = "PostToolUseFailure" if failed else "PostToolUse"
        said: list[str] = []
        rewrites = Rewrites(self._session, result.changes if self._runner.has(event) else ())
        for use in self._seen.pop(action.call.id, ()):
            outcome = {"error": result.text} if failed else {"tool_response": response(use, result)}
            answers = await self._runner.fire(event, use.fields | outcome, use.names, use.may_match)
            said += [_reasons(answers, "deny"), *(answer.context for answer in answers)]
        lines = [f"[A hook says: {text}]" for text in dict.fromkeys(said) if text]
        # A diff counts as shown only if nothing cuts it, so it gets the room that is left.
        room = self._session.output_limit - len("\n".join(lines).encode(errors="replace"))
        return "\n".join([*lines, *await rewrites.report(event, room)])

    def shown_whole(self, call: Call, result: Result) -> Result | None:
        """The reason for a denial is for the user too, who would see only its end."""
        if call.id not in self._blocked:
            return None
        return replace(result, details={**result.details, "show_all": True})

    def forget(self) -> None:
        """Once a step is over: a call that was refused leaves its records behind."""
        self._answered.clear()
        self._seen.clear()
        self._blocked.clear()
        self._runner.shown.clear()

    async def _before(self, use: Use) -> list[Answer]:
        answers = await self._runner.fire("PreToolUse", use.fields, use.names, use.may_match)
        self._runner.news += [answer.context for answer in answers if answer.context]
        return answers


def _reasons(answers: Sequence[Answer], objection: str) -> str:
    return "\n".join(dict.fromkeys(a.reason for a in answers if a.objection == objection))
