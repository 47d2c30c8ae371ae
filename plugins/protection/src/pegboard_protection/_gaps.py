"""Telling the user of each rule that is not enforced, as soon as that is so."""

from collections.abc import Iterable, Iterator, Mapping

from pegboard import Board, Notice, Rules, Session
from pegboard_guards import PathDenial
from pegboard_protection._settings import KEYS, OLD_TABLE
from pegboard_protection._state import State


async def report_gaps(session: Session) -> None:
    """Say, once each, which rules about paths the sandbox cannot enforce for commands."""
    told = session.state(State).gaps_told
    for gap in () if session.parent else await _gaps(session):
        if gap not in told:
            told.add(gap)
            session.emit(gap)


async def _gaps(session: Session) -> list[Notice]:
    unreadable, unwritable = session.state(State).unreadable, session.state(State).unwritable
    if not (unreadable or unwritable):
        return []
    if session.limits.in_force is None:
        return _unenforced([*unreadable, *unwritable], "there is no sandbox")
    given = await session.limits.guarantees()
    unhidden = [
        rule
        for rule in unreadable
        if ("hidden" if _is_in_workspace(session, rule) else "secrets") not in given
    ]
    gaps = _unenforced(unhidden, "the sandbox here cannot hide that. See pegboard doctor")
    inside = [rule for rule in unwritable if _is_in_workspace(session, rule)]
    if "protected" not in given:
        gaps += _unenforced(inside, "the sandbox here cannot protect that. See pegboard doctor")
    elif creatable := [rule for rule in inside if not _names_what_exists(session, rule)]:
        gaps.append(Notice(f"Commands can create new files that match {_listed(creatable)}."))
    return gaps


def _is_in_workspace(session: Session, rule: PathDenial) -> bool:
    start = rule.glob.start
    return start is None or any(map(start.is_relative_to, session.limits.policy.writable))


def _names_what_exists(session: Session, rule: PathDenial) -> bool:
    """A sandbox covers only what exists. A bare name is taken to mean the one at the root."""
    start, rest = rule.glob.start, rule.glob.wildcards
    return (start / rest if start else session.board.project / rest.removeprefix("**/")).exists()


def _unenforced(rules: list[PathDenial], why: str) -> list[Notice]:
    return [Notice(f"Commands can get past {_listed(rules)}: {why}.", "warning")] if rules else []


def _listed(rules: Iterable[PathDenial]) -> str:
    return ", ".join(f"deny.{rule.kind} `{rule.text}`" for rule in rules)


def warn_of_ignored_rules(session: Session) -> None:
    """We read part of the old table. If its own plugin is off, the rest would go unnoticed."""
    board = session.board
    if session.parent:
        return
    for layer in board.layers:
        keys = _dotted_keys(layer.values.get("plugins", {}).get(OLD_TABLE, {}))
        ignored = [
            key for key in keys if key not in ("enabled", *KEYS) and not _is_read(board, key)
        ]
        if ignored:
            _warn_ignored(session, f"{', '.join(ignored)} in {layer.source}")
    if not _is_read(board, "deny.execute"):
        own = (path for path in board.folders.config.glob("rules/*") if path.is_file())
        names = (name for name in board.trusted_files if name.startswith(".pegboard/rules/"))
        if files := sorted([*own, *(board.project / name for name in names)]):
            _warn_ignored(session, f"the rules in {', '.join(map(str, files))}")


def _warn_ignored(session: Session, what: str) -> None:
    session.warn(f"No plugin enforces {what}: the {OLD_TABLE} plugin is off or replaced.")


def _is_read(board: Board, key: str) -> bool:
    wanted = f"plugins.{OLD_TABLE}.{key}"
    return any(service.rule_key(key) == wanted for service in board.services(Rules))


def _dotted_keys(table: Mapping[str, object]) -> Iterator[str]:
    """Those that are set to something."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from (f"{key}.{inner}" for inner in _dotted_keys(value))
        elif value:
            yield key
