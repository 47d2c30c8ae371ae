"""Making a Python package ready to add. None of its code runs until the user has agreed."""

import os
import re
import shutil
import tomllib
import zipfile
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import Distribution, distribution, entry_points
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pegboard import Board, ConfigError, Json
from pegboard_installer._fetching import Bench, Fetched
from pegboard_installer._installers import find_installer, is_installed, our_extras
from pegboard_installer._offer import Offer, described
from pegboard_installer._records import Added, read_records
from pegboard_installer._sources import NAME, Source
from pegboard_installer._trees import Budget, copy_tree, digest

GUARD_KEYWORD = "pegboard-guard"
RECIPES = ("pyproject.toml", "setup.py")
INSTALLERS_FILES = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", ".lock")
RUNS_AS_YOU = "All of it runs as you, outside the sandbox, at every start."


def is_python_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in RECIPES)


def declares_plugins(folder: Path) -> bool:
    with suppress(ConfigError):
        return bool(_plugins_of(_project_table(folder)))
    return False


def offer_named(bench: Bench, source: Source, requirement: Requirement) -> Offer:
    name = canonicalize_name(requirement.name)
    if (extra := name.removeprefix("pegboard-")) in our_extras():
        return _offer_ours(bench, f"pegboard-{extra}", extra)
    if name == "pegboard-all":
        raise ConfigError(f"Add each extra by its own name: {', '.join(our_extras())}.")
    if name in _our_packages():
        return _offer_ours(bench, name, "")
    unpacked = bench.new_folder()
    find_installer(bench).unpack(source.text, unpacked)
    added, lines, files = _unpacked(bench, source, unpacked)
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    added = replace(added, requirement=f"{added.name}{extras}=={added.version}")
    return Offer(added, lines, files, lambda added: _install(bench, added))


def offer_wheel(bench: Bench, source: Source, path: Path) -> Offer:
    if path.suffix != ".whl" or not zipfile.is_zipfile(path):
        raise ConfigError(f"{path.name} is neither a folder nor a wheel.")
    budget, unpacked = Budget(), bench.new_folder()
    budget.spend(path.stat().st_size)
    wheel = Path(shutil.copy(path, bench.new_folder()))
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            budget.spend(member.file_size)
        archive.extractall(unpacked)  # It keeps every name within the folder.
    added, lines, files = _unpacked(bench, source, unpacked)
    return Offer(added, lines, files, lambda added: _install_wheel(bench, added, wheel))


def offer_project(bench: Bench, source: Source, fetched: Fetched, editable: bool) -> Offer:
    project, files = _project_table(fetched.folder), bench.new_folder()
    name = _checked_name(source, project.get("name") or source.entry or fetched.folder.name)
    plugins = _plugins_of(project)
    if project and "entry-points" not in project.get("dynamic", ()):
        _check_plugins(name, plugins)
    notes = copy_tree(fetched.folder, fetched.whole, files, _is_litter)
    added = Added(
        name=name,
        kind="package",
        source=source.text,
        version=str(project.get("version", "")),
        commit=fetched.commit,
        digest=digest(files, {}),
        plugins=plugins,
        is_guard=GUARD_KEYWORD in project.get("keywords", ()),
        editable=editable,
    )
    lines = _lines(bench, project.get("description"), plugins, project.get("dependencies", ()))
    lines.append("Building it runs its code too.")
    if editable:
        lines.append(
            "It is not pinned: whoever can write its folder, the agent too, can change it."
        )

    def install(added: Added) -> Added:
        if editable:
            return _install(bench, replace(added, requirement=str(fetched.folder)))
        find_installer(bench).build(fetched.folder, built := bench.new_folder())
        (wheel,) = built.glob("*.whl")
        real = offer_wheel(bench, replace(source, entry=""), wheel).added
        if real.name != name:
            raise ConfigError(f"It is named {real.name}. Add it as {real.name}@SOURCE.")
        known = replace(added, version=real.version, plugins=real.plugins, is_guard=real.is_guard)
        return _install_wheel(bench, known, wheel)

    return Offer(added, lines + notes, files, install)


def uninstall(bench: Bench, added: Added) -> None:
    if added.kind == "extra":
        find_installer(bench).remove_extra(added.name.removeprefix("pegboard-"))
    else:
        find_installer(bench).uninstall(added.name)
    shutil.rmtree(_wheels(bench.board, added), ignore_errors=True)


def _offer_ours(bench: Bench, name: str, extra: str) -> Offer:
    """It is an extra of Pegboard's own package, so that the two are upgraded together."""
    if not extra and is_installed(name):
        raise ConfigError(f"{name} is a part of Pegboard, and is upgraded with it.")

    def install(added: Added) -> Added:
        find_installer(bench).add_extra(extra)
        return added

    added = Added(name=name, kind="extra", source=name, plugins=[extra] if extra else [])
    lines = ["It is a part of Pegboard, and comes from where Pegboard came from.", RUNS_AS_YOU]
    return Offer(added, lines, bench.new_folder(), install)


def _our_packages() -> set[str]:
    """No index is ever asked for one of these."""
    with suppress(ModuleNotFoundError):
        required = distribution("pegboard").requires or ()
        return {"pegboard", *(canonicalize_name(Requirement(each).name) for each in required)}
    return {"pegboard", "pegboard-core"}


def _unpacked(bench: Bench, source: Source, folder: Path) -> tuple[Added, list[str], Path]:
    infos = list(folder.glob("*.dist-info"))
    if len(infos) != 1:
        raise ConfigError("That is not the wheel of one package.")
    package, files = Distribution.at(infos[0]), bench.new_folder()
    name, metadata = _checked_name(source, package.name), package.metadata.json
    plugins = sorted(package.entry_points.select(group="pegboard").names)
    _check_plugins(name, plugins)
    added = Added(
        name=name,
        kind="package",
        source=source.text,
        version=package.version,
        plugins=plugins,
        is_guard=GUARD_KEYWORD in str(metadata.get("keywords")),
    )
    needs = [each for each in package.requires or () if "extra ==" not in each]
    lines = _lines(bench, metadata.get("summary"), plugins, needs)
    # Without the version in this name, an update shows what has changed in the metadata.
    info = infos[0].rename(folder / f"{name}.dist-info")
    installers = {top / each for top in (folder, info) for each in INSTALLERS_FILES}
    copy_tree(folder, folder, files, installers.__contains__)
    return replace(added, digest=digest(files, {})), lines, files


def _lines(bench: Bench, about: object, plugins: list[str], needs: list[str]) -> list[str]:
    return [
        *described(about),
        f"It brings the plugins: {', '.join(plugins) or 'unknown until it is built'}",
        *([f"It needs: {', '.join(map(str, needs))}"] if needs else []),
        f"It is installed with {find_installer(bench).name}. {RUNS_AS_YOU}",
    ]


def _checked_name(source: Source, name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(NAME, name):
        raise ConfigError(f"A package cannot be named {name!r:.100}.")
    if source.entry and canonicalize_name(source.entry) != canonicalize_name(name):
        raise ConfigError(f"The package there is named {name}, and not {source.entry}.")
    return canonicalize_name(name)


def _check_plugins(name: str, plugins: list[str]) -> None:
    if not plugins:
        raise ConfigError(
            f"The Python package {name} is no plugin: it has no entry point in the group pegboard."
            " For a Claude Code plugin, give its folder, its git URL or ENTRY@MARKETPLACE."
        )
    for plugin in plugins:
        if not re.fullmatch(r"\w[\w.-]*", plugin):
            raise ConfigError(f"A plugin cannot be named {plugin!r:.100}.")
    for point in entry_points(group="pegboard"):
        if point.name in plugins and point.dist and canonicalize_name(point.dist.name) != name:
            raise ConfigError(f"{point.dist.name} has a plugin named {point.name} already.")


def _project_table(folder: Path) -> Json:
    path = folder / "pyproject.toml"
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        return dict(tomllib.loads(text).get("project", {}))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise ConfigError(f"pyproject.toml cannot be read: {error}") from error


def _plugins_of(project: Json) -> list[str]:
    groups = project.get("entry-points")
    return sorted(groups.get("pegboard", ())) if isinstance(groups, dict) else []


def _is_litter(path: Path) -> bool:
    """What working on a package leaves in its folder: no part of what the user reviews."""
    is_marked = any(os.path.exists(path / name) for name in ("pyvenv.cfg", "CACHEDIR.TAG"))
    is_built = path.name in ("build", "dist", ".tox") and is_python_project(path.parent)
    return is_marked or is_built or path.suffix == ".egg-info"


def _wheels(board: Board, added: Added) -> Path:
    return board.folders.data / "wheels" / added.name


def _install_wheel(bench: Bench, added: Added, wheel: Path) -> Added:
    """The wheel is kept, so that an upgrade of Pegboard installs these very bytes again."""
    kept = _wheels(bench.board, added) / added.digest[:16]
    kept.mkdir(parents=True, exist_ok=True)
    return _install(bench, replace(added, requirement=str(shutil.copy(wheel, kept))))


def _install(bench: Bench, added: Added) -> Added:
    find_installer(bench).install(added, read_records(bench.board).get(added.name))
    for folder in _wheels(bench.board, added).glob("*"):
        if folder != Path(added.requirement).parent:
            shutil.rmtree(folder)
    return added
