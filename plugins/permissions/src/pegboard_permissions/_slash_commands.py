"""`/permissions` and `/add-dir`: showing and changing a running session's limits."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pegboard import PegboardError, Session, replace_file, suggest
from pegboard_guards import Grant, Protection, require_settable
from pegboard_permissions._folders import add_folder, remove_folder
from pegboard_permissions._gaps import report_gaps
from pegboard_permissions._rule_files import saved_path
from pegboard_permissions._rules import KINDS, make_rule
from pegboard_permissions._state import ANSWER, State, follow_config, refresh_protection

MODES: dict[str, tuple[Any, ...]] = {
    "sandbox": ("read-only", "workspace-write", "danger-full-access"),
    "approval": ("always", "untrusted", "on-request", "never"),
    "network": ("on", "off"),
}
USAGE = "\n".join(
    [
        *(f"/permissions {name} {'|'.join(values)}" for name, values in MODES.items()),
        f"/permissions allow {'|'.join(kind for kind in KINDS if kind != 'read')} RULE",
        "/permissions revoke NUMBER",
    ]
)
OLD_JOBS = "Jobs that are already running keep the limits that they started with."


async def permissions(session: Session, argument: str) -> str:
    follow_config(session, again=True)  # Rules may have been saved since.
    verb, _, rest = " ".join(argument.split(maxsplit=1)).partition(" ")
    if not verb:
        return f"{_overview(session)}\n\nTo change them, for this session:\n{USAGE}"
    if verb in MODES:
        _set_mode(session, verb, rest)
    elif verb == "allow":
        _allow(session, *rest.partition(" ")[::2])
    elif verb == "revoke":
        _revoke(session, rest)
    else:
        hint = suggest(verb, [*MODES, "allow", "revoke"])
        raise PegboardError(f"/permissions cannot {verb}.{hint} Use:\n{USAGE}")
    await refresh_protection(session)
    report_gaps(session)
    return _overview(session) + ("" if verb in ("allow", "approval") else f"\n\n{OLD_JOBS}")


async def add_dir(session: Session, argument: str) -> str:
    if not argument:
        raise PegboardError("Give a folder, as in /add-dir ../library")
    folder = session.files.resolve(argument)
    if not folder.exists():  # A terminal quotes the name of a folder that is dropped on it.
        try:
            folder = session.files.resolve(" ".join(shlex.split(argument)))
        except ValueError as error:
            raise PegboardError(f"{argument} is not a folder.") from error
    await add_folder(session, folder)
    later = ", once the sandbox is not read-only" if session.limits.mode == "read-only" else ""
    return f"The agent can write in {folder} for this session{later}."


def _set_mode(session: Session, name: str, value: Any) -> None:
    if value not in MODES[name]:
        raise PegboardError(f"{name} is one of {', '.join(MODES[name])}.")
    if name == "sandbox":
        session.limits.mode = value
        session.state(State).chose_read_only = value == "read-only"
    elif name == "approval":
        session.approval = value
    else:
        require_settable(session, "network", value == "on")
        session.limits.policy = replace(session.limits.policy, network=value == "on")
    session.state(State).is_adjusted = True


def _allow(session: Session, name: str, text: str) -> None:
    kind = next((kind for kind in KINDS if kind == name != "read"), None)
    if kind is None:
        raise PegboardError(f"Use:\n{USAGE}")
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] in "'\"" and text[0] not in text[1:-1]:
        text = text[1:-1]
    require_settable(session, f"plugins.permissions.allow.{kind}", [text])
    session.state(State).rules.append(make_rule(session.board, "allow", kind, text, ANSWER))


def _revoke(session: Session, number: str) -> None:
    grants = {str(place): revoke for place, (_, revoke) in enumerate(_grants(session), 1)}
    if number not in grants:
        raise PegboardError("Give the number of a grant, as /permissions lists them.")
    grants[number]()
    follow_config(session, again=True)


def _grants(session: Session) -> Iterator[Grant]:
    """What the user has granted, each with the way to take it back."""
    state, file = session.state(State), str(saved_path(session.board))
    saved = {(rule.kind, rule.text) for rule in state.rules if rule.source == file}
    for key in dict.fromkeys((r.kind, r.text) for r in state.rules if r.source in (ANSWER, file)):
        span = "in this project" if key in saved else "this session"
        yield f"{' '.join(key)} ({span})", partial(_forget, session, *key, saved=key in saved)
    if protection := session.board.service(Protection):
        for text, revoke in protection.protection_grants(session):
            yield f"{text} (this session)", revoke
    for path in session.limits.policy.writable[1:]:
        yield f"folder {path} (this session)", partial(remove_folder, session, path)
    if state.approved:
        yield f"exact calls: {len(state.approved)} (this session)", state.approved.clear


def _forget(session: Session, kind: str, text: str, *, saved: bool) -> None:
    state, project = session.state(State), str(session.board.project)
    state.rules = [r for r in state.rules if (r.source, r.kind, r.text) != (ANSWER, kind, text)]
    if saved:
        import tomlkit  # People edit this file too, so their comments must survive.

        path = saved_path(session.board).resolve()
        document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
        for place, table in reversed(list(enumerate(document["allow"]))):
            if table.get("project", project) == project and table.get(kind) == text:
                del table[kind]
                if not table.keys() & set(KINDS):
                    del document["allow"][place]
        replace_file(path, tomlkit.dumps(document).encode())


def _overview(session: Session) -> str:
    limits = session.limits
    is_open = limits.in_force is None or limits.policy.network
    lines = [
        f"Sandbox   {limits.mode}",
        f"Approval  {session.approval}",
        f"Network   {'on' if is_open else 'off, but for the hosts that you allow'}",
        f"Folder    {session.cwd}",
    ]
    if grants := list(_grants(session)):
        lines += ["", "Granted", *(f"{n:3}  {text}" for n, (text, _) in enumerate(grants, 1))]
    granted = (ANSWER, str(saved_path(session.board)))
    by_source: dict[str, list[str]] = {}
    for rule in session.state(State).rules:
        if rule.source not in granted:
            source = re.sub(r":\d+$", "", rule.source)
            by_source.setdefault(source, []).append(f"     {rule.decision} {rule.kind} {rule.text}")
    for source, rules in by_source.items():
        lines += ["", f"Rules from {source}", *rules]
    return "\n".join(lines)
