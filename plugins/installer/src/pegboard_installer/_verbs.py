"""`plugins add`, `added`, `update` and `remove`: fetch, show, ask, and only then change."""

import json
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pegboard import Board, ConfigError, PegboardError, printable, suggest, unified_diff
from pegboard_installer import _packages
from pegboard_installer._copies import sweep
from pegboard_installer._fetching import Bench, Fetched
from pegboard_installer._in_use import is_there
from pegboard_installer._offer import Offer
from pegboard_installer._packs import is_pack, offer_pack
from pegboard_installer._records import Added, project_of, read_records, write_records
from pegboard_installer._sources import Download, Git, parse_source, without_passwords
from pegboard_installer._switches import loaded_plugins, switch
from pegboard_installer._trees import difference

LOCK_SECONDS = 120
GUARD_HOOKS = {"policies", "sandboxes"}
KINDS = {"pack": "a Claude Code plugin", "package": "a Python package", "extra": "an extra"}


def add(board: Board, arguments: Namespace) -> int:
    with _bench(board) as bench:
        offer = _fetch(bench, arguments.source, board.cwd, arguments.editable)
        new, records = offer.added, read_records(board)
        # Some file systems take `Kit` and `kit` for one folder.
        old = next(
            (each for each in records.values() if each.name.lower() == new.name.lower()), None
        )
        projects = [project_of(board)] if arguments.project else []
        if old and (old.name, old.kind) != (new.name, new.kind):
            raise ConfigError(
                f"You have added {KINDS[old.kind]} named {old.name}. Remove it first."
            )
        if old and projects and old.projects != projects:
            if old.source != new.source:
                raise ConfigError(
                    f"Other projects use the {old.name} from {without_passwords(old.source)}, "
                    "and there can be only one of that name."
                )
            if not old.projects:
                _say(f"{old.name} is for every project. To confine it to one, remove it first.")
            projects = sorted({*old.projects, *projects}) if old.projects else []
        return _settle(bench, replace(offer, added=replace(new, projects=projects)), old)


def update(board: Board, arguments: Namespace) -> int:
    """One that fails does not keep the others from being updated."""
    status = 0
    with _bench(board) as bench:
        chosen = [_find(board, name) for name in arguments.names] or read_records(board).values()
        if not chosen:
            _say("Nothing has been added.")
        for old in chosen:
            try:
                # From an empty folder, where nothing of the project's can pass for its source.
                offer = _fetch(bench, old.source, bench.new_folder(), old.editable)
                if (offer.added.name, offer.added.kind) != (old.name, old.kind):
                    now = f"{KINDS[offer.added.kind]} named {offer.added.name}"
                    raise ConfigError(f"Its source now holds {now}. Add that, and remove this.")
                offer = replace(offer, added=replace(offer.added, projects=old.projects))
                status = max(status, _settle(bench, offer, old))
            except (PegboardError, OSError) as error:
                print(printable(f"pegboard: {old.name}: {error}"), file=sys.stderr)
                status = max(status, 2 if isinstance(error, ConfigError) else 1)
    return status


def remove(board: Board, arguments: Namespace) -> None:
    with _bench(board) as bench:
        old, project = _find(board, arguments.name), project_of(board)
        if arguments.project and project not in old.projects:
            raise ConfigError(f"{old.name} was not added with --project here.")
        if arguments.project and (others := [each for each in old.projects if each != project]):
            switch(bench, old, new := replace(old, projects=others))
            _save(board, new)
            _say(f"Removed {old.name} from {project}.")
            return
        if old.kind != "pack":
            _packages.uninstall(bench, old)
            shutil.rmtree(old.files(board), ignore_errors=True)
        write_records(board, [each for each in read_records(board).values() if each != old])
        switch(bench, old, None)
        _say(f"Removed {old.name}. A session that is open keeps it until it ends.")
        if old.kind == "pack" and (data := old.as_pack(board).data).is_dir():
            if any(data.iterdir()):
                _say(f"What it has stored is still in {data}.")
            else:
                data.rmdir()


def list_added(board: Board, arguments: Namespace) -> None:
    records = read_records(board).values()
    if arguments.json:
        keys = ("name", "kind", "version", "commit", "digest", "projects")
        rows = [
            {key: getattr(each, key) for key in keys}
            | {"source": without_passwords(each.source), "guard": each.is_guard}
            | {"gone": not is_there(board, each)}
            for each in records
        ]
        print(json.dumps(rows, indent=2))
        return
    for each in records:
        _say(*_heading(each), *([] if is_there(board, each) else ["  It has gone."]))
    if not records:
        _say("Nothing has been added. To add a plugin or a pack: pegboard plugins add SOURCE")


@contextmanager
def _bench(board: Board) -> Iterator[Bench]:
    """One change at a time. Its scratch folder is beside the packs, so that a rename adds one."""
    board.folders.data.mkdir(parents=True, exist_ok=True)
    scratch = board.folders.data.resolve() / "adding"
    try:
        lock = FileLock(board.folders.data / "added.lock").acquire(LOCK_SECONDS)
    except Timeout as error:
        raise PegboardError("Another pegboard is adding or removing a plugin.") from error
    with lock:
        shutil.rmtree(scratch, ignore_errors=True)  # One that was killed has left it.
        scratch.mkdir(mode=0o700, exist_ok=True)
        try:
            yield Bench(board, scratch)
            sweep(board)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _fetch(bench: Bench, text: str, cwd: Path, editable: bool) -> Offer:
    used = [each for each in read_records(bench.board).values() if each.marketplace]
    marketplaces = {each.marketplace: each.source.partition("@")[2] for each in used}
    source = parse_source(text, cwd, marketplaces)
    place = source.place
    if editable and not (isinstance(place, Path) and _packages.is_python_project(place)):
        raise ConfigError("--editable takes the folder of a Python package.")
    if isinstance(place, Requirement):
        return _packages.offer_named(bench, source, place)
    if isinstance(place, Download):
        return _packages.offer_wheel(bench, source, bench.download(place))
    if isinstance(place, Path) and not place.is_dir():
        return _packages.offer_wheel(bench, source, place)
    fetched = bench.clone(place) if isinstance(place, Git) else Fetched(place, place)
    if is_pack(fetched.folder) and not (editable or _packages.declares_plugins(fetched.folder)):
        return offer_pack(bench, source, fetched)
    if _packages.is_python_project(fetched.folder):
        return _packages.offer_project(bench, source, fetched, editable)
    raise ConfigError(
        f"{without_passwords(source.text)} holds no Python package, pack or marketplace: it has "
        "no pyproject.toml, .claude-plugin, skills, commands, agents, hooks or .mcp.json."
    )


def _settle(bench: Bench, offer: Offer, old: Added | None) -> int:
    """Show the offer, ask, and carry it out. Returns the exit status."""
    board, new = bench.board, offer.added
    if old and _is_current(board, old, new):
        moved = replace(old, source=new.source, commit=new.commit, marketplace=new.marketplace)
        _save(board, moved)
        _say(f"{old.name} is added, and up to date.")
        if old.source != new.source:
            _say(f"Its updates now come from {without_passwords(new.source)}.")
        return 0
    _say(*_heading(new), *offer.lines)
    if old:
        _say("It takes the place of:", *_heading(old), *_changes(board, old, offer))
    if not _agrees(board, f"{'Update' if old else 'Add'} {new.name}?"):
        _say("Nothing was changed.")
        return 1
    new = offer.install(new)
    if not (new.kind == "pack" and is_there(board, new)):
        _keep_files(bench, offer.files, new.files(board))
    if new.kind == "pack":
        new.as_pack(board).data.mkdir(parents=True, exist_ok=True, mode=0o700)
        _save(board, new)
    status = 0 if new.kind == "pack" else _try_plugins(bench, old, new)
    _say(f"{'Updated' if old else 'Added'} {new.name}. It is used from the next start.")
    return status


def _is_current(board: Board, old: Added, new: Added) -> bool:
    is_same = (old.digest, old.projects, old.editable) == (new.digest, new.projects, new.editable)
    if not (is_same and is_there(board, old)):
        return False
    return old.kind != "package" or old.editable or distribution(old.name).version == old.version


def _changes(board: Board, old: Added, offer: Offer) -> Iterator[str]:
    if old.digest == offer.added.digest:
        yield "Its files are the same."
        return
    yield "The difference:"
    if old.manifest != offer.added.manifest and old.marketplace:  # The entry is in no file of it.
        sides = (
            json.dumps(each.manifest, indent=2).encode() + b"\n" for each in (old, offer.added)
        )
        yield from (f"  | {line}" for line in unified_diff("manifest", *sides).splitlines())
    yield from difference(old.files(board), offer.files)


def _keep_files(bench: Bench, files: Path, home: Path) -> None:
    home.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        home.rename(bench.new_folder() / "old")
    files.rename(home)


def _try_plugins(bench: Bench, old: Added | None, new: Added) -> int:
    """Only a loaded plugin shows what it supplies, and so whether it is a guard."""
    # It is installed now, so keep a true record in case a later step fails.
    _save(bench.board, replace(new, projects=old.projects if old else []))
    rows = loaded_plugins(bench, new)
    is_guard = new.is_guard or any(GUARD_HOOKS.intersection(row["hooks"]) for row in rows)
    new = replace(new, is_guard=is_guard, plugins=[row["name"] for row in rows])
    _say(*switch(bench, old, new))
    _save(bench.board, new)
    for row in rows:
        supplies = (f"{kind}: {', '.join(names)}" for kind, names in row["supplies"].items())
        if row["error"]:
            _say(f"The {row['name']} plugin did not load: {row['error']}")
            _say(f"To take it out again, run: pegboard plugins remove {new.name}")
        elif not row["enabled"]:
            _say(f"The {row['name']} plugin is disabled by the config.")
        else:
            _say(f"The {row['name']} plugin has {'; '.join(supplies) or 'only hooks'}.")
    return int(any(row["error"] for row in rows))


def _heading(added: Added) -> list[str]:
    title = " ".join(filter(None, [added.name, added.version]))
    pin = f"commit {added.commit[:12]}" if added.commit else f"SHA-256 {added.digest[:12]}"
    is_pinned = added.digest and not added.editable
    return [
        f"{title}, {KINDS[added.kind]}, for {', '.join(added.projects) or 'every project'}",
        f"  from {without_passwords(added.source)}{f', pinned at {pin}' if is_pinned else ''}",
    ]


def _agrees(board: Board, question: str) -> bool:
    """Only the flag agrees: `yes` in a config file is about the agent's calls."""
    if any(layer.source == "--yes" for layer in board.layers):
        return True
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        raise ConfigError(
            "Nobody answered, so nothing was changed. To agree, pass --yes."
        ) from None


def _find(board: Board, name: str) -> Added:
    """By its own name, which may be followed by its marketplace, or by that of a plugin of it."""
    records, name = read_records(board), name.partition("@")[0]
    found = records.get(name) or records.get(canonicalize_name(name))
    if found := found or next((each for each in records.values() if name in each.plugins), None):
        return found
    hint = suggest(name, records) or " To switch a plugin off, run: pegboard plugins disable NAME"
    raise ConfigError(f"Nothing named {name} has been added.{hint}")


def _save(board: Board, added: Added) -> None:
    write_records(board, (read_records(board) | {added.name: added}).values())


def _say(*lines: str) -> None:
    """Each stays one line, so that a source's text cannot pass for ours."""
    for line in lines:
        print(printable(line).replace("\n", "\\n"), flush=True)


VERBS: dict[str, Callable[[Board, Namespace], int | None]] = {
    "add": add,
    "added": list_added,
    "update": update,
    "remove": remove,
}
