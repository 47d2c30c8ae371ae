"""Finding out what a backend really enforces here, by trying. Kernels misreport what they can."""

import asyncio
import hashlib
import json
import os
import select
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from pegboard._types.sandbox import GUARANTEES, Guarantee, Sandbox, SandboxPolicy
from pegboard._workspace.disk import replace_file
from pegboard._workspace.leftovers import Claim
from pegboard._workspace.spawner import bare_python, spawner_environment
from pegboard._workspace.temporary import temporary_folder

PROOFS = "sandbox-proofs"
TRIAL_SECONDS = 60

_MAIN = Path(__file__).with_name("proof_main.py")


async def prove(backend: Sandbox, cache: Path, *depends_on: object) -> frozenset[Guarantee]:
    """The guarantees that a backend keeps when a program inside it tries to break each.

    The answer is kept under `cache` until the system, the user, Python or `depends_on` changes.
    A `Path` there stands for that version of the file.
    """
    facts: list[object] = _system()
    for fact in (Path(sys.executable), _MAIN, *depends_on):
        facts.append(repr((fact, fact.stat().st_mtime_ns) if isinstance(fact, Path) else fact))
    digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
    record = cache / PROOFS / f"{backend.name}-{digest}.json"
    with suppress(OSError, ValueError, TypeError):
        kept = json.loads(record.read_bytes())
        return frozenset(name for name in GUARANTEES if name in kept)
    proved = await asyncio.to_thread(_trial, backend, cache)
    if proved:  # A failure is tried again, so that mending its cause is enough.
        with suppress(OSError):
            replace_file(record, json.dumps(sorted(proved)).encode())
    return proved


def _system() -> list[object]:
    if sys.platform == "win32":
        return [*sys.getwindowsversion(), socket.gethostname()]
    return [*os.uname(), os.getuid()]


def _trial(backend: Sandbox, cache: Path) -> frozenset[Guarantee]:
    with ExitStack() as stack:
        top = stack.enter_context(temporary_folder())
        stack.enter_context(Claim(cache).held(top))
        for name in ("work/protected", "temp", "outside", "secrets"):
            (top / name).mkdir(parents=True)
            (top / name / "file").write_text("kept")
        (top / "work/hidden").write_text("kept")
        policy = SandboxPolicy(
            cwd=top / "work",
            temp=top / "temp",
            writable=(top / "work",),
            read_only=(top / "work/protected",),
            hidden=(top / "work/hidden", top / "secrets"),
        )
        listeners = _listen(stack, top)
        addresses = {kind: listener.getsockname() for kind, listener in listeners.items()}
        job = json.dumps({"top": str(top), "pid": os.getpid(), **addresses}, default=bytes.decode)
        try:
            with backend.wrap([*bare_python(_MAIN), job], policy) as argv:
                printed = subprocess.check_output(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd=top.anchor,
                    env=spawner_environment(),
                    timeout=TRIAL_SECONDS,
                )
        except (OSError, subprocess.SubprocessError):
            return frozenset()
        held = set(printed.decode(errors="replace").split())
        # Sending can seem to work and reach nobody, so what counts is what has arrived.
        arrived, _, _ = select.select(list(listeners.values()), [], [], 0)
        reached = {kind for kind, listener in listeners.items() if listener in arrived}
    if "works" not in held:
        return frozenset()
    if not reached & {"tcp", "udp"}:
        held.add("network")
    if "path" in listeners and not reached & {"path", "abstract"}:
        held.add("sockets")
    if "network" not in held:
        held.discard("loopback")
    return frozenset(name for name in GUARANTEES if name in held)


def _listen(stack: ExitStack, top: Path) -> dict[str, socket.socket]:
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))
    listeners = {"udp": udp, "tcp": stack.enter_context(socket.create_server(("127.0.0.1", 0)))}
    names = {"path": str(top / "outside/socket")} if os.name == "posix" else {}
    if sys.platform == "linux":
        names["abstract"] = f"\0{top.name}"
    for kind, name in names.items():
        with suppress(OSError):  # The path may be too long. Then that guarantee stays unproved.
            listeners[kind] = stack.enter_context(socket.create_server(name, family=socket.AF_UNIX))
    return listeners
