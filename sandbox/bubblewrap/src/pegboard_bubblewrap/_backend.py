"""The backend: the command line that starts bwrap."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from pegboard import Guarantee, Sandbox, SandboxFeature, SandboxPolicy, Session, StandIn, prove
from pegboard_bubblewrap import _layers
from pegboard_bubblewrap._placeholders import placeholder
from pegboard_bubblewrap._settings import find_bwrap
from pegboard_bubblewrap._sockets import without_sockets
from pegboard_bubblewrap._view import View

# Root keeps only what it needs to work in a folder that another user owns.
ROOT_KEEPS = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID")


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    order = 10
    advice = (
        "Install the bubblewrap package. It needs user namespaces: on Ubuntu 24.04 and later, give "
        "bwrap an AppArmor profile that allows them. Most containers forbid them."
    )

    def __init__(self, session: Session) -> None:
        self._board = session.board
        self._program = find_bwrap(session)
        self._view = session.state(View)

    async def guarantees(self) -> frozenset[Guarantee]:
        if self._program is None:
            return frozenset()
        proved = await prove(self, self._board.folders.cache, self._program, Path(__file__))
        if proved:
            self.advice = "bubblewrap covers only well-known sockets, such as Docker's."
        return proved

    async def features(self) -> frozenset[SandboxFeature]:
        return frozenset({"mounts"})

    async def layerable(self, layers: Sequence[StandIn]) -> Sequence[StandIn]:
        assert self._program
        self._view.layers = await _layers.mountable(self._program, layers)
        return self._view.layers

    @contextmanager
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> Iterator[list[str]]:
        from pegboard_bubblewrap._mounts import mounts

        assert self._program
        layers = [each for each in policy.stand_ins if each.kind == "layer"]
        options = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        if os.getuid() == 0:
            options += [word for name in ROOT_KEEPS for word in ("--cap-add", name)]
        if not policy.network:
            options.append("--unshare-net")
        with ExitStack() as stack:
            for path, access in policy.zones.items():
                if access == "read" and policy.can_write(path.parent):
                    stack.enter_context(placeholder(path))
            # Where the layers are mounted first, nothing in them is hidden yet.
            policy = replace(policy, hidden=(*policy.hidden, *map(_layers.view, layers)))
            options += mounts(without_sockets(policy, self._board.environ), self._view.tmp)
            hidden = (path for path, access in policy.zones.items() if access == "none")
            start = _layers.launcher(self._program, layers, hidden)
            yield [*start, str(self._program), *options, "--", *argv]
