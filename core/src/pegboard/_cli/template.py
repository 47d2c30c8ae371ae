"""`pegboard plugins new`: a renamed copy of the template."""

import re
from pathlib import Path

from pegboard._plugins.board import Board, loaded
from pegboard._types.errors import ConfigError

PLACEHOLDER = "example"


def write_plugin(board: Board, name: str) -> Path:
    name = name.removeprefix("pegboard-")
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 40:
        raise ConfigError(
            "A name is up to 40 lowercase letters, digits and dashes, as in my-tools."
        )
    if any(plugin.name == name for plugin in loaded(board).plugins):
        raise ConfigError(f"A plugin named {name} is installed already.")
    target = board.cwd / f"pegboard-{name}"
    if target.exists():
        raise ConfigError(f"{target} exists already.")

    def renamed(text: str) -> str:
        # Next to an underscore it is a part of a Python name, which can hold no dash.
        pattern = rf"(_?){PLACEHOLDER}(_?)"
        return re.sub(
            pattern,
            lambda m: m[1] + (name.replace("-", "_") if m[1] or m[2] else name) + m[2],
            text,
        )

    template = _template()
    for pattern in ("*.toml", "*.md", "src/*/*.py", "tests/*.py"):
        for source in template.glob(pattern):
            copy = target / renamed(source.relative_to(template).as_posix())
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(renamed(source.read_text(encoding="utf-8")), encoding="utf-8")
    return target


def _template() -> Path:
    """A wheel carries it beside the package. A checkout has it at the top."""
    packages = Path(__file__).resolve().parents[2]
    shipped = packages / "_pegboard_template"
    return shipped if shipped.is_dir() else packages.parents[1] / "plugin-template"
