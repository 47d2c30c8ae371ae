"""What `HOST:DIR` stands for: the command that gets there, and the program to run."""

import json
import re
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.metadata import distributions
from urllib.parse import unquote, urlsplit

from pegboard import Board, ConfigError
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

    @classmethod
    def parse(cls, board: Board, text: str) -> "Place":
        if not (found := re.fullmatch(r"((?:[^:\[\s]|\[[^\]]*\])+):(.*)", text)) or text[0] == "-":
            raise ConfigError(f"--remote takes HOST:DIR, as in server:code/app, not {text!r}.")
        name = found[1].replace("[", "").replace("]", "")  # An IPv6 address stands in brackets.
        hosts = board.settings(Settings).hosts
        matching = (host for pattern, host in hosts.items() if fnmatchcase(name, pattern))
        host = hosts.get(name) or next(matching, Host())
        command = [word.replace("{host}", name) for word in host.command]
        return cls(name, found[2], [*command, "sh"], host.program)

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
