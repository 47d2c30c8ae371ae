"""SKILL.md packs, and slash commands from Markdown files. With none, the model sees nothing."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pegboard import (
    Board,
    Command,
    Effects,
    Note,
    ProjectFile,
    PromptLayer,
    Session,
    Subcommand,
    Tool,
    ToolError,
    hookimpl,
    suggest,
    tool,
)
from pegboard_skills import _finding
from pegboard_skills._documents import Skill, fill
from pegboard_text import Document

__all__: list[str] = []


class _Found:
    def __init__(self) -> None:
        self.skills: dict[str, Skill] = {}
        self.commands: dict[str, Document] = {}

    @property
    def on_demand(self) -> dict[str, Skill]:
        """The skills that the model may load."""
        return {n: each for n, each in self.skills.items() if not (each.user_only or each.always)}


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_finding.pegboard_skills_folders]


@hookimpl
def pegboard_project_files() -> list[ProjectFile]:
    return [
        ProjectFile(".pegboard/commands/", "adds a slash command"),
        ProjectFile(".pegboard/skills/", "is text for the model", needs_trust=False),
    ]


@hookimpl
async def pegboard_session(session: Session) -> None:
    found = session.state(_Found)
    warn = (lambda _: None) if session.parent else session.warn
    found.skills = await _finding.find_skills(session.board, warn)
    found.commands = _finding.find_commands(session.board, warn)


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    found = session.state(_Found)
    always = [each for each in found.skills.values() if each.always and not each.user_only]
    layers = [PromptLayer(f"skill {each.name}", _text(session, each), order=75) for each in always]
    if lines := [f"- {each.name}: {each.description}" for each in found.on_demand.values()]:
        lead = Path(__file__).with_name("listing.md").read_text(encoding="utf-8")
        layers.append(PromptLayer("skills", lead + "\n".join(lines), order=60))
    return layers


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    skills = session.state(_Found).on_demand

    @tool(effects=Effects())
    async def skill(name: str) -> str:
        """Load a skill's instructions."""
        if name not in skills:
            raise ToolError(f"There is no skill {name}.{suggest(name, skills)}")
        _load(session, skills[name])
        return f"Loaded {name}. Its instructions follow in a note."

    return [skill] if skills else []


@hookimpl(trylast=True)  # A clone's skill must not take over a command such as /undo.
def pegboard_commands(session: Session) -> list[Command]:
    found = session.state(_Found)
    commands = {
        name: Command(name, _brief(each.description), partial(_use_skill, session, each))
        for name, each in found.skills.items()
    }
    for name, each in found.commands.items():
        about = each.text("description") or each.body
        commands[name] = Command(name, _brief(about), partial(_send, session, each))
    return list(commands.values())


async def _use_skill(session: Session, skill: Skill, arguments: str) -> None:
    _load(session, skill, arguments)
    await session.run(f"Use the {skill.name} skill. {arguments}".strip())


async def _send(session: Session, command: Document, arguments: str) -> None:
    text, used = fill(command.body, arguments)
    await session.run(text if used else f"{text}\n\n{arguments}".strip())


def _load(session: Session, skill: Skill, arguments: str = "") -> None:
    # A note, not a result: it is never cut to the output limit, and its pin outlives compaction.
    session.log.append(Note(_text(session, skill, arguments), pin=f"skill {skill.name}"))


def _text(session: Session, skill: Skill, arguments: str = "") -> str:
    body = skill.body.replace("$ARGUMENTS", arguments) if arguments else skill.body
    return f"Skill {skill.name}, whose files are in {session.files.label(skill.folder)}:\n\n{body}"


def _brief(text: str) -> str:
    line = text.partition("\n")[0]
    return line if len(line) <= 70 else f"{line[:69]}…"


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("skills", "list, add or remove skills", _run, _arguments)]


def _arguments(parser: ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    listing = verbs.add_parser("list", help="list the skills that are found here")
    listing.add_argument("--json", action="store_true", help="print a JSON list")
    add = verbs.add_parser("add", help="copy in the skills of a folder or a git repository")
    add.add_argument("source", metavar="FOLDER|URL")
    remove = verbs.add_parser("remove", help="delete a skill")
    remove.add_argument("name", metavar="NAME")
    for each in (add, remove):
        each.add_argument("--project", action="store_true", help="in .pegboard/skills")


async def _run(board: Board, arguments: Namespace) -> None:
    from pegboard_skills._cli import run

    await run(board, arguments)
