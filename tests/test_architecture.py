"""The shape of the project, kept by tests."""

import ast
import graphlib
import importlib
import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import pegboard
from pegboard._plugins.loading import HOOKS
from pegboard.testing import call
from support import eventually
from support.terminal import Terminal

ROOT = Path(__file__).parent.parent
PACKAGES = sorted(
    found.parent
    for kind in ("plugins", "providers", "sandbox")
    for found in ROOT.glob(f"{kind}/*/pyproject.toml")
)
LIBRARIES = sorted(found.parent for found in ROOT.glob("libraries/*/pyproject.toml"))
LIGHT = {"pegboard", "pluggy", "platformdirs"}


def nodes(package):
    for path in (package / "src").rglob("*.py"):
        yield from ((path.name, node) for node in ast.walk(ast.parse(path.read_bytes())))


def project(package):
    return tomllib.loads((package / "pyproject.toml").read_text())["project"]


def test_loading_every_plugin_imports_no_heavy_library(cli):
    script = """
import json, sys
before = set(sys.modules)
import pegboard
board = pegboard.Board()
print(json.dumps([board.warnings, [name.split(".")[0] for name in sys.modules.keys() - before]]))
"""
    options = {"env": {"PEGBOARD_HOME": str(cli.home)}, "cwd": cli.workspace}
    warnings, modules = json.loads(
        subprocess.check_output([sys.executable, "-c", script], **options)
    )
    ours = {f"pegboard_{package.name}" for package in PACKAGES}
    assert warnings == []
    assert ours <= set(modules)
    ours |= {f"pegboard_{library.name}" for library in LIBRARIES}
    others = set(modules) - sys.stdlib_module_names - LIGHT - ours
    assert {name for name in others if not name.startswith("_sysconfigdata")} == set()


@pytest.mark.parametrize("package", [*PACKAGES, *LIBRARIES], ids=lambda package: package.name)
def test_a_plugin_uses_only_the_public_api(package):
    """That of the core, and of the libraries that it depends on."""
    public = {"pegboard": pegboard.__all__}
    for library in LIBRARIES:
        if "{name}=={version}".format_map(project(library)) in project(package)["dependencies"]:
            module = importlib.import_module(f"pegboard_{library.name}")
            public[module.__name__] = module.__all__
    for file, node in nodes(package):
        if isinstance(node, ast.ImportFrom) and node.module in public:
            assert {alias.name for alias in node.names} <= set(public[node.module]), file
        elif isinstance(node, ast.ImportFrom | ast.Import):
            for name in [node.module] if hasattr(node, "module") else [a.name for a in node.names]:
                if name.startswith("pegboard") and name != "pegboard":
                    assert name.split(".")[0] == f"pegboard_{package.name}", file
        elif isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[1] != "_":
            if node.attr in ("_replace", "_asdict"):  # public, on a named tuple
                continue
            assert ast.unparse(node.value) in ("self", "cls", "os"), f"{file}: {ast.unparse(node)}"


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_a_plugin_offers_no_names_of_its_own(package):
    module = importlib.import_module(f"pegboard_{package.name}")
    assert module.__all__ == []
    public = {path.stem for path in Path(module.__file__).parent.glob("[!_]*.py")}
    assert public == ({"client", "types"} if package.name == "server" else set())


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda library: library.name)
def test_a_library_offers_only_what_it_lists_and_is_no_plugin(library):
    module = importlib.import_module(f"pegboard_{library.name}")
    folder = Path(module.__file__).parent
    assert module.__all__
    assert list(folder.glob("[!_]*.py")) == []
    assert (folder / "py.typed").exists()
    assert "entry-points" not in project(library)


def test_the_core_imports_no_plugin():
    for file, node in nodes(ROOT / "core"):
        if isinstance(node, ast.ImportFrom | ast.Import):
            assert not ast.unparse(node).split()[1].startswith("pegboard_"), file


def imports(path):
    """Those for types alone count too. Only signatures may name `api.Session` and the like."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.asname != "api")


@pytest.mark.parametrize("package", [ROOT / "core", *PACKAGES, *LIBRARIES], ids=lambda p: p.name)
def test_no_modules_import_each_other_in_a_circle(package):
    source = package / "src"
    modules = {
        ".".join(path.relative_to(source).with_suffix("").parts): path
        for path in source.rglob("*.py")
        if path.stem != "__init__"
    }
    graph = {name: modules.keys() & set(imports(path)) for name, path in modules.items()}
    graphlib.TopologicalSorter(graph).prepare()  # It names the circle, if there is one.


@pytest.mark.parametrize("room", ["_agent", "_cli", "_plugins", "_repl", "_types"])
def test_a_private_member_is_used_only_in_the_file_that_defines_it(room):
    for path in (ROOT / "core/src/pegboard" / room).glob("*.py"):
        found = list(ast.walk(ast.parse(path.read_bytes())))
        used = [each for each in found if isinstance(each, ast.Attribute)]
        own = {
            each.name for each in found if isinstance(each, ast.AsyncFunctionDef | ast.FunctionDef)
        }
        own |= {each.attr for each in used if ast.unparse(each.value) == "self"}
        foreign = {each.attr for each in used if re.match("_[a-z]", each.attr)} - own
        assert foreign <= {"_fields"}, path.name  # public, on a named tuple


def test_only_the_small_plugin_and_providers_ask_whether_a_model_is_small():
    for package in (ROOT / "core", *PACKAGES):
        if package.name != "small" and package.parent.name != "providers":
            asking = [file for file, node in nodes(package) if getattr(node, "attr", "") == "small"]
            assert asking == [], package.name


def test_every_package_is_a_default_or_an_extra():
    root = tomllib.loads((ROOT / "pyproject.toml").read_text())
    listed = root["tool"]["hatch"]["metadata"]["hooks"]["custom"]
    folders = [ROOT / folder for folder in listed["default"] + listed["extras"]]
    assert sorted(folders) == sorted([ROOT / "core", *LIBRARIES, *PACKAGES])


def test_the_api_snapshot_and_the_references_are_as_the_code_is(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/_reference.py", tmp_path], check=True)
    for page in tmp_path.iterdir():
        assert page.read_text() == (ROOT / "docs" / page.name).read_text(), "run scripts/reference"
    documented = (ROOT / "docs/hooks.md").read_text()
    assert all(f"\n## {hook}\n" in documented for hook in HOOKS)
    assert "\nNone\n" not in documented


SPY = """
import inspect, os, pegboard
from dataclasses import dataclass
from pegboard._plugins import hookspecs

@dataclass
class Settings:
    watching: bool = False

def fired(name):
    with open(os.environ["SPY_LOG"], "a") as log:
        print(name, file=log)

for name, spec in vars(hookspecs).copy().items():
    if name.startswith("pegboard_"):
        exec(f"def {name}({', '.join(inspect.signature(spec).parameters)}): fired({name!r})")

def pegboard_settings():
    fired("pegboard_settings")
    return Settings

def pegboard_commands(session):
    fired("pegboard_commands")
    async def squeeze(argument):
        await session.compact()
        return "Squeezed."
    return [pegboard.Command("squeeze", "", squeeze)]
"""


def test_every_hook_fires_in_the_real_program(cli, server, tmp_path):
    (tmp_path / "spy.py").write_text(SPY)
    (tmp_path / "spy-1.dist-info").mkdir()
    (tmp_path / "spy-1.dist-info/METADATA").write_text("Name: spy\nVersion: 1\n")
    (tmp_path / "spy-1.dist-info/entry_points.txt").write_text("[pegboard]\nspy = spy\n")
    cli.environ |= {"PYTHONPATH": str(tmp_path), "SPY_LOG": str(tmp_path / "fired")}
    server.script += [call("bash", command="touch a"), "Touched."]
    settings = [
        "--config",
        "plugins.spy.watching=true",
        "--config",
        "roles.task=openai-compatible/a",
    ]

    with Terminal(cli, *settings, "go") as terminal:
        terminal.wait_for("Touched.")
        terminal.enter("/squeeze")
        terminal.wait_for("Squeezed.")
        with Terminal(cli, "--continue") as second:
            second.wait_for("Another window has this session.")
            eventually(lambda: "pegboard_remote_repl" in (tmp_path / "fired").read_text())
    cli("doctor")
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    cli("exec", "with no model")

    assert set((tmp_path / "fired").read_text().split()) == set(HOOKS)


def test_a_plain_run_imports_neither_pydantic_nor_the_terminal(cli, server):
    cli.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    (cli.home / "config.toml").write_text(
        '[plugins]\nbash.timeout = 60\npermissions.deny.execute = ["rm"]\n'
    )
    cli.write(".git/HEAD", "")  # so that every tool is offered
    server.script += [call("bash", command="true"), "ok"]
    done = cli("exec", "--approval", "never", "go")
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "httpcore" in imported
    assert not imported & {"pydantic", "rich", "prompt_toolkit"}
