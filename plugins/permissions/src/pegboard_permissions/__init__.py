"""What runs at once, what the user is asked about, and what is refused.

Only what opens a session is imported here. The rest waits for the first call.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from pegboard import (
    Action,
    Board,
    Command,
    Policy,
    ProjectFile,
    PromptLayer,
    Remark,
    Result,
    Session,
    Subcommand,
    Verdict,
    hookimpl,
)
from pegboard_permissions import _hooks
from pegboard_permissions._briefing import Briefing
from pegboard_permissions._gaps import report_gaps
from pegboard_permissions._network import hooks as network
from pegboard_permissions._rules import CONFIG_KEYS
from pegboard_permissions._settings import Settings
from pegboard_permissions._state import State, follow_config, rule_folders
from pegboard_permissions._summaries import RULES, summarize_rules, summarize_settings
from pegboard_setup import CLAUDE_SETTINGS, claude_rules, not_used, reads_other_agents

__all__: list[str] = []


@hookimpl
def pegboard_project_files(board: Board) -> list[ProjectFile]:
    settings = CLAUDE_SETTINGS if reads_other_agents(board) else ()
    allows = "may allow calls without asking"
    return [
        *(ProjectFile(name, RULES, 20, summarize=summarize_rules) for name in rule_folders(board)),
        *(ProjectFile(name, allows, 20, summarize=summarize_settings) for name in settings),
    ]


@hookimpl
@contextmanager
def pegboard_session(session: Session) -> Iterator[None]:
    follow_config(session)
    for what, why in claude_rules(session.board).unused.items():
        not_used(session, what, why)
    session.processes.proxy = partial(network.serve_proxy, session)
    # Or even `npm test` would now and then ask to reach the registry.
    session.processes.environ.setdefault("npm_config_update_notifier", "false")
    report_gaps(session)
    yield
    if session.state(State).is_adjusted and session.interactive and not session.parent:
        # A window that follows this one goes on with its own.
        session.warn("The modes and folders that you set in this session end here.")


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    return [PromptLayer("permissions", session.state(Briefing).prompt(session), order=12)]


@hookimpl
def pegboard_policies(session: Session) -> list[Policy]:
    from pegboard_permissions._judge import judge

    return [Policy("permissions", partial(judge, session))]


class _Approver:
    async def approve(self, session: Session, action: Action, reason: str) -> Verdict:
        from pegboard_permissions._approver import approve

        return await approve(session, action, reason)


class _Rules:
    def rule_key(self, kind: str) -> str | None:
        return f"plugins.permissions.{kind}" if kind in CONFIG_KEYS else None


@hookimpl
def pegboard_services() -> list[object]:
    return [_Approver(), _Rules()]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    from pegboard_permissions._slash_commands import add_dir, permissions

    return [
        Command(
            "permissions", "show or change what the agent may do", partial(permissions, session)
        ),
        Command("add-dir", "let the agent write in another folder", partial(add_dir, session)),
    ]


@hookimpl(trylast=True)
def pegboard_before_request(session: Session) -> str:
    follow_config(session)
    report_gaps(session)
    session.state(Briefing).update(session)
    return session.state(State).take_news()


@hookimpl(trylast=True)
def pegboard_after_call(session: Session, action: Action, result: Result) -> Remark | None:
    network.after_call(session, action, result)
    marks = ("the sandbox limits the network",) if session.state(State).is_limited else ()
    news = session.state(State).take_news()
    return Remark(news, marks) if news else None


@hookimpl(optionalhook=True)
def pegboard_sharing_keep(session: Session) -> bool:
    """In another window it would open with that window's limits, which may be looser."""
    return session.state(State).is_adjusted


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_hooks.pegboard_permissions_address]


pegboard_before_turn = hookimpl(network.before_turn)
pegboard_prepare_command = hookimpl(network.open_allowed_ports)
pegboard_before_command = hookimpl(network.before_command)
pegboard_before_stop = hookimpl(network.before_stop)
pegboard_ports_verdict = hookimpl(optionalhook=True)(network.judge_port)
pegboard_web_verdict = hookimpl(optionalhook=True)(network.judge_fetch)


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
