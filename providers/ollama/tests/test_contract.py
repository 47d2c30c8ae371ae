from pegboard.testing import ProviderContract


class TestOllama(ProviderContract):
    plugin, model = "ollama", "ollama/model"
