"""What `HOST:DIR` stands for: the command that gets there, and the program to run."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pegboard import Board, ConfigError, find_program
from pegboard_sharing._settings import Host, Settings

# A login for one command reads no profile, so it lacks the folder that installers link into.
SCRIPT = 'PATH="$PATH:$HOME/.local/bin"; exec {program} remote bridge\n'
INSTALL = (
    "python3 -m venv ~/.venvs/pegboard && ~/.venvs/pegboard/bin/pip install --force-reinstall {} "
    "&& mkdir -p ~/.local/bin && ln -sf ~/.venvs/pegboard/bin/pegboard ~/.local/bin/"
)


@dataclass(frozen=True)
class Place:
    host: str
    folder: str
    command: list[str]
    program: str
    board: Board

    @classmethod
    def parse(cls, board: Board, text: str) -> "Place":
        if not (found := re.fullmatch(r"((?:[^:\[\s]|\[[^\]]*\])+):(.*)", text)) or text[0] == "-":
            raise ConfigError(f"--remote takes HOST:DIR, as in server:code/app, not {text!r}.")
        name = found[1].replace("[", "").replace("]", "")  # An IPv6 address stands in brackets.
        hosts = board.settings(Settings).hosts
        matching = (host for pattern, host in hosts.items() if fnmatchcase(name, pattern))
        host = hosts.get(name) or next(matching, Host())
        command = [word.replace("{host}", name) for word in host.command]
        command[:1] = [_program(board, command[0] if command else "")]
        return cls(name, found[2], [*command, "sh"], host.program, board)

    def __str__(self) -> str:
        is_ipv6 = ":" in self.host
        host = re.sub("[^@]+$", r"[\g<0>]", self.host) if is_ipv6 else self.host
        return f"{host}:{self.folder}"

    @property
    def script(self) -> str:
        home, rest = ("~/", self.program[2:]) if self.program[:2] == "~/" else ("", self.program)
        return SCRIPT.format(program=home + shlex.quote(rest))

    def notice(self) -> str:
        return (
            f"Working on {self.host}, with the config, keys and plugins that are there. "
            "None of this computer's are sent."
        )

    def how_to_install(self) -> str:
        """Pegboard is on no index, so this names the place that this copy came from."""
        records = (each.read_text("direct_url.json") for each in distributions(name="pegboard"))
        origin = json.loads(next(filter(None, records), "{}"))
        path = unquote(urlsplit(origin.get("url", "")).path)
        if "vcs_info" in origin:
            address = urlsplit(origin["url"])
            public = address._replace(netloc=re.sub(r"^[^@]*:[^@]*@", "", address.netloc)).geturl()
            copy, source = "", shlex.quote(f"git+{public}@{origin['vcs_info']['commit_id']}")
        elif "archive_info" in origin:
            copy = f"copy the wheels in {path.rpartition('/')[0]} to ~/pegboard there, and "
            source = "~/pegboard/*.whl"
        else:
            copy, source = f"copy {path or 'your clone'} to ~/pegboard there, and ", "~/pegboard"
        return (
            f"To install this version, {copy}run on {self.host}:\n  {INSTALL.format(source)}\n"
            f'If it is elsewhere, set program under [plugins.sharing.hosts."{self.host}"].'
        )


def _program(board: Board, name: str) -> str:
    """It runs outside any sandbox, so it must not be one that an agent here could have written."""

    def is_suspect(path: Path) -> bool:
        is_home = Path.home().is_relative_to(board.project)  # which is no project
        return path.is_relative_to(board.project) and not is_home

    name = os.path.expanduser(name)
    if found := find_program(name, os.get_exec_path(board.environ), is_suspect):
        return found
    raise ConfigError(f"--remote needs the program {name}, and there is none outside this project.")
