"""What a model would otherwise spend its first step on. It takes a few looks at the disk."""

import json
import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pegboard import Session

MAX_ENTRIES = 2000
MAX_LISTING_BYTES = 300
MAX_NAME = 80
PLAIN_NAME = re.compile(r"[\w.@+/-]+")
CLUTTER = (".git", ".DS_Store", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache")

VENV_PYTHONS = ("bin/python", "Scripts/python.exe")
USUAL_PROGRAMS = ("git", "python", "python3", "uv", "node", "npm", "make", "gcc")
PROGRAMS_FOR = {
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "package.json": "node",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "deno.json": "deno",
    "go.mod": "go",
    "Cargo.toml": "cargo",
    "pom.xml": "java mvn",
    "build.gradle": "java",
    "build.gradle.kts": "java",
    "Gemfile": "ruby bundle",
    "composer.json": "php composer",
    "mix.exs": "mix",
    "global.json": "dotnet",
    "Package.swift": "swift",
    "CMakeLists.txt": "cmake",
    "Makefile": "make",
    "justfile": "just",
}


def overview(session: Session) -> str:
    names = _top_level(session)
    facts = {"Branch": branch_of(session.board.project), "Files": _listing(names)}
    wanted = [each for name in names for each in PROGRAMS_FOR.get(name, "").split()]
    folders = list(filter(os.path.isabs, os.get_exec_path(session.processes.environ)))
    programs = dict.fromkeys([*USUAL_PROGRAMS, *wanted])
    found = [name for name in programs if _is_installed(session, name, folders)]
    pythons = (f"{venv}/{python}" for venv in (".venv", "venv") for python in VENV_PYTHONS)
    facts["Project's Python"] = next((p for p in pythons if os.path.exists(session.cwd / p)), "")
    facts["On PATH, among others"] = " ".join(found)
    facts["Not on PATH"] = " ".join(name for name in dict.fromkeys(wanted) if name not in found)
    lines = [f"{key}: {value}" for key, value in facts.items() if value]
    return "\n".join(["As this session began:", *lines])


def branch_of(project: Path) -> str:
    folder = project / ".git"
    if link := _first_line(folder):  # In a linked worktree or a submodule, it is a file.
        folder = project / link.removeprefix("gitdir: ")
    head = _first_line(folder / "HEAD")
    if re.fullmatch("[0-9a-f]{40,64}", head):
        return f"none, at commit {head[:10]}"
    name = head.removeprefix("ref: refs/heads/")
    # A repository that keeps its refs in tables has a placeholder here.
    return "" if name in (head, ".invalid") else _as_text(name)


def _first_line(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.readline(4096).strip()
    return ""


def _top_level(session: Session) -> list[str]:
    """Folders end in a slash. Names that start with a dot come last, to be the first left out."""
    names = []
    with suppress(OSError), os.scandir(session.cwd) as entries:
        for entry in islice(entries, MAX_ENTRIES):
            if entry.name not in CLUTTER:
                names.append(entry.name + ("/" if entry.is_dir(follow_symlinks=False) else ""))
    return sorted(names, key=lambda name: (name[0] == ".", name not in PROGRAMS_FOR, name))


def _listing(names: list[str]) -> str:
    shown: list[str] = []
    room = MAX_LISTING_BYTES
    for name in map(_as_text, names):
        if (room := room - len(name.encode()) - 1) < 0:
            return " ".join([*shown, "(and more)"])
        shown.append(name)
    return " ".join(shown) or "none"


def _as_text(name: str) -> str:
    """A name that could pass for a sentence, a line or a tag of the prompt is quoted."""
    if len(name) > MAX_NAME:
        name = f"{name[:MAX_NAME]}…"
    return name if PLAIN_NAME.fullmatch(name) else json.dumps(name).replace("<", "\\u003c")


def _is_installed(session: Session, name: str, folders: list[str]) -> bool:
    endings = (".exe", ".cmd") if os.name == "nt" else ("",)
    paths = (os.path.join(folder, name + ending) for folder in folders for ending in endings)
    return any(os.access(path, os.X_OK) and session.limits.can_read(Path(path)) for path in paths)
