"""What each sandbox needs so that git works in it, kept until a repository or the limits change."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pegboard import Launch, SandboxPolicy, Session, StandIn
from pegboard_protection._git import hiding
from pegboard_protection._git.repositories import Repository, repository_at, roots, version
from pegboard_protection._state import State


@dataclass
class View:
    policy: SandboxPolicy
    """The limits that it was worked out for."""
    repositories: list[Repository] = field(default_factory=list)
    submodule_links: list[Path] = field(default_factory=list)
    """Each submodule's `.git`. Whoever writes it chooses the config that `git status` runs by."""
    empty_submodules: dict[Path, Repository] = field(default_factory=dict)
    """Each with the repository that it belongs to."""
    hidden: list[hiding.Hidden] = field(default_factory=list)
    info: list[StandIn] = field(default_factory=list)
    indexes: list[StandIn] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    """Git's, for commands that only read."""
    versions: dict[str, object] = field(default_factory=dict)
    """Of each file that all this follows from."""

    def watch(self, *paths: Path) -> None:
        self.versions |= {path: version(path) for path in map(str, paths)}

    def holds_for(self, policy: SandboxPolicy) -> bool:
        same = policy is self.policy or policy == self.policy
        return same and all(version(path) == was for path, was in self.versions.items())

    @cached_property
    def protected(self) -> SandboxPolicy:
        """The limits, with what holds whether or not the command may write the repository."""
        policy, kept = self.policy, (*self.submodule_links, *self.empty_submodules)
        stand_ins = (*policy.stand_ins, *self.info)
        return replace(policy, read_only=(*policy.read_only, *kept), stand_ins=stand_ins)

    @cached_property
    def for_reading(self) -> SandboxPolicy:
        return replace(self.protected, stand_ins=(*self.protected.stand_ins, *self.indexes))


@dataclass
class Views:
    last: View | None = None
    said: set[str] = field(default_factory=set)


def view_for(session: Session, policy: SandboxPolicy, mounts: bool) -> View:
    views = session.state(Views)
    if not (views.last and views.last.holds_for(policy)):
        view = View(policy)
        for root in roots(session):
            view.watch(root / ".git")
            _add(view, session, repository_at(root), mounts)
        views.last = view
    return views.last


def _add(view: View, session: Session, repository: Repository | None, mounts: bool) -> None:
    if repository is None or repository in view.repositories:
        return
    view.repositories.append(repository)
    view.watch(repository.folder / "index", repository.common)
    if (repository.common / "lfs").is_dir():
        _add_lfs(view, repository)
    if hidden := hiding.hidden_in(repository, view.policy):
        _warn_of_history(session, hidden)
        if mounts:
            _add_hidden(view, session, hidden)
    for tree in filter(session.limits.policy.can_write, repository.submodules()):
        view.watch(tree)
        if os.path.lexists(tree / ".git"):
            view.submodule_links.append(Path(os.path.realpath(tree / ".git")))
            _add(view, session, repository_at(tree, repository), mounts)
        elif tree.is_dir() and not any(tree.iterdir()):
            view.empty_submodules[tree] = repository


def _add_hidden(view: View, session: Session, hidden: hiding.Hidden) -> None:
    store = session.board.folders.cache / "git" / "stand-ins"
    view.hidden.append(hidden)
    view.info += hiding.info_stand_ins(hidden, view.policy, store)
    if hidden.tracked:
        view.indexes.append(hiding.index_stand_in(hidden, store))
    view.watch(*(path for each in view.info + view.indexes for path in (each.place, each.source)))
    if hidden.problem:
        _warn_once(
            session,
            f"git cannot be kept from taking a hidden folder in {hidden.repository.tree} for "
            f"deleted, as {hidden.problem}. So the agent cannot change that repository.",
        )


def _add_lfs(view: View, repository: Repository) -> None:
    """To see if a file has changed, LFS stores it. Here it does so in the temporary folder."""
    path = view.policy.temp / ".lfs-config"
    storage = re.sub(r'["\\]', r"\\\g<0>", str(view.policy.temp / "lfs"))
    with suppress(OSError), path.open("x", encoding="utf-8") as file:
        file.write(f'[lfs]\nstorage = "{storage}"\n')
    view.watch(path)
    only_here = re.sub(r"[\\*?[]", r"\\\g<0>", repository.folder.as_posix())
    view.settings[f"includeIf.gitdir:{only_here}.path"] = str(path)


def _warn_of_history(session: Session, hidden: hiding.Hidden) -> None:
    paths = [hidden.repository.tree / os.fsdecode(name) for name in hidden.tracked]
    for rule in session.state(State).unreadable:
        if any(map(rule.glob.matches, paths)):
            _warn_once(
                session,
                f"The rule deny.read `{rule.text}` cannot be wholly enforced: it hides files that "
                "are committed, and a command can still read those from git's history.",
            )


def _warn_once(session: Session, text: str) -> None:
    while session.parent:
        session = session.parent
    if text not in (said := session.state(Views).said):
        said.add(text)
        session.warn(text)


def configure(launch: Launch, settings: Mapping[str, str]) -> None:
    """As `git -c` does. Callers may set GIT_CONFIG_COUNT, which would replace ours."""
    if settings:
        pairs = ("=".join(map(_quoted, pair)) for pair in settings.items())
        earlier = launch.env.get("GIT_CONFIG_PARAMETERS", "")
        launch.env["GIT_CONFIG_PARAMETERS"] = " ".join([earlier, *pairs]).strip()


def _quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"
