"""The endpoints that need no config, and the ways in which some differ from OpenAI's."""

from pegboard import Json, Message, Request
from pegboard_openai._chat import ChatProvider
from pegboard_openai._endpoint import ChatEndpoint
from pegboard_openai._provider import HttpProvider, short_id


class OpenAI(ChatProvider):
    limit_field = "max_completion_tokens"


class Gemini(ChatProvider):
    def items(self, message: Message, after: str) -> list[Json]:
        items = super().items(message, after)
        if calls := items[0].get("tool_calls"):
            # Google's stand-in for the signature of a call that another model made.
            stand_in = {"thought_signature": "skip_thought_signature_validator"}
            calls[0].setdefault("extra_content", {"google": stand_in})
        return items


class Groq(ChatProvider):
    asks_for_usage = False


class OpenRouter(ChatProvider):
    def fields(self, request: Request) -> Json:
        fields = super().fields(request)
        if effort := fields.pop("reasoning_effort", None):
            fields["reasoning"] = {"effort": effort}
        if "anthropic/" in request.model.id:  # The others cache without being asked.
            fields["cache_control"] = {"type": "ephemeral"}
        return fields


class Mistral(ChatProvider):
    """Takes only call ids of nine characters, and no user message straight after a result."""

    asks_for_usage = False

    def call_id(self, id: str) -> str:
        return short_id(id, r"[A-Za-z0-9]{9}", 9)

    def items(self, message: Message, after: str) -> list[Json]:
        items = super().items(message, after)
        if items[-1]["role"] == "user" and (after == "tool" or len(items) > 1):
            items.insert(-1, {"role": "assistant", "content": "Noted."})
        return items


class DeepSeek(ChatProvider):
    def items(self, message: Message, after: str) -> list[Json]:
        items = super().items(message, after)
        if message.role == "assistant":  # Required even where there was none, and not empty.
            items[0].setdefault("reasoning_content", " ")
        return items


def _hosted(vendor: str, base_url: str, model: str, **more: object) -> ChatEndpoint:
    given: Json = {"key_variable": f"{vendor}_API_KEY", "default_model": model, **more}
    return ChatEndpoint(base_url=base_url, **given)


# With no model configured, they are tried in this order.
PRESETS: dict[str, tuple[type[HttpProvider], ChatEndpoint]] = {
    "openai-compatible": (ChatProvider, ChatEndpoint()),
    "openai": (
        OpenAI,
        _hosted("OPENAI", "https://api.openai.com/v1", "gpt-6.2-sol", api="responses"),
    ),
    "gemini": (
        Gemini,
        _hosted(
            "GEMINI", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini-3.8-flash"
        ),
    ),
    "openrouter": (
        OpenRouter,
        _hosted("OPENROUTER", "https://openrouter.ai/api/v1", "anthropic/claude-sonnet-5.5"),
    ),
    "xai": (ChatProvider, _hosted("XAI", "https://api.x.ai/v1", "grok-4.7")),
    "deepseek": (DeepSeek, _hosted("DEEPSEEK", "https://api.deepseek.com", "deepseek-v4-pro")),
    "mistral": (Mistral, _hosted("MISTRAL", "https://api.mistral.ai/v1", "mistral-medium-3-5")),
    "groq": (Groq, _hosted("GROQ", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b")),
    "lmstudio": (ChatProvider, ChatEndpoint(base_url="http://127.0.0.1:1234/v1")),
    "llamacpp": (ChatProvider, ChatEndpoint(base_url="http://127.0.0.1:8080/v1")),
    "vllm": (ChatProvider, ChatEndpoint(base_url="http://127.0.0.1:8000/v1")),
}
