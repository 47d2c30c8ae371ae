"""Test runners, a dev server seen from both sides, and Java's temporary files."""

import json
import subprocess

import pytest

from pegboard.testing import call
from support import eventually
from support.computer import node_modules

PAGE = '<h1>Hello from Vite</h1><script type="module" src="/main.js"></script>'
VITE_PROJECT = {
    "package.json": json.dumps(
        {"type": "module", "scripts": {"dev": "vite", "build": "vite build", "test": "vitest run"}}
    ),
    "vite.config.js": "import { defineConfig } from 'vite'\nexport default defineConfig({})",
    "index.html": PAGE,
    "main.js": "export const sum = (a, b) => a + b",
    "main.test.js": "import { expect, test } from 'vitest'\nimport { sum } from './main.js'\n"
    "test('adds', () => expect(sum(1, 2)).toBe(3))",
}
TEMP_JAVA = """
import java.io.File;
import java.nio.file.Files;

class Temp {
    public static void main(String[] arguments) throws Exception {
        File file = File.createTempFile("example", ".txt");
        file.deleteOnExit();
        System.out.println(Files.readString(Files.writeString(file.toPath(), "from java")));
    }
}
"""


@pytest.fixture
def vite(computer):
    computer.install("node", "npm", "npx", "curl")
    computer.write(VITE_PROJECT | {"~/.npmrc": "update-notifier=false\n"})
    subprocess.run(["cp", "-a", node_modules(), computer.project], check=True)


@pytest.mark.usefixtures("vite")
def test_vite_builds_and_vitest_runs(computer):
    computer.both({"npm run build": "dist/index.html", "npx vitest run": "1 passed"})


@pytest.mark.usefixtures("vite")
def test_the_agents_that_only_read_can_run_tests(computer):
    computer.install("pytest")
    computer.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # This pytest has slow plugins.
    computer.write({"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n"})
    job = {"pytest": "1 passed", "npm test": "1 passed"}
    outside, before = computer.outside(job), sorted(computer.project.iterdir())
    for agent in ("plan", "review"):
        computer.inside(job, outside, "--agent", agent)
    assert sorted(computer.project.iterdir()) == before


@pytest.mark.usefixtures("vite")
def test_a_dev_server_is_seen_from_both_sides_while_it_runs(computer):
    fetch = "curl -fsS --retry 30 --retry-all-errors --retry-delay 1 http://localhost:5173/"

    def listeners():
        return computer.shell("ss -Hltn sport = :5173")

    assert "Hello from Vite" in computer.shell(f"set -m; npm run dev & {fetch}; kill %1; wait")
    eventually(lambda: not listeners())

    seen = []
    computer.model.script += [
        call("bash", command="npm run dev", background=True),
        call("bash", command=fetch),
        lambda request: seen.append(computer.shell(fetch)) or "Done.",
    ]
    done = computer.cli("exec", "Go.")
    assert done.returncode == 0, done.stderr
    assert "Hello from Vite" in computer.model.results[1]
    assert "Hello from Vite" in seen[0]
    assert "localhost:5173 is open to the user" in json.dumps(computer.model.requests[-1])
    assert "open at localhost:5173" in done.stderr
    assert not listeners()


def test_java_makes_a_temporary_file(computer):
    computer.install("java", "javac")
    computer.write({"Temp.java": TEMP_JAVA})
    computer.shell("javac Temp.java")
    computer.both({"java Temp": "from java"})
