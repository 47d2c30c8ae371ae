"""A session's agent. A switch is a layer of config, a policy and a note: the prompt stays."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pegboard import (
    ConfigError,
    Entry,
    Event,
    Json,
    Layer,
    Note,
    Rewind,
    Rules,
    Session,
    TurnEnded,
)
from pegboard_agents._definitions import Agent
from pegboard_agents._finding import find_agents, pick
from pegboard_agents._prompts import prompt
from pegboard_agents._settings import Settings
from pegboard_setup import not_used

CHOSEN = "agents.chosen"
PIN = "agent"
BARE_MODEL = (
    "unless the session's model is Anthropic's, a name such as opus needs an entry in "
    "plugins.agents.models"
)


class Active:
    agents: Mapping[str, Agent]
    agent: Agent
    standing: Agent
    """The one that the session returns to, when another has had a single turn."""

    def open(self, session: Session) -> None:
        self._session, self._own_config = session, session.config
        self._mode_before = session.limits.mode
        parent, settings = session.parent, session.board.settings(Settings)
        self.agents = parent.state(Active).agents if parent else _find(session)

        stored = last_record(session.log.entries, CHOSEN).get("name")
        self._recorded = stored or "build"
        if stored and not settings.use and (stored not in self.agents or self.agents[stored].fault):
            session.warn(f"This session's {stored} agent cannot be used, so it goes on read-only.")
            stored = "plan"
        self.agent = Agent(name="", source="")
        self.use(settings.use or stored or settings.default)
        # The layer has made the agent's model the session's first.
        self._model, self._model_before = self.model_of(self.agent), ""
        self._told = self._last_told()
        session.subscribe(self._watch)

    def use(self, name: str) -> None:
        self.borrow(name)
        self.standing = self.agent
        if self._session.log.entries:  # A session in which nothing was said is not kept.
            self._record()

    def borrow(self, name: str) -> None:
        """Switch until the turn ends."""
        session, agent = self._session, pick(self.agents, name)
        layer = self._layer(agent)
        limits, mode = session.limits, session.limits.mode
        if agent.read_only and not self.agent.read_only:
            self._mode_before, limits.mode = mode, "read-only"
        elif self.agent.read_only and not agent.read_only and mode == "read-only":
            limits.mode = self._mode_before
        try:
            session.configure(layer)
        except ConfigError:
            limits.mode = mode
            raise
        self.agent = agent

    @property
    def plan_file(self) -> Path | None:
        """The temporary folder is the one place that a read-only sandbox can write."""
        planning = self.agent.name == "plan" and not self._session.parent
        return self._session.limits.policy.temp / "plan.md" if planning else None

    def model_of(self, agent: Agent) -> str:
        """A bare name means something only if the config says what, or the model is Anthropic's."""
        session = self._session
        if not agent.model or "/" in agent.model:
            return agent.model
        if named := session.board.settings(Settings).models.get(agent.model):
            return named
        current = (session.parent or session).model.name or self._own_config.model or ""
        return f"anthropic/{agent.model}" if current.startswith("anthropic/") else ""

    async def load_model(self) -> None:
        if (model := self.model_of(self.agent)) != self._model:
            before = self._model_before if self._model else self._session.model.name
            await self._session.use_model(model or before)
            self._model, self._model_before = model, before

    def announce(self) -> None:
        """Tell the model who it is now, unless it knows."""
        self._record()
        lines = list(self._briefing())
        if lines or self._told:
            text = "\n\n".join([f"You are now the {self.agent.name} agent.", *lines])
            if not lines:
                text += " Earlier agents' instructions and their limit to reading are lifted."
            if text != self._told:
                self._session.log.append(Note(text, PIN))
                self._told = text

    def _briefing(self) -> Iterator[str]:
        agent = self.agent
        if agent.prompt:
            yield agent.prompt
        if agent.read_only:
            yield "You cannot change the workspace. Commands run in a read-only sandbox."
        if agent.tools is not None:
            yield f"Call only these tools: {', '.join(agent.tools) or 'none'}."
        if agent.disallowed_tools:
            yield f"Do not call these tools: {', '.join(agent.disallowed_tools)}."
        if self.plan_file:
            yield prompt("plan-file", path=self.plan_file)
        if self._session.parent:
            yield prompt("child")

    def _layer(self, agent: Agent) -> Layer | None:
        values = self._rules_as_config(agent)
        if model := self.model_of(agent):
            values["model"] = model
        if agent.effort:
            values["effort"] = agent.effort
        if agent.max_steps:
            values["max_steps"] = min(
                agent.max_steps, self._own_config.max_steps or agent.max_steps
            )
        return Layer(agent.source, values) if values else None

    def _rules_as_config(self, agent: Agent) -> Json:
        """Each rule goes to every plugin that enforces its kind. There has to be one."""
        values: Json = {}
        unenforced = []
        for kind, rules in agent.permissions.items():
            if self._session.parent and kind.startswith("allow."):
                continue  # Or a model could avoid an approval by using a sub-agent.
            services = self._session.board.services(Rules)
            keys = [key for service in services if (key := service.rule_key(kind))]
            if not keys:
                unenforced.append(kind)
            for key in keys:
                _extend(values, key, rules)
        if unenforced:
            raise ConfigError(
                f"{agent.source}: no plugin enforces its {', '.join(unenforced)} rules. "
                "They need the permissions plugin, or another that takes them."
            )
        return values

    def _record(self) -> None:
        if self.standing.name != self._recorded:
            self._session.log.append_json(CHOSEN, {"format": 1, "name": self.standing.name})
            self._recorded = self.standing.name

    def _last_told(self) -> str:
        notes = (entry.data for entry in reversed(self._session.log.path()))
        return next((n.text for n in notes if isinstance(n, Note) and n.pin == PIN), "")

    def _watch(self, event: Event) -> None:
        match event:
            case Entry(data=TurnEnded()) if self.agent is not self.standing:
                self.borrow(self.standing.name)
            case Entry(data=Rewind()):
                self._told = self._last_told()


def _find(session: Session) -> Mapping[str, Agent]:
    agents, named = (
        find_agents(session.board, session.warn),
        session.board.settings(Settings).models,
    )
    for agent in agents.values():
        for what, why in agent.unused.items():
            not_used(session, f"{what} in the agent {agent.name}", why)
        is_bare = agent.model and "/" not in agent.model and agent.model not in named
        if is_bare and not (session.config.model or "").startswith("anthropic/"):
            not_used(session, f"model in the agent {agent.name}", BARE_MODEL)
    return agents


def _extend(table: Json, dotted_key: str, items: Sequence[str]) -> None:
    *above, last = dotted_key.split(".")
    for name in above:
        table = table.setdefault(name, {})
    table.setdefault(last, []).extend(items)


def last_record(entries: Sequence[Entry], kind: str) -> Json:
    """The latest entry of a kind, on any branch, as a rewind does not take a choice back."""
    found = (entry.data for entry in reversed(entries) if entry.type == kind)
    return next((data for data in found if isinstance(data, dict)), {})


def lineage(session: Session) -> list[Session]:
    """The session, its parent, and so on up."""
    return [session, *lineage(session.parent)] if session.parent else [session]
