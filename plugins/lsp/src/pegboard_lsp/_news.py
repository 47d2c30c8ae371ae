"""Telling the model of the errors that a change has brought, and of no others."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pegboard import Session
from pegboard_lsp._documents import Problem, Stamp, stamp_of, text_of
from pegboard_lsp._languages import Settings
from pegboard_lsp._mentions import names_any
from pegboard_lsp._pool import pool_of
from pegboard_lsp._server import MAX_OPEN, Server

MAX_SHOWN = 20
MAX_MESSAGE = 300
MAX_IMPORTERS = 30


class _Known(NamedTuple):
    """A version of a file whose errors are not news. They are None until a server is asked."""

    text: str | None
    errors: list[Problem] | None = None
    checked: bool = False
    """False while a change from this version has yet to be reported."""


class News:
    def __init__(self) -> None:
        self._known: dict[Path, _Known] = {}
        self._watched: dict[Path, tuple[Stamp | None, str | None]] = {}
        self._broken_importers: set[Path] = set()
        self._told_of_limit: set[Path] = set()

    def remember(self, session: Session, paths: Sequence[Path]) -> None:
        """Keep what is about to be replaced."""
        for path in paths:
            if pool_of(session).server_for(session, path):
                self._keep(path, text_of(session, path))

    def watch(self, session: Session, path: Path) -> None:
        """Keep a file that the model works with as it is now, in case a command changes it."""
        self._watched.pop(path, None)
        self._watched[path] = stamp_of(path), text_of(session, path)
        if len(self._watched) > MAX_OPEN:
            del self._watched[next(iter(self._watched))]

    def catch_up(self, session: Session) -> None:
        """What the user has changed is not the doing of the next command."""
        for path in self._moved_on():
            self.watch(session, path)

    def changed_by_command(self) -> list[Path]:
        for path in (changed := self._moved_on()):
            self._keep(path, self._watched[path][1])
        return changed

    async def tell(self, session: Session, paths: Sequence[Path]) -> str:
        groups: dict[Server, list[Path]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            if server := pool_of(session).server_for(session, path):
                groups[server].append(path)
                self.watch(session, path)
        reports = await asyncio.gather(*(self._report(session, *each) for each in groups.items()))
        return "\n".join(filter(None, reports))

    def _moved_on(self) -> list[Path]:
        return [path for path, (stamp, _) in self._watched.items() if stamp != stamp_of(path)]

    def _keep(self, path: Path, text: str | None) -> None:
        known = self._known.get(path)
        if known is None or known.checked:
            self._known[path] = _Known(text, known.errors if known and known.text == text else None)

    async def _report(self, session: Session, server: Server, paths: list[Path]) -> str:
        settings = session.board.settings(Settings)
        seconds = settings.wait if server.warm else settings.start_wait
        changed = paths[:MAX_OPEN]
        old_texts = {path: self._known.get(path, _Known(None)).text for path in changed}
        try:
            async with asyncio.timeout(seconds), server.lock:
                new, mended = await self._compare(session, server, changed)
        except Exception as error:  # Whatever went wrong, silence would be taken for "clean".
            server.disk_in_doubt = True
            why = str(error) or f"no answer in {seconds:g} s"
            return f"[{server.name}: {why}. The change stands; whether it has errors is unknown.]"
        self._broken_importers -= {*changed}

        unknown = [f"past {MAX_OPEN} files"] if len(paths) > MAX_OPEN else []
        try:
            async with asyncio.timeout(seconds), server.lock:
                importers = await _importers(session, server, old_texts)
                broken, clean = await _breaks(session, server, old_texts, importers[:MAX_IMPORTERS])
        except Exception:
            unknown.append("in the files that import it")
        else:
            new += broken
            mended += [session.files.label(p) for p in clean if p in self._broken_importers]
            self._broken_importers = self._broken_importers - {*clean} | {p for p, _ in broken}
            if len(importers) > MAX_IMPORTERS and not self._told_of_limit.issuperset(changed):
                self._told_of_limit.update(changed)
                unknown.append(f"past {MAX_IMPORTERS} of the files that import it")

        lines = [f"[{server.name}: no errors are left in {', '.join(mended)}.]"] if mended else []
        if new:
            lines += [f"[{server.name} finds new errors:]", listing(session, new)]
        lines += [f"[{server.name}: {where}, the state is unknown.]" for where in unknown]
        return "\n".join(lines)

    async def _compare(
        self, session: Session, server: Server, paths: list[Path]
    ) -> tuple[list[tuple[Path, Problem]], list[str]]:
        before = {path: self._known.get(path, _Known(None)) for path in paths}
        # A server checks the text that it is shown, so the old one can be checked after the event.
        if unasked := [p for p, known in before.items() if known.text and known.errors is None]:
            await server.sync({path: known.text for path, known in before.items()})
            for path in unasked:
                errors = await server.errors(path)
                before[path] = self._known[path] = _Known(before[path].text, errors)

        stamps = {path: stamp_of(path) for path in paths}
        texts = {path: text_of(session, path) for path in paths}
        await server.sync(texts)
        server.saved(stamps)
        after = {p: [] if text is None else await server.errors(p) for p, text in texts.items()}

        new, mended = [], []
        for path, errors in after.items():
            self._known[path] = _Known(texts[path], errors, checked=True)
            new += [(path, each) for each in _introduced(before[path], self._known[path])]
            if before[path].errors and not errors and texts[path] is not None:
                mended.append(session.files.label(path))
        return new, mended


async def _importers(
    session: Session, server: Server, old_texts: Mapping[Path, str | None]
) -> list[Path]:
    """Those that the model has worked with come first. A file that is new breaks none."""
    paths = [path for path, text in old_texts.items() if text]
    found = await asyncio.to_thread(server.imports.importers, paths, server.sources)
    others = (path for path in found if path not in old_texts and session.limits.can_read(path))
    return sorted(others, key=lambda path: path not in server.documents)


async def _breaks(
    session: Session, server: Server, old_texts: Mapping[Path, str | None], importers: list[Path]
) -> tuple[list[tuple[Path, Problem]], list[Path]]:
    """The errors that the change has brought to these files, and the files that have none."""
    texts = {path: text for path in importers if (text := text_of(session, path))}

    async def check(paths: list[Path], changed: Mapping[Path, str | None]) -> dict[Path, _Known]:
        for path in paths if server.pushes else ():
            server.close(path)  # Only opening it again forces a push.
        await server.sync({**changed, **{path: texts[path] for path in paths}})
        return {path: _Known(texts[path], await server.errors(path)) for path in paths}

    after = await check(list(texts), {}) if texts else {}
    # Most have no errors, and then there is no need to know what they had before.
    suspects = [path for path, known in after.items() if known.errors]
    before = await check(suspects, old_texts) if suspects else {}
    if suspects:
        now = {path: text_of(session, path) for path in old_texts}
        await server.sync(now)
        gone = [path for path, text in now.items() if text is None]
        before = {path: _unless_naming(known, gone) for path, known in before.items()}
    new = [(path, each) for path in suspects for each in _introduced(before[path], after[path])]
    return new, [path for path in after if path not in suspects]


def _unless_naming(known: _Known, gone: list[Path]) -> _Known:
    """A server looks for imports on disk, so to it a deleted file seems to have been missing."""
    lines = enumerate((known.text or "").split("\n"), 1)
    naming = {number for number, line in lines if gone and names_any(line, gone)}
    return known._replace(errors=[each for each in known.errors or () if each.line not in naming])


def _introduced(before: _Known, after: _Known) -> list[Problem]:
    """An old error may have moved, so it is known by its message and, at best, its line's text."""
    old_lines, new_lines = (before.text or "").split("\n"), (after.text or "").split("\n")

    def placed(problem: Problem, lines: list[str]) -> tuple[str, str]:
        return problem.message, "".join(lines[problem.line - 1 : problem.line]).strip()

    old = Counter(placed(problem, old_lines) for problem in before.errors or ())
    surplus = Counter(problem.message for problem in after.errors or ())
    surplus.subtract(problem.message for problem in before.errors or ())
    # Of two that look alike, the old one is that in the file's unchanged start or end.
    head, tail = _shared(old_lines, new_lines), _shared(old_lines[::-1], new_lines[::-1])
    new = []
    for problem in sorted(after.errors or (), key=lambda e: head < e.line <= len(new_lines) - tail):
        if old[key := placed(problem, new_lines)] > 0:
            old[key] -= 1
        elif surplus[problem.message] > 0:
            surplus[problem.message] -= 1
            new.append(problem)
    return sorted(new)


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines at the start are the same."""
    differing = (n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def listing(session: Session, errors: Sequence[tuple[Path, Problem]]) -> str:
    lines = [
        f"{session.files.label(path)}:{line}:{column} {' '.join(message.split())[:MAX_MESSAGE]}"
        for path, (line, column, message) in errors[:MAX_SHOWN]
    ]
    more = [f"[and {len(errors) - MAX_SHOWN} more]"] if len(errors) > MAX_SHOWN else []
    return "\n".join([*lines, *more])
