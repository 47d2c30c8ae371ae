"""Keeping to the rule that what the agent can write never runs outside the sandbox."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import Template

from pegboard import Session, ToolError
from pegboard_hooks._finding import Found

SCRIPT_FOLDERS = (".claude/hooks", ".codex/hooks")
WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"';&|<>()])+""")


def variables(session: Session, found: Found) -> dict[str, str]:
    own = {"CLAUDE_PROJECT_DIR": str(session.board.project)}
    if found.pack:
        data = _data_folder(session) / found.pack.name
        data.mkdir(parents=True, exist_ok=True)
        own |= {**found.pack.variables, "CLAUDE_PLUGIN_DATA": str(data)}
    return own


def _data_folder(session: Session) -> Path:
    """The agent can write there too, so it is not the folder that a pack's MCP servers get."""
    project = hashlib.sha256(os.fsencode(session.board.project)).hexdigest()[:32]
    return session.board.folders.cache / "hook-data-1" / project


def fit_limits(session: Session, hooks: Sequence[Found]) -> None:
    """Make the hooks' scripts read-only, or the agent could have a guard say yes to anything."""
    policy, project = session.limits.policy, session.board.project
    scripts = [Path(os.path.realpath(project / name)) for name in SCRIPT_FOLDERS]
    scripts = list(filter(os.path.isdir, scripts))
    for found in hooks:
        environ = {**session.processes.environ, **variables(session, found)}
        scripts += filter(_is_script, _named_paths(found.hook.command, environ, project))
    data = [_data_folder(session)] if any(found.pack for found in hooks) else []
    session.limits.policy = replace(
        policy,
        read_only=tuple(dict.fromkeys([*policy.read_only, *filter(policy.can_write, scripts)])),
        scratch=tuple(dict.fromkeys([*policy.scratch, *data])),
    )


def _is_script(path: Path) -> bool:
    """A command may also name a file that is there to be worked on, such as its log."""
    suffixes = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
    return path.is_file() and (path.suffix in suffixes or os.access(path, os.X_OK))


def unconfined_variables(session: Session, found: Found) -> dict[str, str]:
    """For a hook outside the sandbox. Raises `ToolError` if it names what the agent can write."""
    own, environ = variables(session, found), session.processes.environ
    if session.limits.in_force is None:
        return own
    policy, start = session.limits.policy, session.board.folders.config
    for path in _named_paths(found.hook.command, {**environ, **own}, start):
        if path.is_relative_to(session.board.project) or (path.exists() and policy.can_write(path)):
            raise ToolError(f"It would leave the sandbox, and the agent can change {path}.")
    folders = filter(os.path.isabs, environ.get("PATH", "").split(os.pathsep))
    safe = (each for each in folders if not policy.can_write(Path(os.path.realpath(each))))
    return own | {"PATH": os.pathsep.join(safe)}


def _named_paths(command: str, environ: Mapping[str, str], start: Path) -> Iterator[Path]:
    """Each word of a command that is the path of something, or has a `/`."""
    for typed in WORD.findall(command):
        word = Template(re.sub("[\"']", "", typed)).safe_substitute(environ)
        word = re.sub(r"^~(?=/)", lambda _: environ.get("HOME", "~"), word)
        if os.path.lexists(start / word) and word:
            yield Path(os.path.realpath(start / word))
