"""The policy: rules first, the strictest winning, and then the approval mode."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pegboard import Action, Session, Verdict
from pegboard_permissions._git.repositories import repositories
from pegboard_permissions._git.writing import git_limits
from pegboard_permissions._protection import follow_config
from pegboard_permissions._rules import Decision, Kind
from pegboard_permissions._settings import Settings
from pegboard_permissions._state import State, rules_of


def judge(session: Session, action: Action) -> Verdict:
    follow_config(session)
    return _over_rate(session) or decide(session, action)


def decide(session: Session, action: Action) -> Verdict:
    git = _needs_git(session, action)
    within = partial(git_limits, session, action.effects.command or "") if git else None
    for decision in ("deny", "ask"):
        if reason := next(_objections(session, decision, action), None):
            return Verdict(decision, reason, within=within)

    effects = action.effects
    allowed = any(
        rule.matches_tool(action.call.name) for rule in rules_of(session, "allow", "tools")
    )
    if reason := next(_doubts(session, action, allowed), None):
        return Verdict("ask", reason, within=within)
    if effects.command is None:
        return Verdict("allow")
    # Imported here so that the parser costs nothing until there is a command.
    from pegboard_permissions._commands import judge_script
    from pegboard_permissions._shell import parse
    from pegboard_permissions._temporary import with_tmpdir_spelt_out

    script = parse(with_tmpdir_spelt_out(session, effects.command))
    return replace(judge_script(session, script, allowed, git), within=within)


def _objections(session: Session, decision: Decision, action: Action) -> Iterator[str]:
    effects = action.effects
    for rule in rules_of(session, decision, "tools"):
        if rule.matches_tool(action.call.name):
            yield f"{action.call.name} matches {rule}"
    touched: dict[Kind, Sequence[Path]] = {"read": effects.reads, "write": effects.writes}
    for kind, paths in touched.items():
        for rule in rules_of(session, decision, kind):
            for path in paths:
                if rule.matches_path(path) or rule.matches_path(_original(session, path)):
                    yield f"{session.files.label(path)} matches {rule}"
    for rule in rules_of(session, decision, "domains"):
        yield from (f"{host} matches {rule}" for host in effects.network if rule.matches_host(host))
    if effects.command is not None:
        from pegboard_permissions._commands import objections
        from pegboard_permissions._shell import parse

        yield from objections(session, decision, parse(effects.command))


def _original(session: Session, path: Path) -> Path:
    """Rules name the project's files, and a sub-agent may work on a copy of them."""
    while session.parent:
        if path.is_relative_to(session.cwd):
            path = session.parent.cwd / path.relative_to(session.cwd)
        session = session.parent
    return path


def _doubts(session: Session, action: Action, tool_allowed: bool) -> Iterator[str]:
    """What the approval mode wants asked, a command aside."""
    effects, limits = action.effects, session.limits.in_force
    for path in effects.writes if limits else ():
        if ".git" in session.files.label(path).lower().replace("\\", "/").split("/"):
            yield "git runs what it finds in .git, outside the sandbox"
    if tool_allowed:
        return
    if effects.unknown:
        yield "the sandbox does not confine this tool"
    if effects.lasting:
        yield "it outlives this session"
    for host in effects.network if limits and not limits.network else ():
        if not any(rule.matches_host(host) for rule in rules_of(session, "allow", "domains")):
            yield f"it contacts {host}"
    for path in effects.writes if session.approval == "always" else ():
        if not any(rule.matches_path(path) for rule in rules_of(session, "allow", "write")):
            yield "the approval mode is always"


def _needs_git(session: Session, action: Action) -> bool:
    command = action.effects.command
    if command is None or action.effects.escalate or session.limits.mode != "workspace-write":
        return False
    from pegboard_permissions._git.verbs import writes
    from pegboard_permissions._shell import parse

    return any(writes(part.words) for part in parse(command).parts) and any(repositories(session))


def _over_rate(session: Session) -> Verdict | None:
    limit = session.board.settings(Settings).calls_per_minute
    if limit <= 0:
        return None
    while session.parent:  # Its agents share a session's allowance.
        session = session.parent
    times, now = session.state(State).call_times, time.monotonic()
    while times and times[0] <= now - 60:
        times.popleft()
    if len(times) >= limit:
        reason = f"the user allows {limit} calls a minute. Wait {times[0] + 61 - now:.0f} s"
        return Verdict("deny", reason, skip_rest=True)
    times.append(now)
    return None
