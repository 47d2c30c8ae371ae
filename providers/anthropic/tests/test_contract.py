from pegboard.testing import ProviderContract


class TestMessages(ProviderContract):
    plugin, model, key_variable = "anthropic", "anthropic/model", "ANTHROPIC_API_KEY"
