"""What runs at every start: supplying the packs, and noticing what has gone."""

from dataclasses import replace
from importlib.metadata import PackageNotFoundError, distribution

from pegboard import Board, ConfigError, Session
from pegboard_installer._copies import hold
from pegboard_installer._records import Added, read_records
from pegboard_setup import Pack


class AddedPacks:
    """The `Packs` service. The list is read once, so a session keeps the packs it began with."""

    def __init__(self, board: Board) -> None:
        self._packs = [
            each.as_pack(board)
            for each in read_records(board).values()
            if each.kind == "pack" and each.is_used(board) and is_there(board, each)
        ]
        self.name = f"packs ({', '.join(each.name for each in self._packs) or 'none'})"
        """As `pegboard plugins` shows it."""
        self._is_holding = False

    def list_packs(self, board: Board) -> list[Pack]:
        if not self._is_holding:  # Not sooner, or `plugins remove` would hold what it removes.
            self._is_holding = True
            for pack in self._packs:
                hold(pack.root, self)
        return self._packs


def show_packs(session: Session) -> None:
    """The data folder is hidden from the agent, but a skill has it read and run a pack's files."""
    board, policy = session.board, session.limits.policy
    roots = [pack.root for each in board.services(AddedPacks) for pack in each.list_packs(board)]
    if roots:
        session.limits.policy = replace(
            policy,
            visible=tuple(dict.fromkeys([*policy.visible, *roots])),
            read_only=tuple(dict.fromkeys([*policy.read_only, *roots])),
            # So that a pack's secrets stay hidden. To search every pack would slow the start.
            searched=(*policy.searched, *(root for root in roots if (root / ".env").exists())),
        )


def is_there(board: Board, added: Added) -> bool:
    if added.kind == "pack":
        return added.files(board).is_dir()
    try:
        points = distribution(added.name).entry_points.select(group="pegboard")
    except PackageNotFoundError:
        return False
    return points.names >= set(added.plugins)


def check_nothing_has_gone(session: Session) -> None:
    """A missing guard keeps the session from opening. Anything else is a warning."""
    board = session.board
    refusals: list[str] = []
    for added in read_records(board).values():
        if not added.is_used(board) or _is_off_by_choice(board, added):
            continue
        if not is_there(board, added):
            problem = f"has gone. To bring it back, run: pegboard plugins update {added.name}"
        elif off := [name for name in added.plugins if added.projects and _is_off(board, name)]:
            problem = (
                "is off, as this project's config is not trusted or no longer enables it. Run "
                f"pegboard trust, or: pegboard plugins enable --project {off[0]}"
            )
        else:
            _check_version(session, added)
            continue
        role = " to guard what the agent does" if added.is_guard else ""
        text = (
            f"{added.name}, which you added{role}, {problem}\n"
            f"To do without it, run: pegboard plugins remove {added.name}"
        )
        (refusals.append if added.is_guard else session.warn)(text)
    if refusals:
        raise ConfigError("\n".join(refusals))


def _check_version(session: Session, added: Added) -> None:
    is_pinned = added.kind == "package" and not added.editable
    if is_pinned and (version := distribution(added.name).version) != added.version:
        session.warn(
            f"You added {added.name} {added.version}, and {version} is installed. "
            f"To review it, run: pegboard plugins update {added.name}"
        )


def _is_off(board: Board, plugin: str) -> bool:
    return board.config.plugins.get(plugin, {}).get("enabled") is False


def _is_off_by_choice(board: Board, added: Added) -> bool:
    """What is for some projects only is off in the user's file, so that says nothing."""
    users = str(board.folders.config / "config.toml")
    layers = [each for each in board.layers if not (added.projects and each.source == users)]
    tables = [each.values.get("plugins", {}) for each in layers]
    return bool(added.plugins) and all(
        _is_off(board, name) and any("enabled" in each.get(name, {}) for each in tables)
        for name in added.plugins
    )
