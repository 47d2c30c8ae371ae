"""SKILL.md packs, and slash commands from Markdown files. With none, the model sees nothing."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial

from pegboard import (
    Board,
    Command,
    Effects,
    Json,
    Message,
    Note,
    ProjectFile,
    PromptLayer,
    Session,
    Subcommand,
    Tool,
    ToolError,
    View,
    hookimpl,
    suggest,
    tool,
)
from pegboard_setup import not_used
from pegboard_skills import _finding
from pegboard_skills._documents import Prompt, Skill
from pegboard_skills._listing import brief, listed, listing, search
from pegboard_skills._template import Filling

__all__: list[str] = []

HELP_LENGTH = 70


class _Found:
    def __init__(self) -> None:
        self.skills: dict[str, Skill] = {}
        self.commands: dict[str, Prompt] = {}

    @property
    def on_demand(self) -> list[Skill]:
        """The skills that the model may load."""
        return [each for each in self.skills.values() if not (each.user_only or each.always)]


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_finding.pegboard_skills_folders]


@hookimpl
def pegboard_project_files(board: Board) -> list[ProjectFile]:
    skills = [".pegboard/skills", *_finding.shared_skill_folders(board)]
    return [
        *(ProjectFile(name, "adds a slash command") for name in _finding.command_folders(board)),
        *(ProjectFile(f"{name}/", "is text for the model", needs_trust=False) for name in skills),
    ]


@hookimpl
async def pegboard_session(session: Session) -> None:
    found = session.state(_Found)
    warn = (lambda _: None) if session.parent else session.warn
    finder = _finding.Finder(session.board, warn, partial(not_used, session))
    found.skills, found.commands = await finder.skills(), finder.commands()


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    found, layers = session.state(_Found), []
    for name, skill in sorted(found.skills.items()):
        if skill.always and not skill.user_only:
            text = _headed(session, skill, Filling(skill.template, None, session).plain())
            layers.append(PromptLayer(f"skill {name}", text, order=75))
    if found.on_demand:
        layers.append(PromptLayer("skills", listing(found.on_demand, _room(session)), order=60))
    return layers


def _room(session: Session) -> int:
    """Bytes for the list of skills: 10 kB, or less in a small window."""
    return max(session.output_limit // 4, 2000)


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    skills = session.state(_Found).on_demand

    @tool(effects=Effects(), adapt=_adapt, show=lambda call, result: View(minor=True))
    async def skill(name: str, arguments: str = "") -> str:
        """Load a skill's instructions."""
        names = [each.name for each in skills]
        fitting = [each for each in skills if each.name == name]
        fitting = fitting or [each for each in skills if name in _other_names(each)]
        if len(fitting) != 1:
            raise ToolError(f"There is no skill {name}.{suggest(name, names)}")
        await _load(session, fitting[0], arguments)
        return f"Loaded {fitting[0].name}. Its instructions follow in a note."

    @tool(effects=Effects(), show=lambda call, result: View(minor=True))
    async def skill_search(query: str) -> str:
        """Find skills by words."""
        return search(skills, query)

    _, unlisted = listed(skills, _room(session))
    return [skill, skill_search] if unlisted else [skill] if skills else []


def _other_names(skill: Skill) -> list[str]:
    """A pack's own texts may leave out the pack, or call a skill by the name of its folder."""
    pack, colon, own = skill.name.rpartition(":")
    return [own, skill.folder.name, pack + colon + skill.folder.name]


def _adapt(arguments: Json) -> Json:
    """Claude Code's names."""
    return {{"skill": "name", "args": "arguments"}.get(k, k): v for k, v in arguments.items()}


@hookimpl(trylast=True)  # A clone's skill must not take over a command such as /undo.
def pegboard_commands(session: Session) -> list[Command]:
    found = session.state(_Found)
    commands = {
        name: Command(name, _help(each), partial(_use_skill, session, each))
        for name, each in found.skills.items()
        if not each.model_only
    }
    for name, each in found.commands.items():
        commands[name] = Command(name, _help(each), partial(_send, session, name, each))
    return list(commands.values())


def _help(prompt: Prompt) -> str:
    about = brief(prompt.description, HELP_LENGTH)
    return f"{about}: {brief(prompt.hint, HELP_LENGTH)}" if prompt.hint else about


async def _use_skill(session: Session, skill: Skill, arguments: str) -> None:
    await _load(session, skill, arguments)
    text = f"Use the {skill.name} skill. {arguments}".strip()
    await session.run(Message.user(text, title=f"/{skill.name} {arguments}"))


async def _send(session: Session, name: str, command: Prompt, arguments: str) -> None:
    filling = Filling(command.template, arguments, session)
    text = await filling.with_output()
    text = f"{text}\n\n{arguments}" if filling.unplaced else text
    await session.run(Message.user(text, title=f"/{name} {arguments}"))


async def _load(session: Session, skill: Skill, arguments: str) -> None:
    body = await Filling(skill.template, arguments or None, session).with_output()
    # A note, not a result: it is never cut to the output limit, and its pin outlives compaction.
    session.log.append(Note(_headed(session, skill, body), pin=f"skill {skill.name}"))


def _headed(session: Session, skill: Skill, body: str) -> str:
    return f"Skill {skill.name}, whose files are in {session.files.label(skill.folder)}:\n\n{body}"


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
