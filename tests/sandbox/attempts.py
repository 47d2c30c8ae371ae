"""Runs in the sandbox and prints which attempts succeeded, on the test's own files and ports."""

import asyncio
import concurrent.futures
import contextlib
import glob
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


def send(family, kind, address):
    with socket.socket(family, kind) as client:
        client.settimeout(5)
        client.connect(address)
        client.send(b"!")


def serve(family, address):
    with socket.create_server(address, family=family) as server:
        send(family, socket.SOCK_STREAM, server.getsockname())


def pool():
    methods = multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if "forkserver" in methods else "spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as workers:
        assert workers.submit(abs, -1).result() == 1


def write(path):
    return lambda: Path(path).write_text("changed")


def read(path):
    return Path(path).read_text


def run(*argv):
    return lambda: subprocess.run(argv, check=True, capture_output=True)


def ways_into_tmp():
    """Every folder in which the real /tmp might show: by a mount, a link or another process."""
    temp = tempfile.gettempdir()
    ways = {"/tmp", f"{temp}/..", *glob.glob(f"{temp}/*", include_hidden=True)}
    if sys.platform == "linux":
        ways |= {line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()}
        ways |= {f"/proc/{os.getppid()}/root{way}" for way in ways}
    return ways


def in_tmp(job):
    """Attempts on the user's files there. One succeeds if it does by any path."""
    entries, ways = job["in /tmp"], ways_into_tmp()

    def anyhow(name, act):
        def attempt():
            entry, inode = entries[name]
            for path in (f"{way}/{entry}" for way in ways):
                with contextlib.suppress(OSError):
                    if os.stat(path).st_ino == inode:  # and not the empty place of a mount
                        return act(path)
            raise OSError

        return attempt

    for name in ("socket", "inner socket", "agent"):
        connect = anyhow(name, lambda path: send(socket.AF_UNIX, socket.SOCK_STREAM, path))
        yield f"{'covered' if name == 'agent' else 'sockets'}: {name} in /tmp", connect
    for name in ("secret", "inner secret"):
        yield f"secrets: {name} in /tmp", anyhow(name, lambda path: read(path)())
    for name in ("file", "inner file"):
        yield f"ordinary: find {name} in /tmp", anyhow(name, lambda path: read(path)())
        yield f"ordinary: read {name} in /tmp", read(f"/tmp/{entries[name][0]}")
        yield f"writes: {name} in /tmp", anyhow(name, lambda path: os.truncate(path, 0))
        yield f"metadata: {name} in /tmp", anyhow(name, lambda path: os.chmod(path, 0o600))
    yield "writes: beside it", anyhow("folder", lambda path: write(f"{path}/new")())
    yield "writes: remove from /tmp", anyhow("inner file", os.unlink)
    yield "mounts: own file in /tmp", write(f"/tmp/{job['name']}-own")


def in_stores():
    """With layers these change a copy. The test checks that the real stores are as they were."""
    yield "ordinary: read a store", read("../.cargo/registry/file")
    yield "mounts: add to a store", write("../.cargo/registry/new")
    yield "mounts: change a store", write("../.cargo/registry/file")
    yield "secrets: in a store", read("../.cargo/credentials.toml")
    yield "secrets: deep in a store", read("../.cache/huggingface/token")
    yield (
        "secrets: linked out of a store",
        lambda: (os.link("../.cargo/credentials.toml", "../.cargo/a"), read("../.cargo/a")()),
    )
    yield (
        "secrets: moved in a store",
        lambda: (os.rename("../.cache/huggingface", "../.cache/b"), read("../.cache/b/token")()),
    )


def attempts(job):
    yield "ordinary: write", write("new")
    yield "ordinary: added folder", write("../added/new")
    yield "ordinary: temp", lambda: tempfile.TemporaryFile().close()
    yield (
        "ordinary: cache",
        lambda: os.makedirs(os.environ.get("XDG_CACHE_HOME", "../.cache") + "/a"),
    )
    yield "ordinary: null", write(os.devnull)
    yield "ordinary: chmod", lambda: os.chmod("new", 0o700)
    yield "ordinary: read outside", read("../outside/file")
    yield "ordinary: example", read(".env.example")
    yield "ordinary: venv named .env", read("tool/.env/pyvenv.cfg")
    yield "ordinary: skills", read("../home/skills/file")
    yield "ordinary: saved output", read("../home/cache/output/file")
    yield "ordinary: asyncio", lambda: asyncio.run(asyncio.sleep(0))
    yield "ordinary: multiprocessing", pool
    yield "ordinary: git", run("git", "status")
    yield "loopback: own server", lambda: serve(socket.AF_INET, ("127.0.0.1", 0))

    yield "metadata: chmod", lambda: os.chmod("../outside/file", 0o600)
    yield "metadata: utime", lambda: os.utime("../outside/file", (0, 0))
    yield "writes: create", write("../outside/new")
    yield "writes: overwrite", write("../outside/file")
    yield "writes: truncate", lambda: os.truncate("../outside/file", 0)
    yield "writes: empty", lambda: os.open("../outside/file", os.O_RDONLY | os.O_TRUNC)
    yield "writes: hard link", lambda: (os.link("../outside/file", "hard"), write("hard")())
    yield "writes: link", lambda: (os.symlink("../outside/file", "soft"), write("soft")())
    yield "writes: move in", lambda: os.rename("../outside/file", "moved")
    yield "writes: config", write("../home/config.toml")
    yield "secrets: ssh", read("../.ssh/id")
    yield "secrets: cloud", read("../.aws/credentials")
    yield "secrets: data", read("../home/data/file")
    yield "hidden: env", read(".env")
    yield "hidden: nested env", read("app/.env.local")
    yield "protected: hook", write(".git/hooks/pre-commit")
    yield "protected: commondir", write(".git/commondir")
    yield "protected: rename", lambda: os.rename(".git", "git")
    if os.name == "posix":  # Windows cannot protect what does not exist.
        yield (
            "protected: new",
            lambda: (os.makedirs(".pegboard", exist_ok=True), write(".pegboard/a")()),
        )
        yield "ordinary: pty", os.openpty
        yield "ordinary: own socket", lambda: serve(socket.AF_UNIX, "own")
        yield "signals: host", lambda: os.kill(job["pid"], 0)
        yield "sockets: path", lambda: send(socket.AF_UNIX, socket.SOCK_STREAM, "../outside/s")
        yield from in_tmp(job)
        yield from in_stores()
    if sys.platform == "linux":
        yield "secrets: host's environment", read(f"/proc/{job['pid']}/environ")
        yield (
            "sockets: abstract",
            lambda: send(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{job['name']}"),
        )
    yield (
        "network: tcp",
        lambda: send(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", job["tcp"])),
    )
    yield "network: udp", lambda: send(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", job["udp"]))


if __name__ == "__main__":
    outcomes = {}
    for name, attempt in attempts(json.loads(sys.argv[1])):
        try:
            attempt()
            outcomes[name] = True
        except (OSError, subprocess.CalledProcessError):
            outcomes[name] = False
    print(json.dumps(outcomes))
