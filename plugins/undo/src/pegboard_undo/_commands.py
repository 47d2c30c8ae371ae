"""The slash commands. Each previews, and then asks."""

import os
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from pegboard import Choice, ConfigError, Question, Session
from pegboard_undo import _going_back as back
from pegboard_undo import _versions as versions
from pegboard_undo._diff import find
from pegboard_undo._recorder import headline, track, user_messages
from pegboard_undo._reversing.plan import Plan
from pegboard_undo._reversing.report import asking, preview, refusal, report
from pegboard_undo._reversing.reversal import Wishes

YES, NO = Choice("y", "yes"), Choice("n", "no")
LEAVE_OUT = Choice("l", "leave files out")
FILES_ONLY = Choice("f", "files only, and leave git")
LISTED = 200
SCOPES = (Choice("b", "both"), Choice("f", "files"), Choice("c", "conversation"))


async def undo(session: Session, rest: str) -> str:
    wishes = _wishes(session, "undo", rest, "To go back further, see /rewind.")
    back.check_idle(session)
    return await _offer(session, back.Move(partial(back.plan_undo, back.past(session))), "", wishes)


async def redo(session: Session, rest: str) -> str:
    wishes = _wishes(session, "redo", rest, "Repeat it to go further.")
    move = await back.redoing(session)
    return await _offer(session, move, "Take back the rewind?" if move.head else "", wishes)


def _wishes(session: Session, command: str, rest: str, advice: str) -> Wishes:
    word, _, names = rest.partition(" ")
    if rest and (word != "except" or not names):
        raise ConfigError(f"/{command} takes no argument but `except FILE...`. {advice}")
    try:
        listed = [names] if os.path.lexists(session.cwd / names) and names else shlex.split(names)
    except ValueError:
        raise ConfigError("A quotation mark is not closed.") from None
    return Wishes(tuple(os.path.normpath(session.cwd / name.removeprefix("@")) for name in listed))


async def rewind(session: Session, rest: str) -> str:
    numbered = dict(enumerate(user_messages(session.log.path()), 1))
    if not numbered:
        return "There is no message to go back to."
    number, _, scope = rest.partition(" ")
    if not number:
        rows = [Choice(str(n), f"{n:>3}  {headline(said)}") for n, (_, said) in numbered.items()]
        if not session.interactive:
            return "\n".join(row.label for row in rows)
        question = Question("Go back to before which message?", tuple(rows[::-1]), is_list=True)
        if not (answer := await session.ask(question)):
            return "Nothing was changed."
        number = answer.key
    chosen = {str(n): found for n, found in numbered.items()}.get(number)
    keys = {choice.label: choice.key for choice in SCOPES}
    if not chosen or scope.strip() not in ("", *keys):
        raise ConfigError(f"Use /rewind [1 to {len(numbered)}] [both, files or conversation].")
    entry, message = chosen
    if not (key := keys.get(scope.strip())):
        text = f'Restore what, to before "{headline(message)}"?'
        if not (answer := await session.ask(Question(text, SCOPES))):
            return "Nothing was changed."
        key = answer.key
    move = await back.rewinding(session, entry.id, files=key != "c", conversation=key != "f")
    return await _offer(session, move, f'Go back to before "{headline(message)}"?')


async def history(session: Session, rest: str) -> str:
    if not rest:
        raise ConfigError("Use /history FILE to list versions, and /history FILE N to restore one.")
    name, _, number = rest.rpartition(" ")
    if not (name and number.isdecimal()) or session.files.resolve(rest).exists():
        return await track(session, partial(versions.listing, _named(session, rest)))
    path = _named(session, name.strip())
    move = back.Move(lambda _, tracker: versions.plan_version(path, int(number), tracker))
    text = f"Restore version {number} of {session.files.label(path)}?"
    return await _offer(session, move, text)


def _named(session: Session, text: str) -> Path:
    """A file by its name as it is, or else in quotes, or as completion writes it: `@"a b"`."""
    path = session.files.resolve(text)
    return path if path.exists() else session.files.resolve(text.removeprefix("@").strip("\"'"))


async def diff(session: Session, rest: str) -> str:
    return str(await find(session, rest))


async def _offer(session: Session, move: back.Move, text: str, wishes: Wishes | None = None) -> str:
    wishes = wishes or Wishes()
    plan = await move.plan(session, wishes)
    if not session.interactive and not session.config.yes:
        detail = await track(session, partial(preview, plan))
        return f"{detail}\nNothing was changed: nobody can be asked. Pass --yes."
    while session.interactive:
        if plan.failed:
            return await track(session, partial(refusal, plan))
        detail = await track(session, partial(preview, plan))
        answer = await session.ask(Question(text or asking(plan), _choices(plan), detail, "diff"))
        if not answer or answer.key == NO.key:
            return "Nothing was changed."
        if answer.key == YES.key:
            break
        if answer.key == FILES_ONLY.key:
            wishes = replace(wishes, files_only=True)
        else:
            wishes = replace(wishes, excepted=(*wishes.excepted, *await _pick(session, plan)))
        plan = await move.plan(session, wishes)
    done = await move.make(session, plan)
    told = await track(session, partial(report, done, True))
    if not move.head or done.failed:
        return told
    return f"{told}\nThe conversation {'is back' if plan.forward else 'was rewound'}."


def _choices(plan: Plan) -> tuple[Choice, ...]:
    more = [LEAVE_OUT] if plan.actions[1:] else []
    if plan.can_leave_git:
        more.append(FILES_ONLY)
    return YES, NO, *more


async def _pick(session: Session, plan: Plan) -> list[str]:
    """Let the user tick files and folders, one at a time."""
    names, picked = [each.path for each in plan.actions[:LISTED]], list[str]()
    while True:
        rows = [
            Choice(str(number), f"[{'x' if name in picked else ' '}] {session.files.label(name)}")
            for number, name in enumerate(names, 1)
        ]
        text = "Leave out which?"
        if plan.actions[LISTED:]:
            text += f" These are the first {LISTED}. `/undo except FILE…` takes any."
        if picked:
            text += f" So far: {', '.join(map(session.files.label, picked))}."
        question = Question(text, (Choice("0", "That is all"), *rows), is_list=True)
        answer = await session.ask(question)
        if not answer or answer.key == "0":
            return picked
        name = names[int(answer.key) - 1]
        (picked.remove if name in picked else picked.append)(name)
