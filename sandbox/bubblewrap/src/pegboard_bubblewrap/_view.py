"""Where a session's commands find other files than the host has: in /tmp, and in layers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pegboard import Launch, SandboxPolicy, Session, StandIn
from pegboard_bubblewrap._layers import changed_copy
from pegboard_bubblewrap._settings import find_bwrap
from pegboard_bubblewrap._sockets import without_sockets
from pegboard_bubblewrap._tmp import HOST, TMP, PrivateTmp, entries


class View:
    def __init__(self) -> None:
        self.layers: Sequence[StandIn] = ()
        self.tmp: PrivateTmp | None = None
        """None once it is known that commands cannot be given one."""
        self.tmp_promised = False
        """The prompt says that /tmp is writable, before it is known whether bwrap can start."""
        self._needed_for: SandboxPolicy | None = None
        self._needed: set[str] = set()

    def open_tmp(self, session: Session) -> None:
        policy, parent = session.limits.policy, session.parent
        self.tmp = parent.state(View).tmp if parent else PrivateTmp(policy.temp / ".tmp")
        if self.tmp and self.tmp.folder not in policy.scratch:
            session.limits.policy = replace(policy, scratch=(*policy.scratch, self.tmp.folder))

    def replace_tmp(self, session: Session, launch: Launch) -> None:
        if not (self.tmp and may_replace_tmp(session)):
            return
        if (policy := launch.policy) != self._needed_for:
            self._needed_for = policy
            zones = without_sockets(policy, session.board.environ).zones
            self._needed = entries([policy.cwd, *zones, *(each.place for each in self.layers)])
        stand_ins = policy.stand_ins + self.tmp.stand_ins(launch.argv, self._needed)
        launch.policy = replace(policy, stand_ins=stand_ins)

    def locate(self, session: Session, path: Path) -> Path:
        """Where the host has what commands find at a path."""
        if session.limits.can_write(path) or not session.limits.can_read(path):
            return path
        if copy := changed_copy(path, self.layers):
            return copy
        if path.is_relative_to(TMP) and may_replace_tmp(session) and find_bwrap(session):
            return self.tmp.locate(path) if self.tmp else path
        return path

    def label(self, session: Session, path: Path) -> Path:
        """The name that `locate` turns into this path, which is the one that commands use."""
        if self.tmp and path.is_relative_to(TMP / HOST):  # A search of /tmp goes in there too.
            path = self.tmp.locate(path)
        places = {layer.source / "upper": layer.place for layer in self.layers}
        places |= {self.tmp.folder: TMP} if self.tmp else {}
        for source in filter(path.is_relative_to, places):
            if self.locate(session, name := places[source] / path.relative_to(source)) == path:
                return name
        return path


def may_replace_tmp(session: Session) -> bool:
    """Not if the real one is hidden, or part of the workspace."""
    policy = session.limits.policy
    return policy.can_read(TMP) and not policy.can_write(TMP)
