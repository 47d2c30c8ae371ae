"""What stays out of the agent's reach, whichever plugin decides what may run.

Only what opens a session is imported here. The rest waits for the first call.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from pegboard import (
    Action,
    Command,
    Launch,
    Policy,
    PromptLayer,
    Remark,
    Result,
    SandboxPolicy,
    Session,
    hookimpl,
)
from pegboard_guards import Grant, Protection
from pegboard_protection._briefing import Briefing
from pegboard_protection._gaps import report_gaps, warn_of_ignored_rules
from pegboard_protection._limits import follow_config, protect_what_exists, warn_if_exposed
from pegboard_protection._settings import RULE_KINDS, Settings
from pegboard_protection._state import State
from pegboard_protection._variables import drop_secrets

__all__: list[str] = []


@hookimpl
async def pegboard_session(session: Session) -> None:
    follow_config(session)
    drop_secrets(session)
    warn_if_exposed(session)
    warn_of_ignored_rules(session)
    await report_gaps(session)


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    return [PromptLayer("protection", session.state(Briefing).prompt(session), order=12)]


@hookimpl(tryfirst=True)  # Before other plugins read files.
async def pegboard_before_request(session: Session) -> str:
    follow_config(session)
    _hide_changed_fixtures(session)
    await report_gaps(session)
    session.state(Briefing).update(session)
    state = session.state(State)
    state.news += state.for_next_request
    state.for_next_request.clear()
    return state.take_news()


@hookimpl(tryfirst=True)  # Ours bring the limits up to date, and other policies look at those.
def pegboard_policies(session: Session) -> list[Policy]:
    from pegboard_protection._env_files import EnvFiles
    from pegboard_protection._policy import judge

    return [
        Policy("protection", partial(judge, session)),
        Policy("reveal", partial(session.state(EnvFiles).ask_about, session)),
    ]


@hookimpl
async def pegboard_before_change(session: Session, paths: Sequence[Path] | None) -> None:
    if paths is None:
        from pegboard_protection._tampering import Tampering

        protect_what_exists(session)
        await session.state(Tampering).before(session)


@hookimpl
async def pegboard_prepare_command(session: Session, launch: Launch) -> None:
    from pegboard_protection._env_files import EnvFiles
    from pegboard_protection._git.writing import prepare

    session.state(EnvFiles).prepare(session, launch)
    await prepare(session, launch)


@hookimpl(specname="pegboard_after_call", tryfirst=True)  # Before other plugins read files.
def pegboard_first_after_call(session: Session) -> None:
    _hide_changed_fixtures(session)


@hookimpl(trylast=True)  # Another plugin may just have had the user open the network.
async def pegboard_after_call(session: Session, action: Action, result: Result) -> str | Remark:
    from pegboard_protection._env_files import EnvFiles
    from pegboard_protection._hints import Hints
    from pegboard_protection._tampering import Tampering

    news = [session.state(State).take_news(), session.state(Tampering).after(session)]
    hints = {
        "the sandbox may have blocked it": session.state(Hints).explain(session, action, result)
    }
    if action.effects.command is not None:
        hints["some files are hidden"] = await session.state(EnvFiles).news(session, action, result)
    text = "\n".join(filter(None, [*news, *hints.values()]))
    if any(news) or not text:
        return text
    return Remark(text, tuple(mark for mark, hint in hints.items() if hint))


def _hide_changed_fixtures(session: Session) -> None:
    """The user or a command may just have put a secret in a .env file that was readable."""
    if session.state(State).fixtures:
        from pegboard_protection._fixtures import follow_fixtures

        follow_fixtures(session)


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    from pegboard_protection._env_files import EnvFiles

    reveal = partial(session.state(EnvFiles).command, session)
    return [Command("reveal", "let the agent read a hidden .env file", reveal)]


class _Rules:
    def rule_key(self, kind: str) -> str | None:
        return f"plugins.protection.{kind}" if kind in RULE_KINDS else None


class _Protection(Protection):
    async def refresh_limits(self, session: Session) -> None:
        from pegboard_protection._fixtures import follow_fixtures

        follow_config(session, again=True)
        follow_fixtures(session)
        await report_gaps(session)

    def protection_grants(self, session: Session) -> Iterator[Grant]:
        from pegboard_protection._env_files import hide_again

        for path in session.state(State).revealed:
            yield f"reveal {session.files.label(path)}", partial(hide_again, session, path)

    def unlock_git(
        self, session: Session, *, switches_and_stages: bool = True
    ) -> Callable[[], AbstractContextManager[SandboxPolicy]] | None:
        from pegboard_protection._git.repositories import repositories
        from pegboard_protection._git.writing import unlocked

        if session.limits.mode == "workspace-write" and any(repositories(session)):
            return partial(unlocked, session, switches_and_stages)
        return None


@hookimpl
def pegboard_services() -> list[object]:
    return [_Rules(), _Protection()]


@hookimpl
def pegboard_settings() -> type:
    return Settings
