"""A request as plain chat messages, with tools, calls and results written into the text.

Some chat templates drop earlier calls, and given tools, mistral.rs forces a call into a grammar
that need not be the model's own.
"""

from pegboard import Json, Request


def as_chat(request: Request) -> list[Json]:
    """`request` is that of a `TextCalls`."""
    chat = [{"role": "system", "content": request.system}] if request.system else []
    for message in request.messages:
        if chat and chat[-1]["role"] == message.role:  # Some templates insist that roles alternate.
            chat[-1]["content"] += f"\n\n{message.text}"
        else:
            chat.append({"role": message.role, "content": message.text})
    return chat
