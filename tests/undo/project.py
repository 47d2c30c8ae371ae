"""A project as its user sees it: files, turns of the agent, and `pegboard undo`."""

import copy
import hashlib
import json
import os
import random
import stat
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from pegboard.testing import call
from support import eventually
from support.repositories import git

MB = 1_000_000
WAYS = {
    "exact": (),
    "landlock": ("--config", "plugins.bubblewrap.program=/nowhere/bwrap"),
    "unconfined": ("--sandbox", "danger-full-access"),
    "unwatched": ("--config", "plugins.undo.watch=false"),
}
"""The ways to run commands. Undo is exact in the first two, and compares in the others."""
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"


thorough = pytest.mark.opt_in("PEGBOARD_TEST_UNDO")
"""For the cases that the suite has no time for: each starts the real command several times."""


def on(*ways, also=()):
    """Run a test in each of these ways, and `also` in those when the run is thorough."""
    more = [pytest.param(way, marks=thorough) for way in also]
    return pytest.mark.parametrize("project", [*ways, *more], indirect=True)


on_both = on("exact", "unconfined")


def sh(command, **more):
    return call("bash", command=command, **more)


def noise(size, seed=0):
    """Bytes that no store can compress."""
    return random.Random(seed).randbytes(int(size))


class Turn(NamedTuple):
    session: str
    results: list[str]
    warnings: list[str]
    """What undo told the user at the time."""


class Outcome(NamedTuple):
    status: int
    text: str


class Project:
    def __init__(self, cli, server, way):
        self.cli, self.server, self.way = cli, server, way
        self.exact = way in ("exact", "landlock")
        self.options = WAYS[way]
        (Path(cli.environ["HOME"]) / ".gitconfig").write_text(GIT_CONFIG)

    def __truediv__(self, name):
        return self.cli.workspace / name

    def at(self, folder, server=None, way=None):
        """Another project of the same user's. With a server of its own, it can run meanwhile."""
        cli = copy.copy(self.cli)
        cli.workspace, cli.environ = folder, dict(cli.environ)
        cli.use(server := server or self.server)
        folder.mkdir(exist_ok=True)
        return Project(cli, server, way or self.way)

    def configure(self, **settings):
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        (self.cli.home / "config.toml").write_text("\n".join(["[plugins.undo]", *lines]))

    def write(self, files):
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            (self / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self / name).read_text()

    def tree(self):
        return tree(self.cli.workspace)

    def git(self, *arguments):
        return git(self.cli.workspace, "--no-optional-locks", *arguments).rstrip()

    def commit(self, files, message="Work"):
        self.write(files)
        if not (self / ".git").exists():
            self.git("init", "-qb", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def start(self, *steps, options=(), resume=None):
        """A turn that runs on. Text is a command, and any other step goes to the model's script."""
        self.server.script.clear()
        self.server.script += [*(sh(s) if isinstance(s, str) else s for s in steps), "Done."]
        which = ("resume", resume.session) if resume else ()
        return self.cli.start("exec", "--json", *self.options, *options, *which, "Go.")

    def finish(self, process):
        events, notices = process.communicate()
        assert process.returncode == 0, events[-2000:] + notices
        warnings = [line for line in notices.splitlines() if line.startswith("Undo")]
        return Turn(json.loads(events.splitlines()[0])["thread_id"], self.server.results, warnings)

    def turn(self, *steps, **how):
        return self.finish(self.start(*steps, **how))

    def change(self, *steps, **how):
        """A turn whose calls must all succeed, and change something. Returns the tree before."""
        before = self.tree()
        results = "\n".join(self.turn(*steps, **how).results)
        assert "Exit status" not in results, results
        assert "Refused" not in results, results
        assert self.tree() != before, results
        return before

    def run(self, *arguments, stdin=""):
        ran = self.cli(*arguments, stdin=stdin)
        assert "Traceback" not in ran.stderr, ran.stderr
        return Outcome(ran.returncode, ran.stdout + ran.stderr)

    def undo(self, *arguments):
        return self.run("undo", "--yes", *arguments)

    def redo(self, *arguments):
        return self.run("redo", "--yes", *arguments)

    def preview(self):
        """What `pegboard undo` shows to a user who then says no."""
        before = self.tree()
        status, text = self.run("undo", stdin="n\n")
        assert (status, self.tree()) == (1, before), text
        return text

    def expect(self, outcome, status, wanted):
        found = self.tree()
        wrong = {name: (wanted.get(name), found.get(name)) for name in differences(wanted, found)}
        report = f"exit {outcome.status}; (wanted, found): {wrong}\n{outcome.text}"
        assert (outcome.status, wrong) == (status, {}), report

    def goes_back_and_forth(self, before):
        after = self.tree()
        self.expect(self.undo(), 0, before)
        self.expect(self.redo(), 0, after)

    def stored_files(self):
        data = self.cli.home / "data"
        within = (Path(top, name) for top, _, names in os.walk(data / "undo") for name in names)
        return [*data.glob("undo.db*"), *within]

    def stored_bytes(self):
        blocks = {}
        for path in self.stored_files():
            with suppress(FileNotFoundError):  # A session may be at work.
                status = path.lstat()
                blocks[status.st_ino] = status.st_blocks
        return 512 * sum(blocks.values())


class Gate:
    """A named pipe that holds a command up, so that a test can act while the command runs."""

    def __init__(self, path):
        os.mkfifo(path)
        self.path, self.wait = path, f"cat {path}"

    @contextmanager
    def reached(self):
        descriptor = eventually(self._open)
        try:
            yield
        finally:
            os.close(descriptor)

    def _open(self):
        with suppress(OSError):  # until the command has the other end open
            return os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)


def tree(folder):
    """Each path with its mode and content. Git's own folders are asked about through git."""
    found = {}
    for top, folders, files in os.walk(folder):
        for path in (Path(top, name) for name in (*folders, *files)):
            found[str(path.relative_to(folder))] = stat.filemode(path.lstat().st_mode), _held(path)
        folders[:] = set(folders) - {".git"}
    found.pop(".pegboard", None)  # The sandbox holds this name while a session runs.
    return found


def _held(path):
    """A file's content is named as git would name it."""
    if path.is_symlink():
        return os.readlink(path)
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        # The larger files of these tests are sparse past their start.
        return hashlib.sha1(b"blob %d\0%s" % (path.stat().st_size, file.read(20 * MB))).hexdigest()


def differences(one, other):
    return sorted({name for name, _ in one.items() ^ other.items()})
