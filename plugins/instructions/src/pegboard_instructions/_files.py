"""Which files of instructions hold: the user's, each folder's, and those for paths in use."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pegboard import Note, PromptLayer, Session
from pegboard_instructions._reading import Reader, is_news, warn_once
from pegboard_instructions._rules import Rule, find_rules
from pegboard_instructions._settings import Settings
from pegboard_setup import not_used, reads_other_agents

NAMES = ("AGENTS.override.md", "AGENTS.md")
"""Of these and CLAUDE.md, the first that a folder has is used."""
CLAUDES = "CLAUDE.md"
CLAUDES_OTHERS = (".claude/CLAUDE.md", "CLAUDE.local.md")
MAX_MATCHES = 100


class Visited:
    """What has been looked at in this turn."""

    def __init__(self) -> None:
        self.folders: set[Path] = set()
        self.waiting_rules: list[Rule] | None = None
        """Those for some paths, of which none has been touched."""

    def clear(self) -> None:
        self.folders, self.waiting_rules = set(), None


def instruction_layers(session: Session) -> Iterator[PromptLayer]:
    board, reader = session.board, Reader(session)
    paths = [path for folder in _own_folders(session) for path in _files_in(session, folder)]
    paths += [rule.path for rule in find_rules(session) if not rule.globs]
    for path in [*paths, *_context_paths(session)]:
        is_users = path.parent == board.folders.config or not path.is_relative_to(board.project)
        for each, text in reader.with_imports(path, is_users):
            label = session.files.label(each)
            yield PromptLayer(label, f"Instructions from {label}:\n\n{text}", order=70)


def name_unused(session: Session) -> None:
    for folder in _own_folders(session):
        _files_in(session, folder)


def add_nested(session: Session, touched: Iterable[Path]) -> None:
    """Append the instructions for folders and paths that are touched for the first time."""
    board, visited = session.board, session.state(Visited)
    for target in (each for each in touched if each.is_relative_to(board.project)):
        for folder in _downward(board.project, target):
            if not (folder in visited.folders or board.cwd.is_relative_to(folder)):
                visited.folders.add(folder)
                _add_notes(session, _files_in(session, folder), "that folder")
        if visited.waiting_rules is None:
            visited.waiting_rules = [rule for rule in find_rules(session) if rule.globs]
        relative = target.relative_to(board.project).as_posix()
        for rule in [rule for rule in visited.waiting_rules if rule.covers(relative)]:
            visited.waiting_rules.remove(rule)
            _add_notes(session, [rule.path], "the paths that it names")


def _add_notes(session: Session, paths: Sequence[Path], scope: str) -> None:
    reader = Reader(session)
    for path, text in (each for top in paths for each in reader.with_imports(top, is_users=False)):
        label = session.files.label(path)
        note = Note(f"Instructions from {label}, for {scope}:\n\n{text}", pin=label)
        if all(entry.data != note for entry in session.log.path()):
            session.log.append(note)


def _own_folders(session: Session) -> list[Path]:
    """A sub-agent's worktree is outside the project, whose instructions hold there too."""
    board = session.board
    return [board.folders.config, board.project, *_downward(board.project, board.cwd)[1:]]


def _downward(root: Path, path: Path) -> list[Path]:
    return [each for each in (*reversed(path.parents), path) if each.is_relative_to(root)]


def _files_in(session: Session, folder: Path) -> list[Path]:
    ours = [folder / name for name in NAMES if os.path.isfile(folder / name)][:1]
    if not reads_other_agents(session.board):
        return ours
    others = [folder / name for name in CLAUDES_OTHERS if os.path.isfile(folder / name)]
    if not os.path.isfile(claudes := folder / CLAUDES):
        return [*ours, *others]
    if not ours:
        return [claudes, *others]
    # Beside an AGENTS.md it is mostly a copy, unless it imports that file to add to it.
    reader, is_users = Reader(session), folder == session.board.folders.config
    text = reader.text(claudes, is_users)
    if ours[0] in reader.imports(claudes, text):
        return [*ours, claudes, *others]
    if text and text != reader.text(ours[0], is_users) and is_news(session, str(claudes)):
        why = f"{ours[0].name} is used in its place. To use both, put @{ours[0].name} in it"
        not_used(session, session.files.label(claudes), why)
    return [*ours, *others]


def _context_paths(session: Session) -> Iterator[Path]:
    root = session.board.project
    for pattern in session.board.settings(Settings).context_paths:
        import glob

        named = os.path.expanduser(pattern)
        plain = os.path.isfile(root / named)
        matches = [named] if plain else sorted(glob.glob(named, root_dir=root, recursive=True))
        files = [Path(os.path.normpath(root / name)) for name in matches]
        files = [path for path in files if os.path.isfile(path)]
        if 0 < len(files) <= MAX_MATCHES:
            yield from files
        else:
            problem = f"over {MAX_MATCHES} files" if files else "no file"
            warn_once(session, f"{pattern} in context_paths is left out: it matches {problem}.")
