"""Many sessions at once on one server: are all events delivered, and in how much memory?

.venv/bin/python tests/bench/server_load.py [--sessions 100] [--steps 20]
"""

import argparse
import asyncio
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import aclosing, suppress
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


async def drive(served, sessions):
    outputs, numbers, idle = defaultdict(list), [], 0
    async with Client(served.link) as client, aclosing(client.events()) as events:
        await anext(events)
        ids = [(await client.create_session())["id"] for _ in range(sessions)]
        sending = asyncio.gather(*(client.send(id, "go") for id in ids))
        async for event in events:
            numbers.append(int(event["id"][-12:], 16))
            state = event["properties"].get("part", {}).get("state", {})
            if state.get("status") == "completed":
                outputs[event["properties"]["sessionID"]].append(state["output"].strip())
            idle += event["type"] == "session.idle"
            if idle == sessions:
                break
        await sending
    return outputs, numbers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()

    def step(request):
        done = sum(message["role"] == "tool" for message in request["messages"])
        return "Done." if done == options.steps else call("bash", command=f"echo step-{done}")

    ChatServer.request_queue_size = 1024
    with tempfile.TemporaryDirectory() as folder, ChatServer() as model:
        model.script += [step] * options.sessions * (options.steps + 1)
        cli = Command(Path(folder))
        cli.use(model)
        served, started = Served(cli), time.monotonic()
        try:
            outputs, numbers = asyncio.run(drive(served, options.sessions))
            seconds, pid = time.monotonic() - started, served.process.pid
            peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            sandboxes = sum(map(pss_mib, list(family(pid))[1:]))
        finally:
            served.stop()

    expected = [f"step-{number}" for number in range(options.steps)]
    whole = sum(found == expected for found in outputs.values())
    missing = numbers[-1] - len(set(numbers))
    print(f"{whole} of {options.sessions} sessions gave every step, in {seconds:.0f} s")
    print(f"{len(numbers)} events received, {missing} missing")
    print(f"server, peak resident: {int(peak) / 1024:.0f} MiB; its sandboxes: {sandboxes:.0f} MiB")
    return int(whole < options.sessions or missing > 0)


if __name__ == "__main__":
    sys.exit(main())
