"""The child process. Jobs come in and reports go out, each a line of JSON with the job's id."""

import json
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from pegboard_local._engine import Engine
from pegboard_local._hub import download, find


def main() -> None:
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The engine logs to standard output.
    handlers: dict[str, Callable[..., Iterator[dict[str, Any]]]]
    handlers = {"find": find, "download": download, "chat": Engine().chat}
    jobs: queue.Queue[dict[str, Any]] = queue.Queue()
    cancelled: set[int] = set()

    def listen() -> None:
        for job in map(json.loads, sys.stdin):
            if job["job"] == "cancel":
                cancelled.add(job["id"])
            else:
                jobs.put(job)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while job := jobs.get():
        ending: dict[str, Any] = {"end": True}
        try:
            for report in handlers[job["job"]](**job["arguments"]):
                if job["id"] in cancelled:
                    break
                print(json.dumps({"id": job["id"], **report}), file=reports, flush=True)
        except Exception as error:
            ending["error"] = " ".join(str(error).split())[:500]
        print(json.dumps({"id": job["id"], **ending}), file=reports, flush=True)


if __name__ == "__main__":
    main()
