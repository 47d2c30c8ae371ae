"""Package managers, each with the user's own store and index, and a registry on loopback."""

import os
from pathlib import Path

import pytest

from support.registry import coordinates, pom

MAIN_PY = "import older, newer\nprint(older.NAME, 'and', newer.NAME)\n"
BOTH = "older and newer"


@pytest.fixture
def add_a_package(computer, registry):
    """The user has `older`. The job fetches `newer` too, and `again` needs no download."""

    def check(job, again, *built):
        assert registry.downloads() == {"older"}
        outside = computer.outside(job | again)
        assert registry.downloads() == {"newer"}
        computer.inside(job, outside)
        assert registry.downloads() == {"newer"}
        computer.remove(*built)
        computer.inside(again, outside)
        assert registry.downloads() == set()

    return check


def test_uv(computer, registry, add_a_package):
    computer.install("uv", "uvx")
    computer.environ["PATH"] += f":{computer.home}/.local/bin"
    index = f'[[index]]\nurl = "{registry.url}/simple"\ndefault = true\n'
    computer.write({"~/.config/uv/uv.toml": index, "example.py": MAIN_PY})
    computer.shell("uv init --bare && uv tool install older")
    job = {
        "uv add older newer": "+ newer==1.0",
        "uv run example.py": BOTH,
        "uvx newer": "I am newer",
        "uv tool install newer && older && newer": "I am older\nI am newer",
    }
    add_a_package(
        job, {"uv sync && .venv/bin/python example.py": BOTH, "newer": "I am newer"}, ".venv"
    )


def test_pip(computer, registry, add_a_package):
    # pip keeps what comes by plain HTTP only from a host that it is told to trust.
    config = f"[global]\nindex-url = {registry.url}/simple\ntrusted-host = localhost\n"
    computer.write({"~/.config/pip/pip.conf": config, "example.py": MAIN_PY})
    computer.write({"requirements.txt": "older\nnewer\n"})
    computer.shell("python3 -m venv .venv && .venv/bin/pip download older")
    job = {
        "source .venv/bin/activate && python -m pip install -r requirements.txt": "newer-1.0",
        ".venv/bin/python example.py": BOTH,
    }
    add_a_package(job, {".venv/bin/pip install --force-reinstall newer": "Using cached"})


def test_poetry(computer, registry, add_a_package):
    computer.install("poetry")
    project = f"""
[project]
name = "app"
requires-python = ">=3.9"
dependencies = ["older"]

[tool.poetry]
package-mode = false

[[tool.poetry.source]]
name = "own"
url = "{registry.url}/simple"
"""
    computer.write({"pyproject.toml": project, "example.py": MAIN_PY})
    computer.shell("poetry install")
    job = {
        "poetry add newer": "Package operations: 1 install"
    }  # so it found the user's environment
    add_a_package(job, {"poetry run python example.py": BOTH})


def test_npm(computer, registry, add_a_package):
    computer.install("node", "npm", "npx")
    computer.write(
        {
            "~/.npmrc": f"registry={registry.url}/npm/\n",
            "package.json": '{"scripts": {"test": "node example.js"}}',
            "example.js": "console.log(require('older'), 'and', require('newer'))",
        }
    )
    computer.shell("npm cache add older")
    job = {"npx --yes newer": "I am newer", "npm install older newer": "added 2 packages"}
    add_a_package(job, {"npm ci && npm test": BOTH}, "node_modules")


def test_cargo(computer, registry, add_a_package):
    computer.install("cargo", "rustc", "rustdoc")
    rustup = Path(os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"))
    computer.environ |= {"RUSTUP_HOME": str(rustup)} if rustup.exists() else {}
    mirror = f"""
[source.crates-io]
replace-with = "mirror"

[source.mirror]
registry = "sparse+{registry.url}/cargo/"
"""
    computer.write({"~/.cargo/config.toml": mirror})
    computer.shell("cargo init --name app && cargo add older@1 && cargo fetch")
    computer.write({"src/main.rs": 'fn main() { println!("{} and {}", older::NAME, newer::NAME) }'})
    job = {
        "cargo add newer@1": "Adding newer",
        "cargo fetch": "Downloaded newer",
        "cargo run": BOTH,
    }
    add_a_package(job, {"cargo test": "test result: ok"}, "target")


def test_go(computer, registry, add_a_package):
    computer.install("go")
    source = """package main

import (
\t"example.com/newer"
\t"example.com/older"
)

func main() { println(older.Name, "and", newer.Name) }
"""
    computer.shell(f"go env -w GOPROXY={registry.url}/go GOSUMDB=off")
    computer.shell("go mod init example.com/app && go get example.com/older")
    computer.write({"main.go": source})
    job = {
        "go get example.com/newer": "added example.com/newer",
        "go mod tidy": "",
        "go run .": BOTH,
    }
    add_a_package(job, {"go build && ./app": BOTH})


def test_maven(computer, registry, add_a_package):
    """A parent and an imported POM are fetched as any artifact is, and need no plugin."""
    computer.install("java", "mvn")
    # Java takes the home folder from the system's list of users, and not from HOME.
    computer.environ["MAVEN_OPTS"] = f"-Duser.home={computer.home} -XX:TieredStopAtLevel=1"
    mirror = f"<mirror><id>own</id><mirrorOf>*</mirrorOf><url>{registry.url}/maven</url></mirror>"
    parent = f"<parent>{coordinates('older')}<relativePath/></parent>"
    computer.write({"~/.m2/settings.xml": f"<settings><mirrors>{mirror}</mirrors></settings>"})
    computer.write({"pom.xml": pom("app", parent)})
    computer.shell("mvn validate")
    newer = f"<dependency>{coordinates('newer')}<type>pom</type><scope>import</scope></dependency>"
    imports = f"<dependencyManagement><dependencies>{newer}</dependencies></dependencyManagement>"
    computer.write({"pom.xml": pom("app", parent + imports)})
    job = {"mvn validate": "BUILD SUCCESS"}
    add_a_package(job, job)


def test_without_a_rule_an_install_takes_one_question(computer, registry):
    computer.install("uv")
    computer.environ["UV_DEFAULT_INDEX"] = f"{registry.url}/simple"
    (computer.home / ".config/pegboard/config.toml").unlink()
    job = {"uv venv": "", "uv pip install older": "+ older", "uv pip install newer": "+ newer"}
    question = computer.attended(job, computer.outside(job))
    assert f"localhost:{registry.server_port}" in question
