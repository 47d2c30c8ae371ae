"""Seeded interleavings of two sessions, their user, git, kills, undo and redo, under a small cap.

PEGBOARD_TEST_SEEDS=50 tries more and longer ones. A failure prints the story that led to it.
"""

import itertools
import json
import os
import random
import re
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import PurePath

import pytest
from undo.project import MB, differences, noise, sh

from pegboard.testing import call

SEEDS = int(os.environ.get("PEGBOARD_TEST_SEEDS", "1"))
EVENTS = 30 if "PEGBOARD_TEST_SEEDS" in os.environ else 10
CAP_MB, FILE_MB = 3, 0.5
KEPT, TOO_LARGE = 400_000, 600_000
FOLDERS = ("", "", "src/", "lib/", "src/deep/", "out/")
GIT = (
    "git add -A && git commit -qm Work",
    "git add -A && git commit -qm Work && git checkout -q {branch}",
    "git checkout -q {branch}",
    "git add -A",
    "git stash -q",
    "git stash -qu",
    "git stash drop -q",
)


@dataclass
class Turn:
    name: str
    before: tuple
    after: tuple = ()
    paths: set = field(default_factory=set)
    """What the agent named or changed."""
    users: set = field(default_factory=set)
    """What the user saved meanwhile."""
    plain: bool = True
    """It has no large file, kill or warning that would excuse a partial undo."""
    undone: bool = False

    def covers(self, path):
        """The agent's paths, what is in them and the folders that they need."""
        path = PurePath(path)
        return any(path.is_relative_to(p) or PurePath(p).is_relative_to(path) for p in self.paths)


class Session:
    """The REPL in a pipe. It stays open between turns, as a user's would."""

    def __init__(self, project, notices):
        self.project, self.notices = project, notices
        self.id = self.process = None
        self.redoable = []

    def begin(self, prompt, steps):
        cli = self.project.cli
        if not self.process:
            resume = ["--resume", self.id] if self.id else []
            with self.notices.open("a") as notices:
                self.process = subprocess.Popen(
                    [cli.program, "--yes", *self.project.options, *resume],
                    cwd=cli.workspace,
                    env=cli.environ,
                    text=True,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=notices,
                )
        self.project.server.script.clear()
        self.project.server.script += [*steps, "Done."]
        # The help appears once the turn has wholly ended.
        print(f"{prompt}\n/help", file=self.process.stdin, flush=True)

    def finish(self):
        """Returns what the user was shown."""
        lines = self.process.stdout
        shown = "".join(itertools.takewhile(lambda line: not line.startswith("/exit"), lines))
        shown += self.notices.read_text()
        self.notices.write_text("")
        assert "Done." in shown, shown
        assert "Traceback" not in shown, shown
        return shown

    def end(self, kill=False):
        if self.process:
            if kill:
                self.process.kill()
            self.process.communicate()
            self.process = None


class Machine:
    def __init__(self, project, sessions, gate, seed):
        self.project, self.sessions, self.gate = project, sessions, gate
        self.chance, self.numbers = random.Random(seed), itertools.count()
        self.turns, self.authors, self.latest = {}, {}, None
        project.configure(max_total_mb=CAP_MB, max_file_mb=FILE_MB)
        names = ("a", "b", "src/a", "src/c", "src/deep/b", "lib/c")
        project.commit({".gitignore": "out/\n*.bin\n"} | {name: self.text() for name in names})
        project.git("checkout", "-qb", "feature")
        project.commit({"a": self.text(), "lib/b": self.text()})
        project.write({"src/a.bin": noise(KEPT), "lib/b.bin": noise(TOO_LARGE)})
        self.credit("user")

    def run(self):
        for _ in range(EVENTS):
            session = self.chance.choice([self.sessions[0], *self.sessions])
            events = {self.agent: 5, self.undo: 4, self.user: 2, self.redo: 2}
            if self.latest and self.chance.random() < 0.4:
                self.undo(self.latest[0])
            else:
                self.chance.choices([*events], [*events.values()])[0](session)
        for session in self.sessions:
            session.end()
        assert self.project.stored_bytes() <= CAP_MB * MB

    # Looking

    def state(self):
        git = self.project.git
        return self.project.tree(), git("status", "--porcelain=v2", "--branch"), git("show-ref")

    def files(self):
        return {name: held for name, (mode, held) in self.project.tree().items() if mode[0] == "-"}

    def stamps(self):
        statuses = {name: (self.project / name).lstat() for name in self.files()}
        return {name: (status.st_ino, status.st_mtime_ns) for name, status in statuses.items()}

    def in_git(self):
        listed = ("--objects", "--no-object-names", "--all", "--reflog", "--indexed-objects")
        return set(self.project.git("rev-list", *listed).split())

    def within_reach(self):
        return {*self.files().values(), *self.in_git()}

    def credit(self, author):
        for content in self.files().values():
            self.authors.setdefault(content, author)

    # Choosing

    def text(self):
        """No content is made twice, so each has one author, and a loss cannot hide."""
        return f"text-{next(self.numbers)}\n"

    def any_name(self):
        return self.chance.choice(FOLDERS) + self.chance.choice("abcd")

    def existing(self, kind):
        tree = self.project.tree()
        names = [name for name in tree if tree[name][0][0] == kind and not name.startswith(".git")]
        return self.chance.choice(sorted(names) or ["missing"])

    def command(self):
        """A command for the files as they are now, and the paths that it names."""
        file, folder, new = self.existing("-"), self.existing("d"), self.any_name()
        text, parent = self.text().strip(), f"mkdir -p $(dirname {new})"
        size = self.chance.choice([KEPT, KEPT, TOO_LARGE])
        renamed = self.chance.choice(["src", "lib", "app", "web"])
        return self.chance.choice(
            [
                (f"{parent}; echo {text} > {new}", [new]),
                (f"echo {text} >> {file}", [file]),
                (f"echo {text} > saving && mv saving {file}", [file]),
                (f"rm {file}", [file]),
                (f"rm -r {folder}", [folder]),
                (f"{parent}; mv -T {file} {new}", [file, new]),
                (f"mv -T {folder} {renamed}", [folder, renamed]),
                (f"mv -T {folder} {renamed} && echo {text} > {renamed}/a", [folder, renamed]),
                (f"rm {file} && mkdir {file} && echo {text} > {file}/a", [file]),
                (f"(cat {file}; echo {text}) > {file}.z && rm {file}", [file, f"{file}.z"]),
                (f"chmod +x {file}", [file]),
                (f"ln -s {text} link-{text}", [f"link-{text}"]),
                (f"{parent}; head -c {size} /dev/urandom > {new}.bin", [f"{new}.bin"]),
                (f"head -c {size} /dev/urandom > {renamed}.bin", [f"{renamed}.bin"]),
            ]
        )

    def git_command(self):
        return self.chance.choice(GIT).format(branch=self.chance.choice(["main", "feature"]))

    def step(self, turn, uses_git, then="true"):
        """The model's next reply, chosen when it is asked for."""

        def reply(_):
            turn.plain &= not self.has_large_files()
            if then == "true" and self.chance.random() < 0.2:
                turn.paths.add(path := self.any_name())
                print(f"  write {path}")
                return [call("read", path=path), call("write", path=path, content=self.text())]
            command, paths = (self.git_command(), []) if uses_git else self.command()
            turn.paths.update(paths)
            print(f"  {command}")
            return sh(f"{command}; {then}")

        return reply

    def has_large_files(self):
        sizes = [(self.project / name).stat().st_size for name in self.files()]
        return sum(sizes) > CAP_MB * MB / 2

    # Events

    def user(self, _):
        uses_git = self.chance.random() < 0.3
        command = self.git_command() if uses_git else self.command()[0]
        print(f"user: {command}")
        options = {"cwd": self.project.cli.workspace, "env": self.project.cli.environ}
        subprocess.run(["bash", "-c", command], capture_output=True, check=False, **options)
        self.credit("user")
        self.latest = None

    def user_saves(self, turn):
        path, text = self.any_name(), self.text()
        if turn.covers(path) or not (self.project / path).parent.is_dir():
            path = f"notes-{text.strip()}"
        print(f"  meanwhile the user saves {path}")
        with suppress(IsADirectoryError):
            self.project.write({path: text})
            turn.users.add(path)
            self.authors[self.files()[path]] = "user"

    def agent(self, session):
        turn = Turn(f"turn-{len(self.turns)}", self.state())
        kind = self.chance.choice(["alone", "alone", "alone", "git", "git", "user", "user", "kill"])
        print(f"session {self.sessions.index(session)}, {turn.name} ({kind}):")
        steps = [self.step(turn, False) for _ in range(self.chance.randint(1, 3))]
        if kind == "git":
            steps.insert(self.chance.randint(0, len(steps)), self.step(turn, True))
        if kind in ("user", "kill"):
            steps.insert(1, self.step(turn, False, then=self.gate.wait))
        session.begin(turn.name, steps)
        if kind in ("user", "kill"):
            with self.gate.reached():
                self.user_saves(turn) if kind == "user" else session.end(kill=True)
        shown = session.finish() if session.process else ""
        self.note(session, turn, excused=kind == "kill" or "Undo" in shown)

    def note(self, session, turn, excused):
        turn.after = self.state()
        changed = set(differences(turn.before[0], turn.after[0])) - turn.users
        turn.paths |= changed
        sizes = [(self.project / name).stat().st_size for name in changed & self.files().keys()]
        turn.plain &= not excused and max(sizes, default=0) < KEPT
        self.turns[turn.name], session.redoable = turn, []
        self.latest = (session, turn) if changed else None
        self.credit(session)
        if not session.id:
            listed = json.loads(self.project.cli("sessions", "list", "--json").stdout)
            (session.id,) = {each["id"] for each in listed} - {each.id for each in self.sessions}

    def undo(self, session):
        if not session.id:
            return self.agent(session)
        latest, self.latest = self.latest, None
        before, reach, files = self.state(), self.within_reach(), self.files()
        outcome, turn = self.travel("undo", session)
        after = self.state()

        if latest and latest[0] is session:
            assert turn is latest[1], "another turn than the last was undone"
            assert outcome.status == 0 or not turn.plain, "a plain turn was undone only in part"
        if outcome.status == 0 and before == turn.after and not turn.users and not turn.undone:
            assert not differences(after[0], turn.before[0]), "exit 0, but the files are not back"
            assert after[1] == turn.before[1], "exit 0, but git is not back"
        if self.project.exact:
            others = {held for held in files.values() if self.authors[held] is not session}
            gone = others - self.within_reach()
            assert not named(gone, files), "somebody else's work was taken back"
        if after == before:
            return None
        turn.undone = True
        if lost := reach - self.within_reach():
            self.travel("redo", session)
            assert not named(lost - self.within_reach(), files), "redo did not bring it back"
            if self.chance.random() < 0.3:
                return None
            self.travel("undo", session)
        session.redoable.append(turn)
        return None

    def redo(self, session):
        if not session.redoable:
            return self.user(session)
        self.latest = None
        session.redoable.pop()
        reach, files = self.within_reach(), self.files()
        self.travel("redo", session)
        if lost := reach - self.within_reach():
            self.travel("undo", session)
            assert not named(lost - self.within_reach(), files), "undo did not bring it back"
        return None

    def travel(self, verb, session):
        """Undo or redo, saying yes. Returns the outcome, and the turn that the question named."""
        tree, stamps = self.project.tree(), self.stamps()
        outcome = self.project.run(verb, "--session", session.id, stdin="y\n")
        shown = [line for line in outcome.text.splitlines() if line[:1] not in "+-@"]
        print(f"session {self.sessions.index(session)}, {verb}: exit {outcome.status}")
        print("\n".join(f"  | {line[:200]}" for line in shown))
        assert outcome.status in (0, 1)
        asked = re.search(r"turn-\d+", outcome.text)
        turn = self.turns[asked[0]] if asked else None
        touched = {*differences(tree, self.project.tree()), *differences(stamps, self.stamps())}
        assert turn or not touched, "files changed without a question"
        if self.project.exact:
            strays = sorted(path for path in touched if not turn.covers(path))
            assert not strays, "the agent had not changed these"
        self.credit(session)
        return outcome, turn


def named(contents, files):
    """Contents by their files' names, if they had any."""
    names = {held: name for name, held in files.items()}
    return sorted(names.get(held, held) for held in contents)


def ways_and_seeds():
    for seed in range(SEEDS):
        yield ("exact", "landlock")[seed % 4 == 3], 2 * seed
        yield ("unconfined", "unwatched")[seed % 2], 2 * seed + 1


@pytest.mark.parametrize(("project", "seed"), [*ways_and_seeds()], indirect=["project"])
def test_undo_never_leaves_the_user_with_less(project, seed, second_server, gate, tmp_path):
    projects = [project, project.at(project.cli.workspace, second_server)]
    sessions = [Session(each, tmp_path / f"notices-{n}") for n, each in enumerate(projects)]
    with ExitStack() as stack:
        for session in sessions:
            stack.callback(session.end, kill=True)
        Machine(project, sessions, gate, seed).run()
