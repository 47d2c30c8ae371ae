"""Finding a session's providers, and the model that a name stands for."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from pegboard._plugins.board import Loaded
from pegboard._plugins.config import Config
from pegboard._plugins.dispatch import Hooks, Warn
from pegboard._plugins.installing import extra_providers, extras, install_pegboard
from pegboard._types.errors import ConfigError, explain
from pegboard._types.models import Model, Provider
from pegboard._types.supplies import Stop
from pegboard._types.text import suggest


class Current(Protocol):
    """What a session runs with now. Either may be replaced at any time."""

    config: Config
    model: Model


class Models:
    def __init__(
        self, current: Current, parent: Current | None, board: Loaded, hooks: Hooks, warn: Warn
    ) -> None:
        self._current = current
        self._parent = parent
        self._board = board
        self._hooks = hooks
        self._warn = warn
        self._loaded: dict[str, Model] = {}

    @cached_property
    def providers(self) -> dict[str, Provider]:
        found: dict[str, Provider] = self._hooks.by_name("providers", Provider, self._warn)
        allowed = (
            item for item in found.items() if self._board.managed.allows("providers", item[0])
        )
        return dict(sorted(allowed, key=lambda item: item[1].order))

    def provider_of(self, model: str) -> Provider:
        name, _, model_id = model.partition("/")
        if name in self.providers and model_id:
            return self.providers[name]
        self._board.managed.require("providers", name)
        if not self.providers:
            raise _no_provider()
        if not model_id:
            raise ConfigError(f"Name the model as PROVIDER/{name}.{suggest('', self.providers)}")
        if name in extras():
            raise ConfigError(
                f"The {name} provider is not installed. Run: {install_pegboard(name)}"
            )
        raise ConfigError(f"There is no provider {name}.{suggest(name, self.providers)}")

    async def load(self, name: str) -> Model:
        if not self._loaded and not self._parent:
            self._check_other_models()
        if name not in self._loaded:
            model = await self.provider_of(name).load(name.partition("/")[2])
            if window := self._current.config.context_window:
                model = replace(model, context_window=window)
            self._loaded[name] = model
        return self._loaded[name]

    def _check_other_models(self) -> None:
        """A mistake in a role or the fallback would otherwise show only when it is needed."""
        config = self._current.config
        others = {f"roles.{role}": name for role, name in config.roles.items() if role != "coder"}
        for key, name in (others | {"fallback_model": config.fallback_model or ""}).items():
            try:
                if name:
                    self.provider_of(name)
            except ConfigError as error:
                self._warn(f"{key} will not work. {error}")

    @property
    def configured(self) -> str | None:
        """The model that the session starts with, unless one has to be looked for."""
        config, parent = self._current.config, self._parent
        inherited = parent and (config.roles.get("task") or parent.model.name)
        return inherited or config.model or config.roles.get("coder")

    @property
    def fallback(self) -> str | None:
        """The fallback model, unless it is the one in use, perhaps under another name."""
        name = self._current.config.fallback_model
        full_name = self._loaded[name].name if name in self._loaded else name
        return None if full_name == self._current.model.name else name

    async def for_aside(self, purpose: str, name: str) -> Model:
        """The named model, else the one whose role is this purpose, else the session's own."""
        name = name or self._current.config.roles.get(purpose, "")
        return await self.load(name) if name else self._current.model

    async def available(self) -> list[Model]:
        async def offered_by(provider: Provider) -> list[Model]:
            try:
                return sorted(await provider.models(), key=lambda model: model.name)
            except Exception as error:
                self._warn(f"The models of {provider.name} are left out: {explain(error)}")
                return []

        lists = await asyncio.gather(*map(offered_by, self.providers.values()))
        return [model for models in lists for model in models]

    async def default(self) -> str:
        if not self.providers:
            raise _no_provider()
        if name := await _first_default(p for p in self.providers.values() if not p.offer):
            return name
        answers = await self._hooks.announce("no_model", self._warn)
        if answers and isinstance(answers[0], str):
            return answers[0]
        if answers and isinstance(answers[0], Stop):
            raise ConfigError(answers[0].reason)
        offers = [provider for provider in self.providers.values() if provider.offer]
        if name := await _first_default(offers):
            return name
        ways = [provider.hint for provider in self.providers.values() if provider.hint]
        ways += [
            f"For the {name} provider, run: {install_pegboard(name)}"
            for name in extra_providers()
            if all(name != plugin.name for plugin in self._board.plugins)
        ]
        raise ConfigError("\n  ".join(["No model is chosen. Pass --model PROVIDER/MODEL.", *ways]))

    async def close(self) -> None:
        for provider in vars(self).get("providers", {}).values():
            await provider.close()


async def _first_default(providers: Iterable[Provider]) -> str | None:
    for provider in providers:
        if model_id := await provider.default_model():
            return f"{provider.name}/{model_id}"
    return None


def _no_provider() -> ConfigError:
    return ConfigError(
        f"No model provider is installed. For the default plugins, run: {install_pegboard()}"
    )
