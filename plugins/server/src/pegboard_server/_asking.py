"""Questions that wait for an answer. They belong to the server, so they outlive any connection."""

import asyncio
import os
import time
from dataclasses import asdict, dataclass

from pegboard import Answer, Consent, Json, Question
from pegboard_server._errors import Refusal
from pegboard_server._messages import Publish

# The choices that each of OpenCode's replies may stand for, best first. None grants more than the
# reply does: its "always" lasts for the session.
CONSENTS: dict[str, tuple[Consent, ...]] = {
    "once": ("once",),
    "always": ("session", "once"),
    "reject": ("no",),
}


@dataclass(frozen=True)
class Pending:
    id: str
    session_id: str
    question: Question
    subject: str
    answer: asyncio.Future[Answer | None]

    @property
    def keys(self) -> list[str]:
        return [choice.key for choice in self.question.choices]

    @property
    def kind(self) -> str:
        return "permission" if "once" in self.question.consents.values() else "question"

    def to_json(self) -> Json:
        question = self.question
        whole = asdict(question)
        for choice in whole["choices"]:
            choice["consent"] = question.consents.get(choice["key"])
        common = {"id": self.id, "sessionID": self.session_id, "metadata": whole}
        if self.kind == "permission":
            patterns = [question.detail] if question.syntax == "bash" else []
            return {**common, "permission": self.subject, "patterns": patterns, "always": []}
        options = [{"label": choice.label, "description": ""} for choice in question.choices]
        custom = not options or any(choice.wants_text for choice in question.choices)
        asked = {"question": question.text, "header": self.subject, "options": options}
        return {**common, "questions": [{**asked, "custom": custom}]}

    def permit(self, reply: str, message: str) -> None:
        keys = {consent: key for key, consent in reversed([*self.question.consents.items()])}
        self.settle(Answer(next(keys[each] for each in CONSENTS[reply] if each in keys), message))

    def reply(self, text: str) -> None:
        """Answer by a choice's label or, where the question allows, in one's own words."""
        choices = self.question.choices
        labelled = [Answer(choice.key) for choice in choices if choice.label == text]
        own_words = [Answer(choice.key, text) for choice in choices if choice.wants_text]
        self.settle(next(iter(labelled + own_words), Answer(text=text)))

    def settle(self, answer: Answer | None) -> None:
        if answer and self.keys and answer.key not in self.keys:
            labels = "; ".join(f"{each.key}: {each.label}" for each in self.question.choices)
            raise Refusal(400, f"That is not one of the choices. They are {labels}.")
        self.answer.set_result(answer)


class Asking:
    def __init__(self) -> None:
        self._pending: dict[str, Pending] = {}

    @property
    def pending(self) -> list[Pending]:
        return [each for each in self._pending.values() if not each.answer.done()]

    def find(self, id: str, kind: str | None = None) -> Pending:
        for each in self.pending:
            if each.id == id and kind in (None, each.kind):
                return each
        raise Refusal(404, f"No {kind or 'question'} with the id {id} is waiting.")

    async def ask(
        self, session_id: str, subject: str, publish: Publish, question: Question
    ) -> Answer | None:
        id = f"ask_{time.time_ns():016x}{os.urandom(4).hex()}"
        future = asyncio.get_running_loop().create_future()
        pending = self._pending[id] = Pending(id, session_id, question, subject, future)
        publish(f"{pending.kind}.asked", pending.to_json())
        answer = None
        try:
            answer = await pending.answer
            return answer
        finally:
            del self._pending[id]
            if pending.kind == "permission":
                consent = question.consents.get(answer.key, "session") if answer else "no"
                reply = {"once": "once", "no": "reject"}.get(consent, "always")
                publish("permission.replied", {"requestID": id, "reply": reply})
            elif answer:
                labels = [each.label for each in question.choices if each.key == answer.key]
                said = [answer.text] if answer.text else labels
                publish("question.replied", {"requestID": id, "answers": [said]})
            else:
                publish("question.rejected", {"requestID": id})
