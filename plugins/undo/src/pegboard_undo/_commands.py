"""The slash commands and their twins on the command line. Each previews, and then asks."""

import sys
import time
from argparse import Namespace
from functools import partial
from pathlib import Path

from pegboard import (
    Board,
    Catalog,
    Choice,
    ConfigError,
    PegboardError,
    Question,
    Session,
    Store,
    printable,
)
from pegboard_undo import _going_back as back
from pegboard_undo import _versions as versions
from pegboard_undo._keeper import headline, new_tracker, track, user_messages
from pegboard_undo._restore import Plan, carry_out

SCOPES = (Choice("b", "both"), Choice("f", "files"), Choice("c", "conversation"))


async def undo(session: Session, rest: str) -> str:
    if rest:
        raise ConfigError("/undo takes no argument. To go back further, see /rewind.")
    back.check_idle(session)
    plan = await track(session, partial(back.plan_undo, back.past(session)))
    return await _offer(session, back.Move(plan), _asking(plan))


async def redo(session: Session, rest: str) -> str:
    if rest:
        raise ConfigError("/redo takes no argument. Repeat it to go further.")
    move = await back.redoing(session)
    return await _offer(session, move, "Take back the rewind?" if move.head else _asking(move.plan))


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
    if not (key := keys.get(scope.strip())):
        if not (answer := await session.ask(Question("Restore what?", SCOPES))):
            return "Nothing was changed."
        key = answer.key
    entry, message = chosen
    move = await back.rewinding(session, entry.id, files=key != "c", conversation=key != "f")
    return await _offer(session, move, f'Go back to before "{headline(message)}"?')


async def history(session: Session, rest: str) -> str:
    if not rest:
        raise ConfigError("Use /history FILE to list versions, and /history FILE N to restore one.")
    name, _, number = rest.rpartition(" ")
    if not (name and number.isdecimal()) or session.files.resolve(rest).exists():
        return await track(session, partial(versions.listing, _named(session, rest)))
    path = _named(session, name.strip())
    plan = await track(session, partial(versions.plan_version, path, int(number)))
    text = f"Restore version {number} of {session.files.label(path)}?"
    return await _offer(session, back.Move(plan), text)


def _named(session: Session, text: str) -> Path:
    """A file by its name as it is, or else in quotes, or as completion writes it: `@"a b"`."""
    path = session.files.resolve(text)
    return path if path.exists() else session.files.resolve(text.removeprefix("@").strip("\"'"))


async def diff(session: Session, rest: str) -> str:
    if rest:
        raise ConfigError("/diff takes no argument. For one file's versions, see /history.")
    changes = await track(session, partial(back.changes, back.past(session)))
    return "".join(change.diff for change in changes).rstrip("\n") or "No file has been changed."


async def _offer(session: Session, move: back.Move, text: str) -> str:
    question = await track(session, partial(back.question, move.plan, text))
    if not session.interactive and not session.config.yes:
        return f"{question.detail}\nNothing was changed: nobody can be asked. Pass --yes."
    if session.interactive and not ((answer := await session.ask(question)) and answer.key == "y"):
        return "Nothing was changed."
    report = await track(session, partial(back.report, await move.make(session), True))
    if not move.head:
        return report
    return f"{report}\nThe conversation {'is back' if move.plan.forward else 'was rewound'}."


def _asking(plan: Plan) -> str:
    return f'{"Redo" if plan.forward else "Undo"} the changes of "{plan.spans[0].prompt}"?'


def from_command_line(forward: bool, board: Board, arguments: Namespace) -> int:
    store, catalog = board.service(Store), board.service(Catalog)
    if not (store and catalog):
        raise ConfigError("No plugin stores sessions, so there is none whose changes to find.")
    if not (id := arguments.session or store.latest_session(board.cwd)):
        raise PegboardError(f"There is no stored session for {board.cwd}.")
    past = back.Past(catalog.describe_session(id).id, catalog.read_session(id))
    tracker = new_tracker(board)
    try:
        with tracker.records.working():
            plan = (back.plan_redo if forward else back.plan_undo)(past, tracker)
            if not plan.spans:
                raise PegboardError("There is nothing to redo.")
            question = back.question(plan, _asking(plan), tracker)
        if not board.config.yes and not _agreed(question):
            return 1
        with tracker.records.working():
            done = carry_out(tracker, plan, time.time())
        print(printable(back.report(done, True, tracker)))
        return int(done.failed)
    finally:
        tracker.close()


def _agreed(question: Question) -> bool:
    print(printable(f"{question.detail}\n{question.text} [y/N] "), end="", flush=True)
    line = sys.stdin.readline() if sys.stdin else ""
    if line.strip().lower() in ("y", "yes"):
        return True
    print("Nothing was changed." if line else "\nNothing was changed. To go ahead, pass --yes.")
    return False
