"""Installing as users do, into clean environments, and running outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import uuid
import zipfile
from pathlib import Path

import pytest
from filelock import FileLock

from pegboard.testing import call
from support import need
from support.repositories import git

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
PIPX = UV.with_name("pipx")
pytestmark = pytest.mark.timeout(480)


@pytest.fixture(autouse=True)
def _bytecode(monkeypatch):
    """Or pip and the build backend, which start over a hundred times, are compiled each time."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_checkout(copy):
    """A repository of the files as they are now, committed or not."""
    listed = run(need("git"), "ls-files", "-zco", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return commit(copy)


def commit(folder):
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        git(folder, *command)
    return folder


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """Built once for all workers, from a checkout that is gone by the time they are used."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with FileLock(shared / "wheels.lock"):
        if not any(shared.glob("wheels-*")):
            build_wheels(checkout := copy_checkout(own / "checkout"), own / "built")
            shutil.rmtree(checkout)
            # A new name, as uv would take a wheel of the same path and version from its cache.
            (own / "built").rename(shared / f"wheels-{uuid.uuid4().hex}")
    return next(shared.glob("wheels-*"))


@pytest.fixture
def cli(cli):
    """`plugins add` runs installers, which need this computer's index, certificates and caches."""
    wanted = r"(PIP|UV|SSL)_.*|.*_(CA_BUNDLE|PROXY|proxy)"
    cli.environ |= {name: value for name, value in os.environ.items() if re.fullmatch(wanted, name)}
    cli.environ["UV_CACHE_DIR"] = run(UV, "cache", "dir").strip()
    for name in (".config/uv", ".config/pip", ".cache/pip"):
        if (Path.home() / name).exists():
            (cli.home.parent / name).parent.mkdir(exist_ok=True)
            (cli.home.parent / name).symlink_to(Path.home() / name)
    return cli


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


def plugins(cli, *arguments):
    done = cli("plugins", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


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
    _, _, *advice = shlex.split(plugins(cli, "new", "my-tools").splitlines()[-1])
    assert "It is not pinned" in plugins(cli, *advice, "--yes")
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
    wheels, pip, cli, server, wire_server
):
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
    upgraded = [*wheels.glob("pegboard-*.whl"), *wheels.glob("pegboard_core-*.whl")]
    pip("install", "--no-compile", "--upgrade", "--force-reinstall", "--no-deps", *upgraded)
    assert "my_tools_count" in offered_tools(cli, server)

    # The providers share a library, and do not need one another.
    pip("uninstall", "--yes", "pegboard-openai")
    cli.environ["ANTHROPIC_API_KEY"] = "key"
    wire_server.script.append("Hi.")
    done = cli("exec", "--model", "anthropic/model", "--base-url", wire_server.url, "go")
    assert done.stdout == "Hi.\n", done.stderr


def test_from_a_git_url_it_runs_and_names_the_command_for_an_extra(tmp_path, pip, cli, server):
    checkout = copy_checkout(tmp_path / "checkout")
    # One build environment for all of the packages, where pip would take minutes to make one each.
    pip("install", "--no-compile", "hatchling")
    pip("install", "--no-compile", "--no-build-isolation", f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    assert_works(cli, server)

    missing = cli("exec", "--model", "local/any", "go")
    assert missing.returncode == 2
    assert missing.stderr.endswith("Run: pegboard plugins add pegboard-local\n")
    # The repository is gone, so this shows that it is asked for the extra, and no index is.
    failed = cli("plugins", "add", "--yes", "pegboard-local")
    assert (failed.returncode, f"{checkout.as_uri()} " in failed.stderr) == (1, True), failed.stderr


GUARD = """
from pegboard import Policy, Verdict

def pegboard_policies():
    return [Policy("wall", lambda action: Verdict("deny", "wall {version}"))]
"""


def guard_wheel(folder, version, name="wall"):
    """A guard that lacks the keyword for one."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": GUARD.format(version=version),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[pegboard]\n{name} = {name}\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in (*files, f"{info}/RECORD"))
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)
    return path


def publish(index, version):
    """uv looks no further than the first index that has a name, so no stranger's is fetched."""
    wheel = guard_wheel(index / "wall", version)
    with open(index / "wall/index.html", "a") as page:
        page.write(f'<a href="{wheel.name}">{wheel.name}</a>')


def result_of_writing(cli, server, name, *options):
    server.script += [call("write", path=name, content=""), "ok"]
    done = cli("exec", *options, "go")
    assert done.returncode == 0, done.stderr
    return server.results[-1]


def upgrade(cli, environment, *command, **options):
    """Shows that this very upgrade loses what is installed behind the installer's back."""
    stray = guard_wheel(environment.parents[1] / "strays", 1, "stray")
    run(UV, "pip", "install", "--python", environment, stray)
    run(*command, **options)
    assert not list(environment.glob("lib/*/site-packages/stray.py"))
    return {row["name"] for row in json.loads(plugins(cli, "--json"))}


def test_under_uv_tool_a_pinned_guard_and_an_extra_outlast_an_upgrade(
    wheels, tmp_path, cli, server
):
    environ = cli.environ | {
        "UV_TOOL_DIR": f"{tmp_path}/tools",
        "UV_TOOL_BIN_DIR": f"{tmp_path}/bin",
    }
    environment, cli.program = tmp_path / "tools/pegboard", tmp_path / "bin/pegboard"
    name, index = "wall", tmp_path / "index"
    publish(index, 1)
    options = ["--python", sys.executable, "--find-links", wheels, "--index", index.as_uri()]
    own = ["--with", guard_wheel(tmp_path / "own", 1, "own")]
    run(UV, "tool", "install", *options, *own, *wheels.glob("pegboard-*.whl"), env=environ)
    (cli.home / "config.toml").write_text("plugins.own.enabled = false")

    assert "All of it runs as you" in plugins(cli, "add", "--yes", name)
    plugins(cli, "add", "--yes", "pegboard-memory")
    publish(index, 2)
    kept = upgrade(cli, environment, UV, "tool", "upgrade", "pegboard", env=environ)
    assert kept >= {name, "memory", "own"}
    assert result_of_writing(cli, server, "a") == "Refused: wall 1"

    assert '| +    return [Policy("wall"' in plugins(cli, "update", "--yes", name)
    assert result_of_writing(cli, server, "a") == "Refused: wall 2"

    run(UV, "pip", "uninstall", "--python", environment, name)
    stopped = cli("exec", "go")
    assert (stopped.returncode, "guard what the agent does, has gone" in stopped.stderr) == (
        2,
        True,
    )
    assert "Refused" not in result_of_writing(cli, server, "a", "--no-plugin", name)
    plugins(cli, "remove", name)
    assert "wall" not in (environment / "uv-receipt.toml").read_text()
    assert "Refused" not in result_of_writing(cli, server, "a")


def test_under_pipx_a_guard_from_git_for_one_project_outlasts_a_reinstall(
    wheels, tmp_path, cli, server
):
    # When another test links the same cached file, pipx takes its new ctime for a replacement.
    cli.environ |= {"PIPX_BIN_DIR": f"{tmp_path}/bin", "UV_LINK_MODE": "copy"}
    environ = cli.environ | {"PIPX_HOME": f"{tmp_path}/pipx"}
    environment = tmp_path / "pipx/venvs/pegboard"
    source = commit(Path(shutil.copytree(ROOT / "plugin-template", tmp_path / "example")))
    options = [f"--pip-args=--find-links={wheels}", *wheels.glob("pegboard-*.whl")]
    run(PIPX, "install", *options, env=environ)
    cli.program = tmp_path / "bin/pegboard"

    assert "installed with pipx" in plugins(cli, "add", "--yes", "--project", source.as_uri())
    assert "up to date" in plugins(cli, "add", "--project", source.as_uri())
    shutil.rmtree(source)
    assert "example" in upgrade(cli, environment, PIPX, "reinstall", "pegboard", env=environ)
    assert result_of_writing(cli, server, "a.frozen") == "Refused: a.frozen is frozen"
    (other := tmp_path / "other").mkdir()
    assert "Refused" not in result_of_writing(cli, server, "a.frozen", "--cd", other)

    config = cli.workspace / ".pegboard/config.toml"
    config.write_text(f"# This ends the trust that it needs.\n{config.read_text()}")
    stopped = cli("exec", "go")
    assert (stopped.returncode, "guard what the agent does, is off" in stopped.stderr) == (2, True)
    plugins(cli, "remove", "example")
    for file in (cli.home / "config.toml", config):
        assert "example" not in file.read_text()
    assert json.loads((environment / "pipx_metadata.json").read_text())["injected_packages"] == {}
