"""The rules to offer with a question: those under which it would not have been asked."""

import glob
from collections.abc import Iterator

from pegboard import Action, Session
from pegboard_permissions._judge import decide
from pegboard_permissions._rules import Kind, Rule, make_rule
from pegboard_permissions._state import ANSWER, State


def settling_rules(session: Session, action: Action) -> list[Rule]:
    if action.unconfined or decide(session, action).decision != "ask":
        return []
    wanted = list(dict.fromkeys(_wanted(session, action)))
    if not all(text.isprintable() for _, text in wanted):
        return []
    rules = [make_rule(session.board, "allow", kind, text, ANSWER) for kind, text in wanted]
    state = session.state(State)
    before, state.rules = state.rules, [*state.rules, *rules]
    try:
        return rules if decide(session, action).decision == "allow" else []
    finally:
        state.rules = before


def _wanted(session: Session, action: Action) -> Iterator[tuple[Kind, str]]:
    effects = action.effects
    if effects.unknown or effects.lasting:
        yield "tools", action.call.name
        return
    yield from (("domains", glob.escape(host)) for host in effects.network if "/" not in host)
    yield from (("write", glob.escape(path.as_posix())) for path in effects.writes)
    if effects.command is not None:
        from pegboard_permissions._commands import pattern_for, ruleable, unallowed
        from pegboard_permissions._shell import parse

        if ruleable(script := parse(effects.command)):
            yield from (("execute", pattern_for(part)) for part in unallowed(session, script))
