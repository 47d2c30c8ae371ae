"""A request as plain chat messages, with tools, calls and results written into the text.

Some chat templates drop earlier calls, and given tools, mistral.rs forces a call into a grammar
that need not be the model's own.
"""

from pegboard import Json, Request
from pegboard_openai._kit import calls_as_text, tools_as_text


def as_chat(request: Request) -> list[Json]:
    system = tools_as_text(request).system
    chat = [{"role": "system", "content": system}] if system else []
    for message in map(calls_as_text, request.messages):
        if chat and chat[-1]["role"] == message.role:  # Some templates insist that roles alternate.
            chat[-1]["content"] += f"\n\n{message.text}"
        else:
            chat.append({"role": message.role, "content": message.text})
    return chat
