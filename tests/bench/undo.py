"""What undo costs: each figure is a ratio of medians from interleaved runs.

.venv/bin/python tests/bench/undo.py [--scale 0.01] [--runs 5] [--only tar npm size]

`npm` first fetches its packages from your registry into a cache, and is then timed offline.
"""

import argparse
import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pegboard.testing import call
from support.chat_server import ChatServer
from support.command import Command

PACKAGES = {
    "lodash": "4.17.21",
    "date-fns": "3.6.0",
    "rxjs": "7.8.1",
    "core-js": "3.38.1",
    "typescript": "5.5.4",
    "eslint": "8.57.0",
    "webpack": "5.94.0",
}
WITHOUT_UNDO = ("--no-plugin", "undo")


def turn(cli, server, command, *options):
    """Seconds for the command's step, from request to request, and for the whole `exec`."""
    arrivals = []

    def reply(step, _):
        arrivals.append(time.perf_counter())
        return step

    step = call("bash", command=f"{command} && echo Succeeded", timeout=1800)
    server.script += [partial(reply, step), partial(reply, "Done.")]
    # Each run starts with an empty store, and with no writes of the last one pending.
    shutil.rmtree(cli.home / "data", ignore_errors=True)
    os.sync()
    start = time.perf_counter()
    ran = cli("exec", *options, "Go.")
    whole = time.perf_counter() - start
    assert ran.returncode == 0, ran.stderr
    assert "Succeeded" in server.results[-1], server.results[-1]
    return arrivals[1] - arrivals[0], whole


def compare(label, runs, base, loaded):
    """The first pair is a warm-up. The two take turns at going first."""
    times = {base: [], loaded: []}
    for run in range(runs + 1):
        for each in (base, loaded) if run % 2 else (loaded, base):
            times[each].append(each())
    print(label)
    for column, name in enumerate(("the command's step", "the whole exec")):
        first, second = ([row[column] for row in times[each][1:]] for each in (base, loaded))
        pairs = [after / before for before, after in zip(first, second, strict=True)]
        before, after = statistics.median(first), statistics.median(second)
        spread = f"single pairs {min(pairs):.2f} to {max(pairs):.2f}"
        print(f"  {name}: {after / before:.2f} x ({after:.3f} s against {before:.3f} s; {spread})")


def command_in(folder, server):
    folder.mkdir(exist_ok=True)
    cli = Command(folder)
    cli.use(server)
    return cli


def with_and_without(label, cli, server, runs, command, made):
    """`made` is the folder that the command fills."""
    # ext4 is slow to reuse inodes that it has just freed, so nothing is deleted between runs.
    used = cli.workspace.with_name("used")
    used.mkdir()

    def run(*options):
        times = turn(cli, server, command, *options)
        (cli.workspace / made).rename(used / str(len(os.listdir(used))))
        return times

    compare(f"{label}, with undo against without", runs, partial(run, *WITHOUT_UNDO), run)
    print(f"  files written by each run: {sum(len(names) for *_, names in os.walk(used / '0')):,}")


def unpacking(folder, server, runs, scale):
    cli = command_in(folder, server)
    with tarfile.open(cli.workspace / "source.tar", "w") as archive:
        for number in range(int(20_000 * scale)):
            content = f"# {number}\n".encode() * 300
            member = tarfile.TarInfo(f"source/{number // 20}/{number}.py")
            member.size, member.uid, member.gid = len(content), os.getuid(), os.getgid()
            archive.addfile(member, io.BytesIO(content))
    with_and_without("tar", cli, server, runs, "tar -xf source.tar", "source")


def installing(folder, server, runs, scale):
    cli = command_in(folder, server)
    packages = dict(list(PACKAGES.items())[: max(1, round(len(PACKAGES) * scale))])
    cli.write("package.json", json.dumps({"private": True, "dependencies": packages}))
    cli.write(".gitignore", "node_modules\n")
    cache = folder / "npm-cache"
    install = f"npm install --cache {cache} --no-audit --no-fund --ignore-scripts"
    # With every address in the lock file, an install needs nothing but the cached archives.
    fetch = f"{install} --loglevel=error --omit-lockfile-registry-resolved=false"
    subprocess.run(fetch.split(), cwd=cli.workspace, check=True)
    (cli.workspace / "node_modules").rename(folder / "fetched")
    offline = f"{install} --offline --no-update-notifier --logs-max=0"
    with_and_without("npm install", cli, server, runs, offline, "node_modules")


def first_turn(folder, server, runs, scale):
    sizes, commands = (int(2_000 * scale), int(200_000 * scale)), []
    for files in sizes:
        commands.append(cli := command_in(folder / str(files), server))
        for number in range(files):
            cli.write(f"src/{number // 1000}/{number // 20}/{number}.py", f"# {number}\n" * 50)
    # The second figure shows how much of the first is not undo's doing.
    for name, options in (("with undo", ()), ("without undo", WITHOUT_UNDO)):
        edit = "echo '# more' >> src/0/0/0.py"
        small, large = (partial(turn, cli, server, edit, *options) for cli in commands)
        label = f"A first turn among {sizes[1]:,} files against one among {sizes[0]:,}, {name}"
        compare(label, runs, small, large)


def main():
    measures = {"tar": unpacking, "npm": installing, "size": first_turn}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder, ChatServer() as server:
            measures[name](Path(folder), server, options.runs, options.scale)
            server.shutdown()


if __name__ == "__main__":
    main()
