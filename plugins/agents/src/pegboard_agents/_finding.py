"""Where agents' files are, and choosing one by name."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Protocol, runtime_checkable

from pegboard import Board, ConfigError, suggest
from pegboard_agents._claude import OWN_AGENTS
from pegboard_agents._definitions import Agent, load
from pegboard_setup import packs, reads_other_agents

MARKDOWN = "[!.]*.[mM][dD]"
OWN_FOLDER, CLAUDES_FOLDER = ".pegboard/agents/", ".claude/agents/"

Warn = Callable[[str], None]


@runtime_checkable
class AgentFiles(Protocol):
    """The service with which a plugin brings agents of its own."""

    def agent_files(self) -> Iterable[Path]: ...


def project_folders(board: Board) -> list[str]:
    """The weaker first."""
    return [CLAUDES_FOLDER, OWN_FOLDER] if reads_other_agents(board) else [OWN_FOLDER]


def find_agents(board: Board, warn: Warn) -> dict[str, Agent]:
    """A faulty file hides any namesake that can write, which may have more rights than it meant."""
    agents: dict[str, Agent] = {}
    for agent in _weakest_first(board, warn):
        known = agents.get(agent.name)
        if agent.fault and known and known.read_only:
            warn(f"{agent.fault} The {known.name} agent of {known.source} is used instead.")
            continue
        if agent.fault:
            warn(agent.fault)
        agents[agent.name] = agent
    return agents


def pick(agents: Mapping[str, Agent], name: str) -> Agent:
    """Packs name Claude Code's built-in agents, and their own without the pack's name."""
    name = name if name in agents else OWN_AGENTS.get(name, name)
    fitting = [name] if name in agents else [each for each in agents if each.endswith(f":{name}")]
    if len(fitting) != 1:
        raise ConfigError(f"There is no agent {name}.{suggest(name, fitting or agents)}")
    if (agent := agents[fitting[0]]).fault:
        raise ConfigError(agent.fault)
    return agent


def _weakest_first(board: Board, warn: Warn) -> Iterator[Agent]:
    paths = sorted(Path(__file__).with_name("agents").glob(MARKDOWN))
    paths += (Path(path) for each in board.services(AgentFiles) for path in each.agent_files())
    yield from map(load, paths)
    for path in sorted((board.folders.config / "claude" / "agents").rglob(MARKDOWN)):
        yield load(path, is_claudes=True)
    yield from map(load, sorted((board.folders.config / "agents").glob(MARKDOWN)))
    for pack in packs(board):
        for place in pack.places("agents", warn):
            for path in [place] if os.path.isfile(place) else sorted(place.rglob(MARKDOWN)):
                yield load(path, is_claudes=True, pack=pack)
    # The project's are taken as they were when it was trusted, and not as they are on disk now.
    for folder in project_folders(board):
        for name, data in board.trusted_files.items():
            is_claudes = folder == CLAUDES_FOLDER  # Only Claude Code looks in folders within.
            is_agent = Path(name).match(MARKDOWN if is_claudes else folder + MARKDOWN)
            if name.startswith(folder) and is_agent:
                yield load(board.project / name, data, is_claudes)
