"""A model that says what a test tells it to."""

import re
from collections import deque
from collections.abc import AsyncGenerator, Callable
from typing import Any

import pegboard as api
from pegboard._plugins.dispatch import settled

Step = str | api.Call | list[str | api.Call] | api.Reply | Exception | Callable[[api.Request], Any]


def call(tool: str, /, **arguments: Any) -> api.Call:
    return api.Call(tool, arguments)


class ScriptedProvider(api.Provider):
    """Answers each request with the next step of `script`, and keeps the `requests`.

    A step is text, a call, a list of those, a whole `Reply`, an exception to raise, or a function
    of the request that returns a step and may be async. A request with a purpose other than `turn`
    takes its step from `asides[purpose]`. The model `scripted/small` is a small one.
    """

    name = "scripted"

    def __init__(self) -> None:
        self.script: deque[Step] = deque()
        self.asides: dict[str, Step] = {}
        self.requests: list[api.Request] = []

    async def load(self, model_id: str) -> api.Model:
        return api.Model(f"{self.name}/{model_id}", small=model_id == "small")

    async def stream(self, request: api.Request) -> AsyncGenerator[api.Piece, None]:
        self.requests.append(request)
        step = self._next(request.purpose)
        if callable(step):
            step = await settled(step(request))
        if isinstance(step, Exception):
            raise step
        reply = step if isinstance(step, api.Reply) else _reply(request, step)
        for word in re.findall(r"\s*\S+|\s+", api.Message("assistant", reply.blocks).text):
            yield api.TextDelta(word)
        yield reply

    def _next(self, purpose: str) -> Step:
        if purpose != "turn":
            return self.asides.get(purpose, api.ProviderError(f"No {purpose} reply is scripted."))
        return (
            self.script.popleft() if self.script else api.ProviderError("The script has run out.")
        )


def _reply(request: api.Request, step: Any) -> api.Reply:
    parts = step if isinstance(step, list) else [step]
    blocks = tuple(api.Text(part) if isinstance(part, str) else part for part in parts)
    sent = api.estimate_tokens([api.Message.user(request.system), *request.messages])
    made = api.estimate_tokens([api.Message("assistant", blocks)])
    return api.Reply(blocks, api.Usage(fresh=sent, output=made))
