#!/usr/bin/env python3
"""Give agents the same tasks and the same real model, and report what each passes."""

import argparse
import fnmatch
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agents import AGENTS, Setting
from gateway import Gateway
from task import TASKS, Task, load
from trial import PORT, clean_environment

# Runs in the jail, whose network has only loopback. It opens the model's port there, hands the
# socket out to the gateway, and becomes the agent.
HAND_OUT_PORT = f"""
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as channel:
    with socket.create_server(("127.0.0.1", {PORT})) as listener:
        socket.send_fds(channel, [b"."], [listener.fileno()])
os.execvp(sys.argv[2], sys.argv[2:])
"""


@dataclass(frozen=True)
class Attempt:
    passed: bool
    steps: int
    tokens_in: int
    tokens_out: int
    seconds: int


def jail(folder: Path, tasks: Path) -> list[str]:
    """No network, no writes outside the folder, and no sight of the checks."""
    mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", str(tasks)]
    apart = ["--unshare-net", "--unshare-pid", "--die-with-parent"]
    return ["bwrap", *mounts, "--bind", str(folder), str(folder), *apart]


def attempt(name: str, task: Task, args: argparse.Namespace) -> Attempt:
    # Every task runs at one path. A prompt that names it can then stay in the server's cache.
    folder, kept = args.out / "running", args.out / name / task.name
    for old in (folder, kept):
        shutil.rmtree(old, ignore_errors=True)
    kept.parent.mkdir(parents=True, exist_ok=True)
    workspace = folder / "project"
    task.create(workspace)
    agent = AGENTS[name](Setting(args.peers, f"http://127.0.0.1:{PORT}/v1", workspace))
    env, confined = clean_environment(agent, folder), jail(folder, args.tasks)
    ours, theirs = socket.socketpair()
    launcher = [sys.executable, "-c", HAND_OUT_PORT, str(theirs.fileno())]
    started = time.monotonic()
    with theirs, (folder / "answer").open("wb") as out, (folder / "stderr").open("wb") as err:
        process = subprocess.Popen(
            [*confined, *launcher, *agent.plain, task.prompt],
            cwd=workspace,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            pass_fds=[theirs.fileno()],
        )
    with ours:
        listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
    with Gateway(listener, args.url, {"model": args.model, **args.fields}, args.steps) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        with suppress(subprocess.TimeoutExpired):
            process.wait(args.timeout)
        process.kill()
        process.wait()
        seconds = round(time.monotonic() - started)
        gateway.shutdown()
    (folder / "requests.json").write_text(json.dumps(gateway.requests, indent=1))
    passed = task.passes(workspace, folder / "answer", env, confined)
    shutil.move(folder, kept)
    return Attempt(passed, len(gateway.requests), gateway.tokens_in, gateway.tokens_out, seconds)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+", choices=list(AGENTS))
    parser.add_argument("--url", required=True, help="the model's API. A key is $MODEL_API_KEY")
    parser.add_argument("--model", required=True)
    parser.add_argument("--fields", type=json.loads, default={}, help="JSON for every request")
    parser.add_argument("--out", type=Path, required=True, help="for repositories and transcripts")
    parser.add_argument("--peers", type=Path, default=Path(), help="folder of install_peers.sh")
    parser.add_argument("--tasks", type=Path, default=TASKS)
    parser.add_argument("--only", default="*", help="a glob of task names")
    parser.add_argument("--steps", type=int, default=15, help="requests for one task")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for one task")
    args = parser.parse_args()
    args.out, args.peers, args.tasks = (p.resolve() for p in (args.out, args.peers, args.tasks))

    row("agent", "task", "passed", "steps", "tokens in", "tokens out", "seconds")
    row(*["---"] * 7)
    tasks = [task for task in load(args.tasks) if fnmatch.fnmatch(task.name, args.only)]
    for name in args.agents:  # One agent at a time, so that the server keeps its prompt cached.
        results = []
        for task in tasks:
            results.append(list(vars(attempt(name, task, args)).values()))
            row(name, task.name, *results[-1])
        row(name, f"all {len(tasks)}", *map(sum, zip(*results, strict=True)))


if __name__ == "__main__":
    main()
