"""Which server suits a file, where its program is, and where its project starts."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pegboard import Session

PROJECT_PROGRAMS = (".venv/bin", ".venv/Scripts", "venv/bin", "venv/Scripts", "node_modules/.bin")


@dataclass(frozen=True)
class ServerSettings:
    """For a known language, what is left out stays as it is built in."""

    enabled: bool = True
    command: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    wait: float = 3
    start_wait: float = 5
    idle: float = 600
    servers: dict[str, ServerSettings] = field(default_factory=dict)


class Language(NamedTuple):
    commands: Sequence[Sequence[str]]
    """The first that is installed is used."""
    extensions: Sequence[str]
    markers: Sequence[str] = ()
    """Files that mark the root of a project."""
    install: str = ""
    options: Mapping[str, Any] = {}
    ids: Mapping[str, str] = {}
    """What the server calls the language of each extension, where that is not the usual name."""


KNOWN = {
    "python": Language(
        [
            ["ty", "server"],
            ["pyright-langserver", "--stdio"],
            ["basedpyright-langserver", "--stdio"],
            ["ruff", "server"],
        ],
        [".py", ".pyi"],
        ["pyproject.toml", "setup.py", "setup.cfg", "ty.toml", "pyrightconfig.json"],
        "pip install ty",
    ),
    "typescript": Language(
        [["typescript-language-server", "--stdio"]],
        [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"],
        ["tsconfig.json", "jsconfig.json", "package.json"],
        "npm install --global typescript-language-server typescript@5",
        # Its syntax server answers while the project loads, and knows only the open file.
        {"disableAutomaticTypingAcquisition": True, "tsserver": {"useSyntaxServer": "never"}},
    ),
    "go": Language(
        [["gopls"]], [".go"], ["go.work", "go.mod"], "go install golang.org/x/tools/gopls@latest"
    ),
    "rust": Language(
        [["rust-analyzer"]],
        [".rs"],
        ["Cargo.toml"],
        "rustup component add rust-analyzer rust-src",
        {"checkOnSave": False},  # No edit could wait for `cargo check`.
    ),
    "c": Language(
        [["clangd"]],
        [".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"],
        ["compile_commands.json", "compile_flags.txt", ".clangd", "CMakeLists.txt"],
        "apt install clangd, or brew install llvm",
    ),
}
_DIALECTS = {
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"), "cpp"),
    ".jsx": "javascriptreact",
    ".tsx": "typescriptreact",
}


def languages(session: Session, of_packs: Mapping[str, Language]) -> dict[str, Language]:
    """The first with an extension has it: the user's, then those of packs, then our own."""
    found, configured = {}, session.board.settings(Settings).servers
    for name in dict.fromkeys((*configured, *of_packs, *KNOWN)):
        own = configured.get(name, ServerSettings())
        known = of_packs.get(name) or KNOWN.get(name, Language([], []))
        if not own.enabled:
            continue
        if not (own.command or known.commands) or not (own.extensions or known.extensions):
            session.warn(f"plugins.lsp.servers.{name} needs a command and extensions.")
            continue
        found[name] = Language(
            [own.command] if own.command else known.commands,
            [f".{each.lstrip('*.')}" for each in own.extensions] or known.extensions,
            own.markers or known.markers,
            f"install {own.command[0]}" if own.command else known.install,
            {**known.options, **own.options},
            known.ids,
        )
    return found


def language_id(name: str, path: Path) -> str:
    return _DIALECTS.get(path.suffix, name)


def find_root(session: Session, language: Language, path: Path) -> Path | None:
    """The outermost marked folder, so that the packages of a monorepo share one server."""
    policy = session.limits.policy
    tops = (top for top in (session.board.project, *policy.writable) if path.is_relative_to(top))
    if (top := next(tops, None)) is None:
        return None
    inward = (folder for folder in reversed(path.parents) if folder.is_relative_to(top))
    marked = (f for f in inward if any(os.path.exists(f / name) for name in language.markers))
    return next(marked, top)


def find_command(session: Session, language: Language, root: Path) -> list[str] | None:
    """The project's own copy of a program comes before the one on PATH."""
    environ = session.board.environ
    homes = dict.fromkeys((root, session.cwd, session.board.project))
    folders = [str(home / name) for home in homes for name in PROJECT_PROGRAMS]
    folders += [os.path.join(active, "bin") for active in [environ.get("VIRTUAL_ENV")] if active]
    folders += filter(os.path.isabs, os.get_exec_path(environ))
    for name, *arguments in language.commands:
        named = str(session.board.project / os.path.expanduser(name)) if "/" in name else name
        if program := shutil.which(named, path=os.pathsep.join(folders)):
            return [program, *arguments]
    return None
