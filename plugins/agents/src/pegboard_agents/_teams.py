"""Teams. The members are sub-agents. The lead is the session itself, so it all is one turn."""

import re
from dataclasses import dataclass, field

from pegboard import ConfigError, Note, Notice, PegboardError, Session, suggest
from pegboard_agents._active import Active
from pegboard_agents._children import child_semaphore, report, run_child
from pegboard_agents._finding import pick
from pegboard_agents._prompts import prompt
from pegboard_agents._settings import Settings, Team

_ANOTHER_ROUND = re.compile(r"\W*another round\b", re.IGNORECASE)


@dataclass
class Meeting:
    team: Team
    task: str
    record: list[str] = field(default_factory=list)
    rounds: int = 0
    due: bool = True

    async def hold_round(self, session: Session) -> None:
        if self.rounds == self.team.rounds:
            raise PegboardError(f"The lead had not decided by the limit of {self.rounds} rounds.")
        self.due, self.rounds = False, self.rounds + 1
        active = session.state(Active)
        active.borrow(active.standing.name)  # A read-only lead does not make its members read-only.
        for name in self.team.members:
            agent = pick(active.agents, name)
            task = prompt("member", task=self.task, record="\n\n".join(self.record))
            async with child_semaphore(session):
                ended, _ = await run_child(session, agent, task, lambda s: session.emit(Notice(s)))
            said = self._minute(name, report(agent, ended))
            session.emit(Notice(said))
            session.log.append(Note(said))
        active.borrow(self.team.lead)
        option = prompt("another-round") if self.rounds < self.team.rounds else ""
        session.log.append(Note(prompt("lead", task=self.task, option=option)))

    def hear_lead(self, answer: str) -> str | None:
        if not _ANOTHER_ROUND.match(answer):
            return None
        self._minute(f"{self.team.lead} (the lead)", answer)
        self.due = True
        return "The members take another round."

    def _minute(self, speaker: str, text: str) -> str:
        self.record.append(f"Round {self.rounds}, {speaker}:\n{text}")
        return self.record[-1]


def convene(session: Session, argument: str) -> Meeting:
    """`argument` is NAME TASK."""
    teams, words = session.board.settings(Settings).teams, argument.split(maxsplit=1)
    if not teams:
        raise ConfigError("There are no teams. Add one as [plugins.agents.teams.NAME].")
    if len(words) < 2:
        raise ConfigError(f"Use /team NAME TASK.{suggest('', teams)}")
    name, task = words
    if name not in teams:
        raise ConfigError(f"There is no team {name}.{suggest(name, teams)}")
    for agent in (*teams[name].members, teams[name].lead):
        pick(session.state(Active).agents, agent)
    return Meeting(teams[name], task)
