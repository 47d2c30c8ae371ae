"""The grep and glob tools in the sandbox, against ripgrep alone, over many files.

ripgrep gets the same job: hidden files but not `.git`, and line numbers.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from pegboard.testing import Rig

SEARCHES = [
    ("grep", {"pattern": "needle"}, ["needle"]),
    ("grep", {"pattern": "needle", "glob": "*.py"}, ["needle", "--glob", "*.py"]),
    ("glob", {"pattern": "**/*.rare"}, ["--files", "--glob", "**/*.rare"]),
    ("glob", {"pattern": "*.{rare,odd}"}, ["--files", "--glob", "*.{rare,odd}"]),
    ("glob", {"pattern": "src/**/77/*.py"}, ["--files", "--glob", "src/**/77/*.py"]),
]


def fill(workspace, files):
    for number in range(files):
        folder = workspace / f"src/{number // 1000}/{number // 20}"
        if number % 20 == 0:
            folder.mkdir(parents=True)
        suffix, rare = (".py", "") if number % 5000 else (".rare", "needle")
        (folder / f"{number}{suffix}").write_text(f"value = {number}\n" * 60 + rare)
    (workspace / "src/0/0/found.py").write_text("needle")
    subprocess.run(["git", "init", "--quiet"], cwd=workspace, check=True)


def timed(work, *arguments, **keywords):
    started = time.perf_counter()
    return work(*arguments, **keywords), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        fill(rig.workspace, options.files)
        rig.start("search", "permissions", "landlock", "bubblewrap")
        for tool, arguments, words in SEARCHES:
            alone, ours = [], []
            for _ in range(options.runs):
                argv = ["rg", "--hidden", "--glob=!.git", "--line-number", *words, "."]
                lines, seconds = timed(subprocess.check_output, argv, cwd=rig.workspace)
                alone.append(seconds)
                result, seconds = timed(rig.call, tool, **arguments)
                ours.append(seconds)
                assert len(result.text.splitlines()) == len(lines.splitlines()), result.text
            base, took = statistics.median(alone), statistics.median(ours)
            print(f"{tool} {arguments}: {took * 1000:.0f} ms, {took / base:.2f} x ripgrep")


if __name__ == "__main__":
    main()
