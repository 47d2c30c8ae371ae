"""Imports what every run of `pegboard` imports, and then forks one run for each request.

The first argument is the descriptor of a socket. A request on it is a line of JSON with the run's
three standard streams. The answer is the exit status.
"""

import gc
import json
import os
import runpy
import socket
import sys
from importlib import import_module
from importlib.metadata import entry_points

# Of our own code, only what start-up loads: what a run imports later, it must still find itself.
OURS = ["pegboard._cli.main", "pegboard_http"]
# None that takes its settings from the environment as it is imported, as huggingface_hub does.
LIBRARIES = ["anyio._backends._asyncio", "filelock", "httpcore", "mcp", "pydantic.dataclasses"]
LIBRARIES += ["prompt_toolkit", "pydantic.type_adapter", "rich.markdown", "yaml"]


def preload():
    gc.disable()
    for name in (*OURS, *(point.module for point in entry_points(group="pegboard")), *LIBRARIES):
        import_module(name)


def fork_for_each_request(control):
    """Returns only in a forked process, with its request and streams."""
    while True:
        start, streams, _, _ = socket.recv_fds(control, 1, 3)
        if not start:
            os._exit(0)
        with control.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if not (pid := os.fork()):
            return request, streams
        for descriptor in streams:
            os.close(descriptor)
        control.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def run(request, streams):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv = request["argv"]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    preload()
    with socket.socket(fileno=int(sys.argv[1])) as control:
        job = fork_for_each_request(control)
    run(*job)
