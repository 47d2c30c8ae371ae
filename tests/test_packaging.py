"""Installing as users do, into clean environments, and running outside the checkout."""

import json
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from pegboard.testing import call
from support import need

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
pytestmark = pytest.mark.timeout(480)


@pytest.fixture(autouse=True)
def _bytecode(monkeypatch):
    """Or pip and the build backend, which start over a hundred times, are compiled each time."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """A repository of the files as they are now, committed or not."""
    copy = tmp_path / "checkout"
    listed = run(need("git"), "ls-files", "-zco", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "All"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.fixture
def pip(tmp_path, cli):
    """pip in a new environment, whose `pegboard` the `cli` fixture then runs."""
    run(UV, "venv", "--quiet", "--seed", "--python", sys.executable, tmp_path / "env")
    cli.program = tmp_path / "env/bin/pegboard"
    return lambda *arguments: run(tmp_path / "env/bin/pip", "--quiet", *arguments, cwd=tmp_path)


def build_wheels(checkout, wheels):
    """In one build environment, as each package asks for the same. One each takes far longer."""
    for recipe in checkout.rglob("pyproject.toml"):
        assert tomllib.loads(recipe.read_text())["build-system"]["requires"] == ["hatchling"]
    builder = checkout.with_name("builder")
    run(UV, "venv", "--quiet", "--python", sys.executable, builder)
    run(UV, "pip", "install", "--quiet", "--python", builder, "hatchling", cwd=builder)
    options = ["--no-build-isolation", "--python", builder, "--out-dir", wheels]
    run(UV, "build", "--quiet", "--all-packages", "--wheel", *options, cwd=checkout)


def offered_tools(cli, server):
    server.script.append("ok")
    assert cli("exec", "go").stdout == "ok\n"
    return {tool["function"]["name"] for tool in server.requests[-1]["tools"]}


def assert_works(cli, server):
    server.script += [call("write", path="a", content="hi"), call("bash", command="cat a"), "ok"]
    done = cli("exec", "go")
    assert (done.returncode, server.results[-1]) == (0, "hi"), done.stderr
    assert [row for row in json.loads(cli("plugins", "--json").stdout) if row["error"]] == []


def assert_a_new_plugin_is_live_once_installed(cli, server):
    run(*shlex.split(cli("plugins", "new", "my-tools").stdout.splitlines()[-1]))
    cli.write("poem", "so much depends")
    server.script += [
        call("my_tools_count", path="poem"),
        call("write", path="a.frozen", content=""),
        "ok",
    ]
    assert cli("exec", "go").stdout == "ok\n"
    assert server.results[-2:] == ["3 words", "Refused: a.frozen is frozen"]
    assert "*.frozen" in cli(stdin="/my-tools\n").stdout
    assert list(cli.program.parents[1].glob("lib/*/site-packages/pegboard/py.typed"))


def test_from_wheels_the_core_starts_alone_and_each_plugin_stands_alone(
    checkout, pip, cli, server, wire_server
):
    wheels = checkout.with_name("wheels")
    build_wheels(checkout, wheels)
    shutil.rmtree(checkout)

    pip("install", "--no-compile", *wheels.glob("pegboard_core-*.whl"))
    alone = cli(stdin="/help\n")
    assert alone.returncode == 0
    assert "No model provider is installed" in alone.stdout
    assert "/exit" in alone.stdout

    advice = cli("plugins").stdout.partition("run: ")[2]
    run(*shlex.split(advice), "--no-compile")
    assert_works(cli, server)

    before = offered_tools(cli, server)
    pip("uninstall", "--yes", "pegboard-bash")
    assert offered_tools(cli, server) == before - {"bash", "job_input", "job_output", "job_stop"}
    assert "bash" in before

    assert_a_new_plugin_is_live_once_installed(cli, server)

    # The providers share a library, and do not need one another.
    pip("uninstall", "--yes", "pegboard-openai")
    cli.environ["ANTHROPIC_API_KEY"] = "key"
    wire_server.script.append("Hi.")
    done = cli("exec", "--model", "anthropic/model", "--base-url", wire_server.url, "go")
    assert done.stdout == "Hi.\n", done.stderr


def test_from_a_git_url_it_runs_and_names_the_command_for_an_extra(checkout, pip, cli, server):
    # One build environment for all of the packages, where pip would take minutes to make one each.
    pip("install", "--no-compile", "hatchling")
    pip("install", "--no-compile", "--no-build-isolation", f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    assert_works(cli, server)

    missing = cli("exec", "--model", "local/any", "go")
    assert missing.returncode == 2
    assert f"pip install 'pegboard[local] @ git+{checkout.as_uri()}@" in missing.stderr
