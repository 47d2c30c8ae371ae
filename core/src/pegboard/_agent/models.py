"""Finding a session's providers, and the model that a name stands for."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from pegboard._plugins.installing import extras, install_pegboard
from pegboard._types.errors import ConfigError, explain
from pegboard._types.models import Model, Provider
from pegboard._types.text import suggest

if TYPE_CHECKING:
    from pegboard._agent.session import Session


class Models:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._loaded: dict[str, Model] = {}

    @cached_property
    def providers(self) -> dict[str, Provider]:
        providers: dict[str, Provider] = self._session._by_name("providers", Provider)
        managed = self._session.board._managed
        providers = {n: each for n, each in providers.items() if managed.allows("providers", n)}
        return dict(sorted(providers.items(), key=lambda item: item[1].order))

    def provider_of(self, model: str) -> Provider:
        name, _, model_id = model.partition("/")
        if name in self.providers and model_id:
            return self.providers[name]
        self._session.board._managed.require("providers", name)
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
        if not self._loaded and not self._session.parent:
            self._check_spares()
        if name not in self._loaded:
            model = await self.provider_of(name).load(name.partition("/")[2])
            if window := self._session.config.context_window:
                model = replace(model, context_window=window)
            self._loaded[name] = model
        return self._loaded[name]

    def _check_spares(self) -> None:
        """A slip in one of these would show only in the hour of need or, for titles, never."""
        config = self._session.config
        spares = {f"roles.{role}": name for role, name in config.roles.items() if role != "coder"}
        for key, name in (spares | {"fallback_model": config.fallback_model or ""}).items():
            try:
                if name:
                    self.provider_of(name)
            except ConfigError as error:
                self._session.warn(f"{key} will not work. {error}")

    @property
    def configured(self) -> str | None:
        """The model that the session starts with, unless one has to be looked for."""
        config, parent = self._session.config, self._session.parent
        inherited = parent and (config.roles.get("task") or parent.model.name)
        return inherited or config.model or config.roles.get("coder")

    async def for_aside(self, purpose: str, name: str) -> Model:
        """The named model, else the one whose role is this purpose, else the session's own."""
        name = name or self._session.config.roles.get(purpose, "")
        return await self.load(name) if name else self._session.model

    async def available(self) -> list[Model]:
        async def offered_by(provider: Provider) -> list[Model]:
            try:
                return sorted(await provider.models(), key=lambda model: model.name)
            except Exception as error:
                self._session.warn(f"The models of {provider.name} are left out: {explain(error)}")
                return []

        lists = await asyncio.gather(*map(offered_by, self.providers.values()))
        return [model for models in lists for model in models]

    async def default(self) -> str:
        if not self.providers:
            raise _no_provider()
        for provider in self.providers.values():
            if model_id := await provider.default_model():
                return f"{provider.name}/{model_id}"
        ways = [provider.hint for provider in self.providers.values() if provider.hint]
        ways += [
            f"For the {name} plugin, run: {install_pegboard(name)}"
            for name in extras()
            if name != "all" and all(name != plugin.name for plugin in self._session.board._plugins)
        ]
        raise ConfigError("\n  ".join(["No model is chosen. Pass --model PROVIDER/MODEL.", *ways]))

    async def close(self) -> None:
        for provider in vars(self).get("providers", {}).values():
            await provider.close()


def _no_provider() -> ConfigError:
    return ConfigError(
        f"No model provider is installed. For the default plugins, run: {install_pegboard()}"
    )
