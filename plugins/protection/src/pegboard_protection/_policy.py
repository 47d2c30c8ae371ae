"""Refusing calls on protected paths. The sandbox covers only what exists, and may be off."""

from pegboard import Action, Session, Verdict
from pegboard_protection._fixtures import follow_fixtures
from pegboard_protection._limits import follow_config, protect_what_exists
from pegboard_protection._state import State


def judge(session: Session, action: Action) -> Verdict | None:
    """It never allows: that is for a permission plugin, or the user."""
    follow_config(session)
    follow_fixtures(session)
    state, effects = session.state(State), action.effects
    for rules, paths in ((state.unreadable, effects.reads), (state.unwritable, effects.writes)):
        for rule in rules:
            for path in paths:
                if rule.glob.matches_in(session, path):
                    return Verdict("deny", f"{session.files.label(path)} matches {rule}")
    if effects.writes and not action.unconfined:
        # The call was found to be within the limits, but the last command may have run `git init`.
        protect_what_exists(session)
        for path in effects.writes:
            if not session.limits.can_write(path):
                return Verdict("deny", f"{session.files.label(path)} is protected")
    return None
