"""Letting test runners work in a workspace that is read-only."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

# Vite puts its compiled config here, and Vitest its timings. Neither can be told of another place.
IN_NODE_MODULES = (".vite-temp", ".vite/vitest")
NODE_MODULES = ("node_modules", "[!.]*/node_modules", "[!.]*/[!.]*/node_modules")
MOVED_BY = {
    "COVERAGE_FILE": "coverage",
    "HYPOTHESIS_STORAGE_DIRECTORY": "hypothesis",
    "RUFF_CACHE_DIR": "ruff",
    "MYPY_CACHE_DIR": "mypy",
    "CARGO_TARGET_DIR": "cargo-target",
}


def runner_variables(temp: Path, environ: Mapping[str, str]) -> dict[str, str]:
    options = f"{environ.get('PYTEST_ADDOPTS', '')} -o 'cache_dir={temp / 'pytest-cache'}'"
    moved = {name: str(temp / folder) for name, folder in MOVED_BY.items()}
    return {**moved, "PYTEST_ADDOPTS": options.strip(), "UV_NO_SYNC": "1"}


def runner_caches(workspace: Path, closing: ExitStack) -> Iterator[Path]:
    """The folders in the workspace that stay writable. Those made here go if they stay empty."""
    found = (each for glob in NODE_MODULES for each in workspace.glob(glob))
    for modules in found:
        if "node_modules" in modules.parent.relative_to(workspace).parts:
            continue
        for folder in (*(modules / name for name in IN_NODE_MODULES), *_jest_report(modules)):
            if folder.resolve() != folder:  # A link would make some other place writable.
                continue
            with suppress(OSError):
                for missing in [each for each in (folder.parent, folder) if not each.exists()]:
                    missing.mkdir()
                    closing.callback(_remove_if_empty, missing)
                yield folder


def _jest_report(modules: Path) -> Iterator[Path]:
    """Only if git ignores it, as a folder of that name could also hold source."""
    ignored = modules.with_name(".gitignore")
    with suppress(OSError):
        uses_jest = (modules / "jest").is_dir() and ignored.is_file()
        if uses_jest and re.search(rb"(?m)^(\*\*)?/?coverage/?\s*$", ignored.read_bytes()):
            yield modules.with_name("coverage")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
