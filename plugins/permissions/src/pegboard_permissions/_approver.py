"""Putting a question to the user, and remembering the answer for as long as they say."""

import glob
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pegboard import Action, Choice, Question, Session, Verdict
from pegboard_permissions._judge import decide
from pegboard_permissions._rule_files import as_toml, save, saved_path
from pegboard_permissions._rules import Kind, Rule, make_rule
from pegboard_permissions._state import ANSWER, State, can_ask


async def approve(session: Session, action: Action, reason: str) -> Verdict:
    effects = action.effects
    arguments = json.dumps(action.call.arguments, ensure_ascii=False, indent=2, default=str)
    same = (action.call.name, effects.command or tuple(effects.writes) or arguments, reason)
    approved = any(same in state.approved for state in _states(session))
    if approved or (session.config.yes and not action.unconfined):
        return Verdict("allow")
    if not can_ask(session):
        return Verdict("deny", f"{reason}. That needs approval, and nobody can be asked")

    why = f"\nThe model says: {' '.join(effects.reason.split())[:500]}" if effects.reason else ""
    question = Question(f"Allow {action.call.name}? {reason[:1].upper()}{reason[1:]}.{why}")
    if effects.command is not None:
        question = replace(question, detail=effects.command, syntax="bash")
    elif action.preview:
        question = replace(question, detail=action.preview, syntax="diff")
    else:
        question = replace(question, detail=arguments)
    return await ask(session, question, _settling_rules(session, action), same)


async def ask(session: Session, question: Question, rules: Sequence[Rule], same: object) -> Verdict:
    """`rules` would settle such questions. Without any, only the very `same` can be remembered."""
    lines = ", ".join(as_toml(rule.kind, rule.text) for rule in rules)
    choices = [
        Choice("y", "yes, once"),
        Choice("s", f"for this session: {f'allow {lines}' if rules else 'exactly this'}"),
        *([Choice("a", f"always, in this project: save allow {lines}")] if rules else []),
        Choice("n", "no, with a message to the model", wants_text=True),
    ]
    answer = await session.ask(replace(question, choices=tuple(choices)))
    if answer is None or answer.key not in [choice.key for choice in choices[:-1]]:
        said = f": {answer.text}" if answer and answer.text else ""
        return Verdict("deny", f"the user said no{said}", skip_rest=True)
    for state in _states(session) if answer.key != "y" else ():
        state.rules += rules
        state.approved.add(same)
    if answer.key == "a":
        try:
            save(session.board, rules)
        except (OSError, UnicodeError) as error:
            session.warn(f"The rule could not be saved in {saved_path(session.board)}: {error}")
    return Verdict("allow")


def _states(session: Session) -> list[State]:
    """To the user, a session and its sub-agents are one, so an answer outlives the sub-agent."""
    return [session.state(State), *(_states(session.parent) if session.parent else ())]


def _settling_rules(session: Session, action: Action) -> list[Rule]:
    """Rules under which this would not have been asked, if there can be any."""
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
