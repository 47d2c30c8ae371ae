"""The library that model providers are built on. `docs/providers.md` shows how."""

from pegboard_llm._body import valid_call_id
from pegboard_llm._chat import ChatProvider
from pegboard_llm._endpoint import Endpoint
from pegboard_llm._errors import provider_error
from pegboard_llm._key_store import KeyStore
from pegboard_llm._provider import HttpProvider
from pegboard_llm._reader import Delta, Reader
from pegboard_llm._table import nearest_model, newest_model
from pegboard_llm._text_calls import TextCalls

__all__ = [
    "ChatProvider",
    "Delta",
    "Endpoint",
    "HttpProvider",
    "KeyStore",
    "Reader",
    "TextCalls",
    "nearest_model",
    "newest_model",
    "provider_error",
    "valid_call_id",
]
