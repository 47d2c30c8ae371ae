"""Telling the user of a rule that the sandbox cannot enforce, as soon as that is so."""

from collections.abc import Iterable

from pegboard import Notice, Session
from pegboard_permissions import _globs
from pegboard_permissions._rules import Rule
from pegboard_permissions._state import State, rules_of


async def report_gaps(session: Session) -> None:
    told = session.state(State).gaps_told
    for gap in () if session.parent else await _gaps(session):
        if gap not in told:
            told.add(gap)
            session.emit(gap)


async def _gaps(session: Session) -> list[Notice]:
    unread, unwritten = (list(rules_of(session, "deny", kind)) for kind in ("read", "write"))
    hosts = [*rules_of(session, "deny", "domains"), *rules_of(session, "ask", "domains")]
    policy, unbound = session.limits.in_force, []
    if policy is None:
        unbound.append(([*unread, *unwritten, *hosts], "there is no sandbox"))
    elif policy.network:
        unbound.append((hosts, "the network is open"))
    creatable: list[Rule] = []
    if policy and (unread or unwritten):
        given = await session.limits.guarantees()
        hidden = [rule for rule in unread if _guarantee(session, rule) not in given]
        unbound.append((hidden, "the sandbox here cannot hide that. See pegboard doctor"))
        if "protected" in given:
            creatable = [rule for rule in unwritten if _leaves_new_files(session, rule)]
        else:
            inside = [rule for rule in unwritten if _guarantee(session, rule) == "hidden"]
            unbound.append((inside, "the sandbox here cannot protect that. See pegboard doctor"))
    gaps = [
        Notice(f"Commands can get past {_listed(rules)}: {why}.", "warning")
        for rules, why in unbound
        if rules
    ]
    if creatable:
        gaps.append(Notice(f"Commands can create new files that match {_listed(creatable)}."))
    return gaps


def _guarantee(session: Session, rule: Rule) -> str:
    start, _ = _globs.split(rule.text, session.board)
    inside = start is None or any(map(start.is_relative_to, session.limits.policy.writable))
    return "hidden" if inside else "secrets"


def _leaves_new_files(session: Session, rule: Rule) -> bool:
    """A sandbox covers only what exists. A bare name that does is taken to mean that one."""
    start, rest = _globs.split(rule.text, session.board)
    named = session.board.project / rest.removeprefix("**/") if start is None else start / rest
    return _guarantee(session, rule) == "hidden" and not named.exists()


def _listed(rules: Iterable[Rule]) -> str:
    return ", ".join(f"{rule.decision}.{rule.kind} `{rule.text}`" for rule in rules)
