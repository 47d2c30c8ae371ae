"""Bringing a source onto this computer, without running any of it."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from pegboard import Board, ConfigError, PegboardError, find_program
from pegboard_installer._sources import Download, Git, without_passwords
from pegboard_installer._trees import Budget

MAX_FETCHED_BYTES = 2 << 30
MAX_SAID = 3000
DOWNLOAD_SECONDS = 60
# Set while git runs a hook, these would aim our commands at the user's repository.
GIT_PLACES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)


@dataclass(frozen=True)
class Fetched:
    folder: Path
    whole: Path
    """The repository or marketplace that holds the folder. Links may lead anywhere in it."""
    commit: str = ""

    def inner(self, name: str) -> "Fetched":
        path = None if "\0" in name else Path(os.path.realpath(self.folder / name))
        if not path or not path.is_relative_to(self.folder) or ".git" in Path(name).parts:
            raise ConfigError(f"The folder {name!r} leads out of its source.")
        if not path.is_dir():
            raise ConfigError(f"The source has no folder {name!r}.")
        return Fetched(path, self.whole, self.commit)


@dataclass(frozen=True)
class Bench:
    """A scratch folder that the agent cannot reach, and the programs that are run in it."""

    board: Board
    scratch: Path

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def program(self, name: str) -> str:
        """Never one that the agent could have put in the project."""
        project = self.board.project
        holds_home = Path.home().resolve().is_relative_to(project)
        folders = os.get_exec_path(self.board.environ)
        found = find_program(
            name, folders, lambda at: not holds_home and at.is_relative_to(project)
        )
        if not found:
            raise ConfigError(f"This needs {name}, which is not on PATH outside the project.")
        return found

    def run(self, *argv: str | Path, variables: Mapping[str, str] | None = None) -> str:
        """Returns what it printed. It runs away from the project, whose files could steer it."""
        environ = {k: v for k, v in self.board.environ.items() if k not in GIT_PLACES}
        with subprocess.Popen(
            argv,
            cwd=self.scratch,
            env=environ | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process:
            try:
                output, errors = self._wait(process)
            finally:
                process.kill()
        if process.returncode:
            said = (errors.strip() or output.strip())[-MAX_SAID:]
            raise PegboardError(without_passwords(f"{Path(argv[0]).name} failed:\n{said}"))
        return output

    def _wait(self, process: "subprocess.Popen[str]") -> tuple[str, str]:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=1)
            if _size(self.scratch) > MAX_FETCHED_BYTES:
                raise ConfigError(f"The source is over {MAX_FETCHED_BYTES >> 30} GiB.")

    def clone(self, source: Git) -> Fetched:
        # Named as git would name it, since a pack without a manifest takes its folder's name.
        name = re.split("[/:]", source.url.rstrip("/"))[-1].removesuffix(".git")
        folder = self.new_folder() / (re.sub(r"[^\w.-]", "-", name).strip(".-") or "pack")
        folder.mkdir()
        settings = ["-c", f"core.hooksPath={os.devnull}", "-c", "core.autocrlf=false"]
        git = [self.program("git"), "-C", str(folder), *settings]
        self.run(*git, "init", "--quiet")
        self.run(*git, "fetch", "--quiet", "--depth=1", "--", source.url, source.ref or "HEAD")
        self.run(*git, "checkout", "--quiet", "--detach", "FETCH_HEAD")
        commit = self.run(*git, "rev-parse", "HEAD").strip()
        if re.fullmatch("[0-9a-fA-F]{40}", source.ref) and commit != source.ref.lower():
            raise PegboardError(f"The repository gave the commit {commit}, and not {source.ref}.")
        return Fetched(folder, folder, commit).inner(source.folder)

    def download(self, source: Download) -> Path:
        url, _, fragment = source.url.partition("#")
        wheel = self.new_folder() / Path(unquote(url.rpartition("/")[2])).name
        budget, digest = Budget(), hashlib.sha256()
        try:
            with (
                urllib.request.urlopen(url, timeout=DOWNLOAD_SECONDS) as reply,
                wheel.open("wb") as file,
            ):
                while chunk := reply.read(1 << 20):
                    budget.spend(len(chunk))
                    digest.update(chunk)
                    file.write(chunk)
        except OSError as error:
            raise PegboardError(without_passwords(f"Could not fetch {url}: {error}")) from error
        if fragment and fragment.lower() != f"sha256={digest.hexdigest()}":
            raise PegboardError(f"The wheel has sha256={digest.hexdigest()}, and not {fragment}.")
        return wheel

    def npm(self, package: str, version: str, registry: str) -> Fetched:
        """The package's own files. Neither its scripts nor its dependencies are installed."""
        is_named = re.fullmatch(r"(@\w[\w.-]*/)?\w[\w.-]*", package)
        if not is_named or not re.fullmatch(r"([\w^~<>=*][\w^~<>=*|. +-]*)?", version):
            raise ConfigError(f"{package!r} {version!r} is not an npm package and a version.")
        if registry and not re.fullmatch(r"https?://\S+", registry):
            raise ConfigError(f"{registry!r} is not the URL of a registry.")
        into, folder, budget = self.new_folder(), self.new_folder(), Budget()
        options = ["--ignore-scripts", f"--pack-destination={into}"]
        options += [f"--registry={registry}"] if registry else []
        self.run(self.program("npm"), "pack", *options, "--", f"{package}@{version or 'latest'}")
        with tarfile.open(next(into.iterdir())) as archive:
            for member in archive:
                budget.spend(member.size)
                path = folder.joinpath(*PurePosixPath(member.name).parts[1:]).resolve()
                if not path.is_relative_to(folder):
                    raise ConfigError(f"{member.name!r} leads out of the npm package.")
                # As npm does, take files alone.
                if member.isfile() and (content := archive.extractfile(member)):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    path.chmod(0o755 if member.mode & 0o100 else 0o644)
        return Fetched(folder, folder)


def _size(top: Path) -> int:
    total = 0
    for folder, _, names in os.walk(top):
        for name in names:
            with suppress(OSError):  # The program that is running may have removed it.
                total += os.lstat(os.path.join(folder, name)).st_size
    return total
