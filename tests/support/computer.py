"""A user's computer for the everyday tests: a home folder, a project in it, and real tools."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pegboard.testing import call
from support import lacking, need, progress
from support.command import Command
from support.terminal import Terminal

TOOLS = Path(__file__).parents[2] / ".tools"
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
AS_INSTALLED = ("--no-plugin", "memory")  # an extra, which the tests' environment has
COMPLAINT = re.compile(r"(?i)warn|error|read-only|not permitted|denied|escalate")


class Computer:
    """Pegboard has its default settings and folders here. `enter` goes before each command.

    A *job* maps each command to some text that it must print.
    """

    def __init__(self, top, model, enter=()):
        self.top, self.home, self.project = top, top / "home", top / "home/project"
        self.model, self.enter = model, enter
        self.cli = Command(top)
        self.cli.use(model)
        self.cli.workspace, self.environ = self.project, self.cli.environ
        del self.environ["PEGBOARD_HOME"]
        self.environ |= {"HOME": str(self.home), "PATH": f"{top / 'bin'}:/usr/bin:/bin"}
        (top / "bin").mkdir()
        self.project.mkdir()
        self.write({"~/.gitconfig": GIT_CONFIG})
        self.install("git")

    def install(self, *programs):
        """Put programs on the user's PATH: the tests' own, or else the system's."""
        for name in programs:
            own = [Path(sys.executable).with_name(name), TOOLS / name / "bin" / name]
            (self.top / "bin" / name).symlink_to(next(filter(Path.exists, own), None) or need(name))

    def write(self, files):
        for name, text in files.items():
            path = self.home / name[2:] if name.startswith("~/") else self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def shell(self, command):
        """What a command prints when the user types it. It must succeed."""
        ran = subprocess.run(
            [*self.enter, "bash", "-c", command],
            cwd=self.project,
            env=self.environ | {"NO_COLOR": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert ran.returncode == 0, f"Outside Pegboard, {command} failed:\n{ran.stdout}"
        return ran.stdout

    def outside(self, job):
        """Do a job as the user, and then put the home folder back. Returns what was printed."""
        kept = self.top / "kept"
        subprocess.run(["cp", "-a", self.home, kept], check=True)
        printed = {command: self.shell(command) for command in job}
        for command, wanted in job.items():
            assert wanted in printed[command], f"Outside Pegboard: {command}\n{printed[command]}"
        self.home.rename(self.top / f"used-{os.urandom(4).hex()}")
        kept.rename(self.home)
        return printed

    def inside(self, job, outside, *options, told=""):
        """Have the agent do a job in a new session, and with the results that it had `outside`.

        The user is warned of nothing, or gets the one notice that starts with `told`.
        """
        before = self._users_files()
        self.model.script += [*(call("bash", command=command) for command in job), "Done."]
        done = self.cli("exec", "--json", *AS_INSTALLED, *options, "Go.")
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
        self._check(job, outside)
        notices = progress(done.stderr).splitlines()
        assert [each[: len(told)] for each in notices] == ([told] if told else []), done.stderr
        self._check_unchanged(before)

    def attended(self, job, outside):
        """The same in the REPL. The user answers one question, for the session: it is returned."""
        before = self._users_files()
        self.model.script += [*(call("bash", command=command) for command in job), "All done."]
        with Terminal(self.cli, *AS_INSTALLED, "Go.", columns=160) as terminal:
            terminal.wait_for("no, with a message to the model")
            question = terminal.text
            terminal.send("s")
            terminal.wait_for("All done.", 120)  # A second question would hold this up.
        self._check(job, outside)
        self._check_unchanged(before)
        return question

    def _check(self, job, outside):
        for (command, wanted), result in zip(job.items(), self.model.results, strict=True):
            report = f"Inside Pegboard: {command}\n{result}"
            assert wanted in result, report
            assert not re.search("Exit status|Ended by signal|Refused", result), report
            assert _complaints(result) <= _complaints(outside[command]), report

    def both(self, job, *options):
        outside = self.outside(job)
        self.inside(job, outside, *options)
        return outside

    def remove(self, *names):
        for name in names:
            shutil.rmtree(self.project / name)

    def _check_unchanged(self, before):
        changed = {path for path, _ in self._users_files().items() ^ before.items()}
        assert not changed, f"The user's own files have changed: {sorted(changed)}"

    def _users_files(self):
        """All of the home folder but the project and Pegboard's own folders."""
        found = {}
        for parent, folders, files in os.walk(self.home):
            folders[:] = (f for f in folders if f != "pegboard" and Path(parent, f) != self.project)
            links = [name for name in folders if os.path.islink(Path(parent, name))]
            for path in (Path(parent, name) for name in (*files, *links)):
                content = bytes(path.readlink()) if path.is_symlink() else path.read_bytes()
                found[str(path)] = path.lstat().st_mode, hashlib.sha256(content).hexdigest()
        return found


def _complaints(text):
    return {word.lower() for word in COMPLAINT.findall(text)}


def node_modules():
    found = Path(__file__).parents[1] / "everyday/node_modules"
    return found.resolve() if found.exists() else lacking("run .ci/toolchains")
