"""The endpoints that need no config, and the ways in which some differ from OpenAI's."""

from dataclasses import dataclass, replace
from typing import Literal

from pegboard import ConfigError, Json, Message, Model, Request
from pegboard_llm import ChatProvider, Endpoint, HttpProvider, valid_call_id


@dataclass(frozen=True, kw_only=True)
class ChatEndpoint(Endpoint):
    api: Literal["chat", "responses"] | None = None


class Compatible(ChatProvider):
    """An endpoint that has no address until the user gives one."""

    lists_facts = True

    async def load(self, model_id: str) -> Model:
        if not self.base_url:
            raise ConfigError(
                f"{self.name} needs the address of a server. Pass --base-url URL with --model, or "
                f"set plugins.openai.endpoints.{self.name}.base_url."
            )
        return await super().load(model_id)


class OpenAI(ChatProvider):
    def request_fields(self, request: Request) -> Json:
        fields = super().request_fields(request) | {"prompt_cache_key": self.session.id}
        if "max_tokens" in fields:
            fields["max_completion_tokens"] = fields.pop("max_tokens")
        return fields


class Gemini(ChatProvider):
    async def list_models(self) -> list[Model]:
        listed = await super().list_models()
        return [replace(each, name=each.name.replace("/models/", "/", 1)) for each in listed]

    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        items = super().encode_message(message, previous_role)
        if calls := items[0].get("tool_calls"):
            # Google's stand-in for the signature of a call that another model made.
            stand_in = {"thought_signature": "skip_thought_signature_validator"}
            calls[0].setdefault("extra_content", {"google": stand_in})
        return items


class WithoutStreamOptions(ChatProvider):
    """For servers that report usage without being asked."""

    lists_facts = True

    def request_fields(self, request: Request) -> Json:
        fields = super().request_fields(request)
        del fields["stream_options"]
        return fields


class OpenRouter(ChatProvider):
    lists_facts = True

    def model_facts(self, entry: Json) -> Json:
        facts = super().model_facts(entry)
        facts["max_output_tokens"] = (entry.get("top_provider") or {}).get("max_completion_tokens")
        if inputs := (entry.get("architecture") or {}).get("input_modalities"):
            facts["images"] = "image" in inputs
        if "temperature" not in entry.get("supported_parameters", ["temperature"]):
            facts["temperature"] = "never"
        if efforts := (entry.get("reasoning") or {}).get("supported_efforts"):
            facts["efforts"] = (
                efforts if entry["reasoning"].get("mandatory") else ["none", *efforts]
            )
        return facts

    def request_fields(self, request: Request) -> Json:
        # The session's id keeps its requests with the one host that has them in its cache.
        fields = super().request_fields(request) | {"session_id": self.session.id}
        if effort := fields.pop("reasoning_effort", None):
            fields["reasoning"] = {"effort": effort}
        if "anthropic/" in request.model.id:  # The others cache without being asked.
            fields["cache_control"] = {"type": "ephemeral"}
        return fields


class Mistral(WithoutStreamOptions):
    """Takes only call ids of nine characters, and no user message straight after a result."""

    def request_fields(self, request: Request) -> Json:
        return super().request_fields(request) | {"prompt_cache_key": self.session.id}

    def call_id(self, id: str) -> str:
        return valid_call_id(id, r"[A-Za-z0-9]{9}", 9)

    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        items = super().encode_message(message, previous_role)
        if items[-1]["role"] == "user" and (previous_role == "tool" or len(items) > 1):
            items.insert(-1, {"role": "assistant", "content": "Noted."})
        return items


class DeepSeek(ChatProvider):
    def request_fields(self, request: Request) -> Json:
        fields = super().request_fields(request)
        if request.effort == "none":  # It has a switch for this, and no such effort.
            del fields["reasoning_effort"]
            fields["thinking"] = {"type": "disabled"}
        return fields

    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        items = super().encode_message(message, previous_role)
        if message.role == "assistant":  # Required even where there was none, and not empty.
            items[0].setdefault("reasoning_content", " ")
        return items


def _hosted(vendor: str, base_url: str, model: str, **more: object) -> ChatEndpoint:
    given: Json = {"key_variable": f"{vendor}_API_KEY", "default_model": model, **more}
    return ChatEndpoint(base_url=base_url, **given)


# With no model configured, they are tried in this order.
PRESETS: dict[str, tuple[type[HttpProvider], ChatEndpoint]] = {
    "openai-compatible": (Compatible, ChatEndpoint()),
    "openai": (
        OpenAI,
        _hosted(
            "OPENAI",
            "https://api.openai.com/v1",
            "gpt-6.2-sol",
            api="responses",
            url_variable="OPENAI_BASE_URL",
        ),
    ),
    "gemini": (
        Gemini,
        _hosted(
            "GEMINI", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini-4-hydrogen"
        ),
    ),
    "openrouter": (
        OpenRouter,
        _hosted("OPENROUTER", "https://openrouter.ai/api/v1", "anthropic/claude-sonnet-5.6"),
    ),
    "xai": (ChatProvider, _hosted("XAI", "https://api.x.ai/v1", "grok-4.7")),
    "deepseek": (DeepSeek, _hosted("DEEPSEEK", "https://api.deepseek.com", "deepseek-v4-pro")),
    "mistral": (Mistral, _hosted("MISTRAL", "https://api.mistral.ai/v1", "mistral-large-4")),
    "groq": (
        WithoutStreamOptions,
        _hosted("GROQ", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b"),
    ),
    "lmstudio": (ChatProvider, ChatEndpoint(base_url="http://127.0.0.1:1234/v1")),
    "llamacpp": (ChatProvider, ChatEndpoint(base_url="http://127.0.0.1:8080/v1")),
    "vllm": (ChatProvider, ChatEndpoint(base_url="http://127.0.0.1:8000/v1")),
}
