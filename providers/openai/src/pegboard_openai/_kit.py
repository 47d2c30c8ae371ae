"""What Pegboard's other providers build on. They pin this very version, so it can change."""

from pegboard_openai._chat import ChatProvider, as_function
from pegboard_openai._endpoint import Endpoint
from pegboard_openai._failures import failure
from pegboard_openai._framing import Lines
from pegboard_openai._provider import Deltas, HttpProvider, Reader, short_id
from pegboard_openai._rails import answered, grammar, narrowed
from pegboard_openai._textual import calls_as_text, tools_as_text, with_calls_from_text

__all__ = [
    "ChatProvider",
    "Deltas",
    "Endpoint",
    "HttpProvider",
    "Lines",
    "Reader",
    "answered",
    "as_function",
    "calls_as_text",
    "failure",
    "grammar",
    "narrowed",
    "short_id",
    "tools_as_text",
    "with_calls_from_text",
]
