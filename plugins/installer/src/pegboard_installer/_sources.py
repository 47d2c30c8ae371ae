"""What the user means by SOURCE. Nothing here fetches anything."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs

from packaging.requirements import InvalidRequirement, Requirement

from pegboard import ConfigError

NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,62}[A-Za-z0-9])?"
SCP = r"\w[\w.-]*@\w[\w.-]*:(?!//)[^\s:-][^\s:]*"
URL = r"(?:(?:https?|ssh|git)://(?:[^\s/@-][^\s/]*@)?[\w\[]\S*|file:///.+)"
GITHUB = r"[A-Za-z0-9][\w-]*/\w[\w.-]*"
REF = r"\w[\w./+-]*"
FORMS = "a package's name, a folder, a wheel, a git URL or ENTRY@MARKETPLACE"


@dataclass(frozen=True)
class Git:
    """Every part is checked, as a marketplace may be its author."""

    url: str
    ref: str = ""
    folder: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(f"{URL}|{SCP}", self.url) or not self.url.isprintable():
            raise ConfigError(f"{self.url!r} is not a git URL.")
        if self.ref and not re.fullmatch(REF, self.ref):
            raise ConfigError(f"{self.ref!r} is not a branch, a tag or a commit.")

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file:")


@dataclass(frozen=True)
class Download:
    """A wheel's URL."""

    url: str


Place = Path | Git | Download | Requirement


@dataclass(frozen=True)
class Source:
    place: Place
    text: str
    """A spelling that means the same in every folder."""
    entry: str = ""
    """The name before an `@`: of a marketplace's entry, or else of what is in that place."""


def parse_source(text: str, cwd: Path, marketplaces: dict[str, str]) -> Source:
    """`marketplaces` has the places of those that have been used, by name."""
    text = text.strip()
    if found := _place(text, cwd):
        return found
    if named := re.fullmatch(rf"({NAME}) *@ *(.+)", text):
        entry, where = named.groups()
        if not (found := _place(marketplaces.get(where, where), cwd)):
            raise ConfigError(
                f"No marketplace named {where} has been used yet. Give its folder, git URL or "
                f"GitHub repository, as in {entry}@OWNER/{where}."
            )
        return Source(found.place, f"{entry}@{found.text}", entry)
    try:
        requirement = Requirement(text)
        if not (requirement.url or requirement.marker or text.endswith((".whl", ".gz", ".zip"))):
            return Source(requirement, str(requirement))
    except InvalidRequirement:
        pass
    raise ConfigError(f"{text!r} is not {FORMS}.")


def github(repository: str) -> str:
    if not re.fullmatch(GITHUB, repository):
        raise ConfigError(f"{repository!r} is not a GitHub repository, as in OWNER/NAME.")
    return f"https://github.com/{repository.removesuffix('.git')}.git"


def without_passwords(text: str) -> str:
    return re.sub(r"(https?://)[^/@\s]+@", r"\1***@", text)


def _place(text: str, cwd: Path) -> Source | None:
    if not text or "\0" in text:
        return None
    path = cwd / os.path.expanduser(text)
    if re.match(rf"(git\+)?\w+://|{SCP}", text):
        return Source(_remote(text), text)
    if os.path.exists(path):
        return Source(path.resolve(), str(path.resolve()))
    # A slip in a folder's name must not fetch a stranger's repository.
    first = text.partition("/")[0]
    if text.startswith((".", "/", "~")) or ("/" in text and os.path.exists(cwd / first)):
        raise ConfigError(f"There is no {path}.")
    if short := re.fullmatch(rf"({GITHUB})(?:[#@]({REF}))?", text):
        git = Git(github(short[1]), short[2] or "")
        return Source(git, f"{git.url}#{git.ref}".rstrip("#"))
    return None


def _remote(text: str) -> Git | Download:
    """`URL#REF` as Claude Code writes it, or `git+URL@REF#subdirectory=FOLDER` as pip does."""
    url, _, fragment = text.removeprefix("git+").partition("#")
    if re.fullmatch(r"https?://\S+\.whl", url):
        return Download(text)
    if page := re.fullmatch(r"(https://github\.com/[^/]+/[^/]+)/tree/([^/]+)/?(.*)", url):
        return Git(*page.groups())
    ref = "" if "=" in fragment else fragment
    if not ref and re.match(r"\w+://[^/]*/.*@", url):
        url, _, ref = url.rpartition("@")
    return Git(url, ref, parse_qs(fragment).get("subdirectory", [""])[0])
