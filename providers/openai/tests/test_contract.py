from pegboard.testing import ProviderContract


class TestChatCompletions(ProviderContract):
    plugin, model = "openai", "openai-compatible/model"


class TestResponses(ProviderContract):
    plugin, model, key_variable = "openai", "openai/model", "OPENAI_API_KEY"
