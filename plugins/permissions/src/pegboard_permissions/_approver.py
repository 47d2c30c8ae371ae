"""Putting a question to the user, and remembering the answer for as long as they say."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pegboard import Action, Choice, Question, Session, Verdict
from pegboard_guards import can_ask
from pegboard_permissions._folders import add_folder, folder_to_offer
from pegboard_permissions._offers import rules_to_offer
from pegboard_permissions._rule_files import as_toml, save, saved_path
from pegboard_permissions._rules import Rule
from pegboard_permissions._state import State


async def approve(session: Session, action: Action, reason: str) -> Verdict:
    effects = action.effects
    arguments = json.dumps(action.call.arguments, ensure_ascii=False, indent=2, default=str)
    identity = (action.call.name, effects.command or tuple(effects.writes) or arguments, reason)
    approved = any(identity in state.approved for state in _states(session))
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
    folder = None if effects.command is not None else folder_to_offer(session, effects.writes)
    return await ask(session, question, rules_to_offer(session, action), identity, folder=folder)


async def ask(
    session: Session,
    question: Question,
    rules: Sequence[Rule],
    identity: object,
    once: str = "yes, once",
    folder: Path | None = None,
    names_rules: bool = False,
) -> Verdict:
    """Ask, and offer to keep `rules`. Without any, offer to remember this `identity` alone.

    The choices spell the rules out, unless the question `names_rules` itself.
    The reason for an `allow` is the label of the user's choice.
    """
    lines = ", ".join(as_toml({rule.kind: rule.text}).strip() for rule in rules)
    for_session, always = "for this session", "always, in this project"
    if not names_rules:
        for_session += f": allow {lines}" if rules else ": exactly this"
        always += f": save allow {lines}"
    choices = [
        Choice("y", once, consent="once"),
        Choice("s", for_session, consent="session"),
        *([Choice("a", always, consent="always")] if rules else []),
        *(
            [Choice("d", f"yes, and add {folder} to the workspace for this session")]
            if folder
            else []
        ),
        Choice("n", "no, with a message to the model", wants_text=True, consent="no"),
    ]
    answer = await session.ask(replace(question, choices=tuple(choices)))
    if answer is None or answer.key not in [choice.key for choice in choices[:-1]]:
        said = f": {answer.text}" if answer and answer.text else ""
        return Verdict("deny", f"the user said no{said}", skip_rest=True)
    if folder and answer.key == "d":
        await add_folder(session, folder)
    for state in _states(session) if answer.key in ("s", "a") else ():
        state.rules += rules
        if not rules:
            state.approved.add(identity)
    if answer.key == "a":
        try:
            save(session.board, rules)
        except (OSError, UnicodeError) as error:
            session.warn(f"The rule could not be saved in {saved_path(session.board)}: {error}")
    return Verdict("allow", next(each.label for each in choices if each.key == answer.key))


def _states(session: Session) -> list[State]:
    """To the user, a session and its sub-agents are one, so an answer outlives the sub-agent."""
    return [session.state(State), *(_states(session.parent) if session.parent else ())]
