"""Renames, and changes that break other files, with the real servers."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from pegboard.testing import call
from support import lacking
from support.packs import pack_plugin

pytestmark = pytest.mark.preloaded

PROGRAMS = os.pathsep.join(
    map(str, [Path(__file__).parent / "node_modules/.bin", Path(sys.executable).parent])
)
PATIENT = {"wait": 90, "start_wait": 150}
PROJECTS = {
    "ty": {
        "shapes.py": "def area(side: int) -> int:\n    return side\n",
        "é app.py": "\ufefffrom shapes import area\r\nold: int = ''\r\nprint('🙂', area(2))\r\n",
        "other.py": "area = 1\n",
    },
    "typescript-language-server": {
        "shapes.ts": "export function area(side: number) {\n  return side;\n}\n",
        "é app.ts": "\ufeffimport {area} from './shapes'\r\nlet old: 1 = 2;\r\n['🙂', area(2)]\r\n",
        "other.ts": "export const area = 1;\n",
    },
}


def rename(path, **more):
    return {"action": "rename", "path": path, "symbol": "area", "new_name": "size", **more}


@pytest.mark.parametrize("program", PROJECTS)
def test_a_break_of_an_importer_is_told_and_a_rename_is_whole_and_undone(cli, server, program):
    cli.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{cli.environ['PATH']}"
    if not shutil.which(program, path=cli.environ["PATH"]):
        lacking(f"{program} is not installed")
    (cli.home / "config.toml").write_text("[plugins.lsp]\nwait = 90\nstart_wait = 150")
    files = {name: text.encode() for name, text in PROJECTS[program].items()}
    for name, data in files.items():
        (cli.workspace / name).write_bytes(data)
    shapes, app, other = files
    wider = "(unit: int, side" if program == "ty" else "(unit: number, side"
    server.script += [
        call("edit", path=shapes, old_string="(side", new_string=wider),
        call("edit", path=shapes, old_string=wider, new_string="(side"),
        call("lsp", **rename(shapes, line=1)),
        call("write", path=app, content=""),
        "Done.",
    ]
    cli("exec", "Go.")
    broken, mended, renamed, overwritten = server.results
    heading, error = broken.partition("\n\n")[2].split("\n")
    assert (heading, error.split(":")[:2]) == (f"[{program} finds new errors:]", [app, "3"])
    assert mended == f"Edited {shapes}."
    assert renamed == (
        f"Renamed area to size in 3 places: {shapes}, {app}.\n[The word area is still in {other}.]"
    )
    assert "you have not read it" in overwritten
    for name, data in files.items():
        expected = data if name == other else data.replace(b"area", b"size")
        assert (cli.workspace / name).read_bytes() == expected
    cli("undo", "--yes")
    assert {name: (cli.workspace / name).read_bytes() for name in files} == files


def test_each_importer_is_checked_also_through_a_package_and_after_a_deletion(rig):
    rig.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    if not shutil.which("pyright-langserver", path=rig.environ["PATH"]):
        lacking("pyright is not installed")
    rig.write("pkg/shapes.py", "class Box:\n    def area(self): ...\n")
    rig.write("pkg/__init__.py", "from .shapes import Box\n")
    for name in "abc":
        rig.write(f"{name}.py", "from pkg import Box\nBox().area()\n")
    servers = {"python": {"command": ["pyright-langserver", "--stdio"]}}
    settings = {"lsp": PATIENT | {"servers": servers}}
    rig.start("lsp", "files", "permissions", sandbox="danger-full-access", settings=settings)

    def errors(result):
        return sorted(
            line.split(":")[0] for line in result.text.split("new errors:]\n")[1].split("\n")
        )

    renamed = rig.call("lsp", **rename("pkg/shapes.py", symbol="Box.area"))
    assert renamed.text.startswith("Renamed area to size in 4 places")
    wider = rig.call("edit", path="pkg/shapes.py", old_string="(self", new_string="(self, unit")
    assert errors(wider) == ["a.py", "b.py", "c.py"]
    rig.call("read", path="pkg/shapes.py")
    patch = "*** Begin Patch\n*** Delete File: pkg/shapes.py\n*** End Patch"
    assert errors(rig.call("apply_patch", patch=patch)) == ["pkg/__init__.py"]


def test_a_rename_is_judged_by_all_its_files_and_changes_all_or_none(rig):
    rig.environ["PATH"] = PROGRAMS
    paths = [rig.write(*each) for each in PROJECTS["ty"].items()]
    before = [path.read_bytes() for path in paths]
    rules = {"ask": {"write": ["é *"]}}
    settings = {"lsp": PATIENT, "permissions": rules}
    session = rig.start("lsp", "permissions", sandbox="danger-full-access", settings=settings)

    assert rig.call("lsp", **rename("shapes.py")).status == "denied"
    assert "+def size(" in rig.questions[0].detail
    assert "+print('🙂', size(2))" in rig.questions[0].detail
    assert rig.call("lsp", **rename("é app.py")).status == "denied"
    assert rig.questions[1].detail == rig.questions[0].detail
    assert "needs new_name" in rig.call("lsp", **rename("shapes.py", new_name="a b")).text
    assert "Nothing was changed" in rig.call("lsp", **rename("shapes.py", symbol="return")).text

    paths[1].chmod(0o444)
    rig.answers.append("y")
    assert "read-only" in rig.call("lsp", **rename("shapes.py")).text
    paths[1].chmod(0o644)
    assert [path.read_bytes() for path in paths] == before

    def save_meanwhile(event):
        if getattr(event, "action", None):
            paths[1].write_text("# The user's\n")

    session.subscribe(save_meanwhile)
    rig.answers.append("y")
    assert "has just changed" in rig.call("lsp", **rename("shapes.py")).text
    assert [path.read_bytes() for path in paths] == [before[0], b"# The user's\n", before[2]]


def test_a_pack_brings_a_server(rig):
    entry = {
        "command": "${CLAUDE_PLUGIN_ROOT}/serve",
        "args": ["server"],
        "extensionToLanguage": {".py": "python"},
        "maxRestarts": 9,
    }
    script = f"#!/bin/sh\nexec {Path(sys.executable).with_name('ty')} $1"
    kit = pack_plugin(rig, {"serve": script}, lspServers={"theirs": entry, "bad": {}})
    (kit.root / "serve").chmod(0o755)
    rig.start("lsp", "files", kit, sandbox="danger-full-access", settings={"lsp": PATIENT})
    assert "[serve finds new errors" in rig.call("write", path="a.py", content="a: int = ''").text
    assert ["maxRestarts" in rig.notices[0], "bad is skipped" in rig.notices[1]] == [True, True]


@pytest.mark.parametrize("command", [["ty", "server"], ["pyright-langserver", "--stdio"]])
def test_a_rename_follows_a_re_export_and_needs_a_line_only_for_different_symbols(rig, command):
    rig.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    if not shutil.which(command[0], path=rig.environ["PATH"]):
        lacking(f"{command[0]} is not installed")
    files = {
        "pkg/shapes.py": "# The AREA.\ndef area(): ...\ndef twice():\n    area(), area()\n",
        "pkg/__init__.py": "from .shapes import area as area\n",
        "user.py": "import pkg\nfrom pkg import area\narea(), pkg.area()\n",
        "alias.py": "from pkg.shapes import area as other\nother()\n",
        "two.py": "AREA = 1\ndef f(AREA):\n    return AREA\nprint(AREA)\n",
        "lib.py": "from json import dumps as dumps\ndumps(1)\n",
    }
    for name, text in files.items():
        rig.write(name, text.replace("AREA", "area"))
    settings = {"lsp": PATIENT | {"servers": {"python": {"command": command}}}}
    rig.start("lsp", "permissions", sandbox="danger-full-access", settings=settings)

    found = rig.call("lsp", action="references", path="pkg/shapes.py", symbol="area", line=2)
    assert found.text.count("pkg/__init__.py:1:") == 1
    refused = rig.call("lsp", **rename("two.py")).text
    assert "2 different symbols in this file (lines 1, 4; lines 2, 3)" in refused
    assert rig.call("lsp", **rename("pkg/shapes.py")).status == "ok"
    for name, text in files.items():
        expected = text.replace("area", "size").replace("AREA", "area")
        assert (rig.workspace / name).read_text() == expected
    rig.call("lsp", **rename("lib.py", symbol="dumps", line=2))
    assert (rig.workspace / "lib.py").read_text().startswith("from json import dumps as ")
    summaries = [event.action.call.summary for event in rig.events if hasattr(event, "action")]
    assert summaries[:2] == [
        "lsp references area in pkg/shapes.py:2",
        "lsp rename area to size in pkg/shapes.py",
    ]
