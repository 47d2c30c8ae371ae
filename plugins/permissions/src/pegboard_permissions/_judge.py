"""The policy: rules first, the strictest winning, and then the approval mode."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pegboard import Action, Session, Verdict
from pegboard_guards import Protection
from pegboard_permissions._rules import Decision, Kind
from pegboard_permissions._settings import Settings
from pegboard_permissions._state import State, follow_config, rules_of


def judge(session: Session, action: Action) -> Verdict:
    follow_config(session)
    return _over_rate(session) or decide(session, action)


def decide(session: Session, action: Action) -> Verdict:
    command = action.effects.command
    if command is None or action.effects.escalate or session.limits.mode != "workspace-write":
        return _decide(session, action, writes_git=False)
    # Imported here so that the parser costs nothing until there is a command.
    from pegboard_permissions._shell import git_verbs
    from pegboard_permissions._shell.parsing import parse

    commands = [part.words for part in parse(command).parts]
    if not any(map(git_verbs.writes, commands)):
        return _decide(session, action, writes_git=False)
    unlocked = None
    if protection := session.board.service(Protection):
        is_risky = git_verbs.stages_after_switching(commands)
        unlocked = protection.unlock_git(session, switches_and_stages=is_risky)
    # Where nothing keeps .git read-only, there is nothing to unlock, and as much reason to ask.
    dot_git = session.board.project / ".git"
    writes_git = unlocked is not None or (dot_git.exists() and session.limits.can_write(dot_git))
    return replace(_decide(session, action, writes_git), within=unlocked)


def _decide(session: Session, action: Action, writes_git: bool) -> Verdict:
    for decision in ("deny", "ask"):
        if reason := next(_rule_matches(session, decision, action), None):
            return Verdict(decision, reason)

    effects = action.effects
    allowed = any(
        rule.matches_tool(action.call.name) for rule in rules_of(session, "allow", "tools")
    )
    if reason := next(_reasons_to_ask(session, action, allowed), None):
        return Verdict("ask", reason)
    if effects.command is None:
        return Verdict("allow")
    from pegboard_permissions._shell.judging import judge_script
    from pegboard_permissions._shell.parsing import parse
    from pegboard_permissions._shell.temporary import with_tmpdir_spelt_out

    script = parse(with_tmpdir_spelt_out(session, effects.command))
    return judge_script(session, script, allowed, writes_git)


def _rule_matches(session: Session, decision: Decision, action: Action) -> Iterator[str]:
    effects = action.effects
    # Typing into a job runs commands, so an objection to the shell tool covers it.
    names = [action.call.name] if effects.typed is None else [action.call.name, "bash"]
    for rule in rules_of(session, decision, "tools"):
        yield from (f"`{name}` matches {rule}" for name in names if rule.matches_tool(name))
    touched: dict[Kind, Sequence[Path]] = {"read": effects.reads, "write": effects.writes}
    for kind, paths in touched.items():
        for rule in rules_of(session, decision, kind):
            for path in paths:
                if rule.paths and rule.paths.matches_in(session, path):
                    yield f"`{session.files.label(path)}` matches {rule}"
    for rule in rules_of(session, decision, "domains"):
        yield from (
            f"`{host}` matches {rule}" for host in filter(rule.matches_host, effects.network)
        )
    if effects.command is not None:
        from pegboard_permissions._shell.judging import objections
        from pegboard_permissions._shell.parsing import parse

        yield from objections(session, decision, parse(effects.command))
    if effects.typed is not None:
        from pegboard_permissions._shell.typed import typed_objections

        yield from typed_objections(session, decision, effects)


def _reasons_to_ask(session: Session, action: Action, tool_allowed: bool) -> Iterator[str]:
    """Why the approval mode asks about a call that no rule stops. Its command is judged later."""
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
