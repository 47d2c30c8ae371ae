"""What runs at once, what the user is asked about, what is refused, and what stays out of reach.

Only what opens a session is imported here. The rest waits for the first call.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pegboard import (
    Action,
    Board,
    Command,
    Launch,
    Policy,
    PromptLayer,
    Result,
    RunningSandbox,
    Session,
    Subcommand,
    Verdict,
    hookimpl,
)
from pegboard_permissions import _hooks, _network
from pegboard_permissions._briefing import Briefing
from pegboard_permissions._gaps import report_gaps
from pegboard_permissions._protection import follow_config, protect_what_exists, warn_if_exposed
from pegboard_permissions._settings import Settings
from pegboard_permissions._state import State
from pegboard_permissions._variables import drop_secrets

__all__: list[str] = []


@hookimpl
async def pegboard_session(session: Session) -> None:
    follow_config(session)
    warn_if_exposed(session)
    drop_secrets(session)
    session.processes.proxy = partial(_network.serve_proxy, session)
    # Or even `npm test` would now and then ask to reach the registry.
    session.processes.environ.setdefault("npm_config_update_notifier", "false")
    await report_gaps(session)


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    return [PromptLayer("permissions", session.state(Briefing).prompt(session), order=12)]


@hookimpl(trylast=True)
async def pegboard_before_request(session: Session) -> str:
    follow_config(session)
    await report_gaps(session)
    session.state(Briefing).update(session)
    return session.state(State).take_news()


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    from pegboard_permissions._adjusting import add_dir, permissions
    from pegboard_permissions._env_files import EnvFiles

    reveal = session.state(EnvFiles).command
    return [
        Command(
            "permissions", "show or change what the agent may do", partial(permissions, session)
        ),
        Command("add-dir", "let the agent write in another folder", partial(add_dir, session)),
        Command("reveal", "let the agent read a hidden .env file", partial(reveal, session)),
    ]


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_hooks.pegboard_permissions_address]


pegboard_ports_verdict = hookimpl(optionalhook=True)(_network.judge_port)
pegboard_web_verdict = hookimpl(optionalhook=True)(_network.judge_fetch)


@hookimpl
async def pegboard_prepare_command(session: Session, launch: Launch) -> None:
    from pegboard_permissions._env_files import EnvFiles
    from pegboard_permissions._git.writing import prepare

    session.state(EnvFiles).prepare(session, launch)
    await _network.open_allowed_ports(session, launch)
    await prepare(session, launch)


@hookimpl
def pegboard_before_command(session: Session, launch: Launch, sandbox: RunningSandbox) -> None:
    _network.before_command(session, launch, sandbox)


def _hide_changed_fixtures(session: Session) -> None:
    """Before other plugins read files, as the user or a command may just have replaced one."""
    if session.state(State).fixtures:
        from pegboard_permissions._fixtures import follow_fixtures

        follow_fixtures(session)


@hookimpl(specname="pegboard_before_request", tryfirst=True)
def pegboard_first_before_request(session: Session) -> None:
    _hide_changed_fixtures(session)


@hookimpl(specname="pegboard_after_call", tryfirst=True)
def pegboard_first_after_call(session: Session) -> None:
    _hide_changed_fixtures(session)


@hookimpl
async def pegboard_before_turn(session: Session) -> None:
    await _network.before_turn(session)


@hookimpl
async def pegboard_before_stop(session: Session) -> str:
    return await _network.before_stop(session)


@hookimpl
def pegboard_policies(session: Session) -> list[Policy]:
    from pegboard_permissions._env_files import EnvFiles
    from pegboard_permissions._judge import judge

    return [
        Policy("reveal", partial(session.state(EnvFiles).ask_about, session)),
        Policy("permissions", partial(judge, session)),
    ]


class _Approver:
    async def approve(self, session: Session, action: Action, reason: str) -> Verdict:
        from pegboard_permissions._approver import approve

        return await approve(session, action, reason)


@hookimpl
def pegboard_services() -> list[object]:
    return [_Approver()]


@hookimpl
async def pegboard_before_change(session: Session, paths: Sequence[Path] | None) -> None:
    if paths is None:
        from pegboard_permissions._watch import Watch

        protect_what_exists(session)
        await session.state(Watch).before(session)


@hookimpl(trylast=True)  # Another plugin may just have had the user open the network.
async def pegboard_after_call(session: Session, action: Action, result: Result) -> str:
    from pegboard_permissions._env_files import EnvFiles
    from pegboard_permissions._watch import Watch, hint

    _network.after_call(session, action, result)
    news = session.state(State).take_news()
    lines = [news, session.state(Watch).tampering(session), hint(session, action, result)]
    if action.effects.command is not None:
        lines.append(await session.state(EnvFiles).news(session, action, result))
    return "\n".join(filter(None, lines))


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [
        Subcommand("sandbox", "run a command as the agent would", _sandbox, _sandbox_arguments),
        Subcommand("rules", "explain how a command would be judged", _rules, _rules_arguments),
    ]


def _sandbox_arguments(parser: ArgumentParser) -> None:
    parser.usage = "pegboard sandbox [OPTIONS] -- COMMAND..."
    parser.add_argument("command", nargs="+", metavar="COMMAND")


async def _sandbox(board: Board, arguments: Namespace) -> int:
    from pegboard_permissions._cli import run_confined

    return await run_confined(board, arguments)


def _rules_arguments(parser: ArgumentParser) -> None:
    check = parser.add_subparsers(required=True, metavar="check").add_parser("check")
    check.add_argument("command", nargs="+", metavar="COMMAND", help="in quotes, or after --")
    check.add_argument("--json", action="store_true", help="print a JSON object")


async def _rules(board: Board, arguments: Namespace) -> None:
    from pegboard_permissions._cli import check_rules

    await check_rules(board, arguments)
