"""The rules to offer with a question: those under which it would not have been asked."""

import glob
from collections.abc import Iterator

from pegboard import Action, Session
from pegboard_permissions._judge import decide
from pegboard_permissions._rules import Kind, Rule, make_rule
from pegboard_permissions._state import ANSWER, State

Wanted = list[tuple[Kind, str]]


def rules_to_offer(session: Session, action: Action) -> list[Rule]:
    if action.unconfined or decide(session, action).decision != "ask":
        return []
    offers = (_as_rules(session, action, wanted) for wanted in _offers(session, action))
    return next(filter(None, offers), [])


def _as_rules(session: Session, action: Action, wanted: Wanted) -> list[Rule]:
    """The wanted rules, if under them the action would run without a question. Otherwise none."""
    wanted = list(dict.fromkeys(wanted))
    if not all(text.isprintable() for _, text in wanted):
        return []
    rules = [make_rule(session.board, "allow", kind, text, ANSWER) for kind, text in wanted]
    state = session.state(State)
    before, state.rules = state.rules, [*state.rules, *rules]
    try:
        return rules if decide(session, action).decision == "allow" else []
    finally:
        state.rules = before


def _offers(session: Session, action: Action) -> Iterator[Wanted]:
    effects = action.effects
    if effects.unknown or effects.lasting:
        yield [("tools", action.call.name)]
        return
    wanted: Wanted = [("domains", glob.escape(host)) for host in effects.network if "/" not in host]
    wanted += [("write", glob.escape(path.as_posix())) for path in effects.writes]
    for texts in [[]] if effects.command is None else _command_offers(session, effects.command):
        yield [*wanted, *(("execute", text) for text in texts)]


def _command_offers(session: Session, command: str) -> Iterator[list[str]]:
    """The shortest first."""
    from pegboard_permissions._shell import git_judging, git_verbs
    from pegboard_permissions._shell.judging import (
        can_be_allowed_by_rule,
        parts_without_rule,
        pattern_for,
    )
    from pegboard_permissions._shell.parsing import parse
    from pegboard_permissions._shell.programs import danger

    script = parse(command)
    parts = parts_without_rule(session, script)
    rest = [part for part in parts if not git_judging.is_local(session, script, part)]
    local = [git_verbs.LOCAL_GIT] if len(rest) < len(parts) else []
    if not can_be_allowed_by_rule(script):
        yield local
        return
    if any(git_verbs.writes(part.words) for part in script.parts):
        risky = [part for part in rest if git_verbs.writes(part.words) or danger(part.words)]
        yield [*local, *map(pattern_for, risky)]
    yield [*local, *map(pattern_for, rest)]
