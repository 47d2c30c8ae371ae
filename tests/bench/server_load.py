"""Many sessions at once on one server: are all events delivered, and in how much memory?

Another process locks the database for a while, and a third asks for the server's health all along.
The longest wait for that is the server's longest stall.

.venv/bin/python tests/bench/server_load.py [--sessions 100] [--steps 20] [--think 2] [--lock 5]
"""

import argparse
import asyncio
import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import aclosing, closing, suppress
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pegboard.testing import call
from pegboard_server.client import Client
from support.chat_server import ChatServer
from support.command import Command
from support.served import Served


def pss_mib(pid):
    with suppress(OSError, IndexError):
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return int(rollup.partition("\nPss:")[2].split()[0]) / 1024
    return 0


def family(pid):
    yield pid
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                yield from family(child)


def time_health(link, ready, done, results):
    """A process of its own, so that the work of this one is not taken for the server's."""

    async def ask():
        waits = []
        async with Client(link) as client:
            await client.request("GET", "/global/health")
            ready.set()
            while not done.is_set():
                began = time.monotonic()
                await client.request("GET", "/global/health")
                waits.append((began, time.monotonic() - began))
                await asyncio.sleep(0.01)
        return waits

    results.put(asyncio.run(ask()))


def lock(database, after, seconds):
    """Returns when the lock was held."""
    time.sleep(after)
    with closing(sqlite3.connect(database, timeout=60)) as db:
        db.execute("BEGIN IMMEDIATE")
        began = time.monotonic()
        time.sleep(seconds)
    return began, time.monotonic()


def stalls(waits):
    ordered = sorted(seconds * 1000 for _, seconds in waits)
    return f"{ordered[-1]:.0f} ms (99 in 100 under {ordered[len(ordered) * 99 // 100]:.0f})"


async def drive(served, sessions, hold_lock):
    outputs, numbers, idle = defaultdict(list), [], 0
    async with Client(served.link) as client, aclosing(client.events()) as events:
        await anext(events)
        ids = [(await client.create_session())["id"] for _ in range(sessions)]
        sending = asyncio.gather(*(client.send(id, "go") for id in ids))
        locking = asyncio.create_task(asyncio.to_thread(hold_lock))
        async for event in events:
            numbers.append(int(event["id"][-12:], 16))
            state = event["properties"].get("part", {}).get("state", {})
            if state.get("status") == "completed":
                outputs[event["properties"]["sessionID"]].append(state["output"].strip())
            idle += event["type"] == "session.idle"
            if idle == sessions:
                break
        await sending
    return outputs, numbers, await locking


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--think", type=float, default=2, help="mean seconds that a reply takes")
    parser.add_argument("--lock", type=float, default=5, help="seconds")
    options = parser.parse_args()

    def step(request):
        time.sleep(options.think * random.uniform(0.5, 1.5))
        done = sum(message["role"] == "tool" for message in request["messages"])
        return "Done." if done == options.steps else call("bash", command=f"echo step-{done}")

    ChatServer.request_queue_size = 1024
    with tempfile.TemporaryDirectory() as folder, ChatServer() as model:
        model.script += [step] * options.sessions * (options.steps + 1)
        cli = Command(Path(folder))
        cli.use(model)
        served, started = Served(cli), time.monotonic()
        spawn = multiprocessing.get_context("spawn")
        ready, done, results = spawn.Event(), spawn.Event(), spawn.Queue()
        spawn.Process(target=time_health, args=(served.link, ready, done, results)).start()
        midway = options.think * options.steps / 2
        hold_lock = partial(lock, cli.home / "data/sessions.db", midway, options.lock)
        try:
            ready.wait()
            outputs, numbers, (locked, freed) = asyncio.run(
                drive(served, options.sessions, hold_lock)
            )
            done.set()
            waits = results.get()
            seconds, pid = time.monotonic() - started, served.process.pid
            peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            sandboxes = sum(map(pss_mib, list(family(pid))[1:]))
        finally:
            done.set()
            served.stop()

    expected = [f"step-{number}" for number in range(options.steps)]
    whole = sum(found == expected for found in outputs.values())
    missing = numbers[-1] - len(set(numbers))
    print(f"{whole} of {options.sessions} sessions gave every step, in {seconds:.0f} s")
    print(f"{len(numbers)} events received, {missing} missing")
    print(f"server, peak resident: {int(peak) / 1024:.0f} MiB; its sandboxes: {sandboxes:.0f} MiB")
    during = [each for each in waits if each[0] < freed and sum(each) > locked]
    print(f"longest stall while locked: {stalls(during)}; in the whole run: {stalls(waits)}")
    return int(whole < options.sessions or missing > 0)


if __name__ == "__main__":
    sys.exit(main())
