"""Every example in docs/plugins.md, run."""

import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

from pegboard import Answer
from support import need

GUIDE = (Path(__file__).parent.parent / "docs/plugins.md").read_text()
EXAMPLES = {
    section.partition("\n")[0]: code
    for section in GUIDE.split("\n## ")
    for code in re.findall(r"```python\n(.*?)```", section, re.DOTALL)
}


def example(title, folder=Path()):
    module = ModuleType("guide")
    module.__file__ = str(folder / "guide.py")
    exec(EXAMPLES[title], vars(module))
    return module


def lines_of_code(code):
    return len(list(filter(str.strip, code.splitlines())))


def test_no_example_goes_untested():
    tests = Path(__file__).read_text()
    assert [title for title in EXAMPLES if f'"{title}"' not in tests] == []
    assert len(EXAMPLES) == GUIDE.count("```python")


def test_the_tool(rig):
    rig.write("a", "1\n2\n")
    rig.start(example("A tool"))
    assert rig.call("count_lines", path="a").text == "2"
    assert lines_of_code(EXAMPLES["A tool"]) <= 10


def test_the_replacement_and_the_wrapper(rig):
    rig.write("a", "text")
    rig.start("files", "search", example("Replacing or wrapping a tool"))
    assert rig.call("ls").text == "Use glob."
    assert re.search(r"text\s+\[Read by stamp\]$", rig.call("read", path="a").text)
    assert rig.notices == []


def test_the_command_that_asks_and_keeps(rig):
    log = rig.start(example("The user, the model and the log")).log
    rig.answers.append(Answer(text="a cat"))
    rig.model.asides["naming"] = "Tom"
    assert rig.command("/name") == "Tom"
    assert (log.entries[-1].data, log.usage.output > 0) == ({"text": "Tom"}, True)


def test_the_provider(rig):
    rig.start(example("A provider"), model="echo/any")
    assert rig.run("Hello").answer == "Hello"


def test_the_sandbox(rig):
    need("unshare")
    limits = rig.start(example("A sandbox")).limits
    given = rig.wait(limits.guarantees())
    assert ("network" in given, "writes" in given) == (True, False)
    rig.start("bash", "landlock", example("A sandbox"))
    interfaces = rig.call("bash", command="cat /proc/self/net/route").text
    assert interfaces.strip().splitlines()[1:] == []
    assert "offline" in [each.name for each in rig.wait(rig.session.limits.backends())]


def test_the_compactor(rig):
    session = rig.start(example("A compactor"))
    rig.run("One", "1")
    rig.run("Two", "2")
    assert rig.wait(session.compact())
    assert [message.text for message in session.messages] == ["Two", "2"]


def test_the_hook(rig):
    rig.start(example("Hooks of your own"), SimpleNamespace(pegboard_brief_line=lambda: "Fine."))
    assert rig.command("/brief") == "Fine."


def test_the_package_of_skills(rig):
    rig.write("skills/tea/SKILL.md", "---\ndescription: Brews\n---\nPour.")
    package = example("Skills in a package", rig.workspace)
    assert "tea" in rig.start("skills", package).commands
    assert rig.start(package).board.warnings == []


def test_the_library(cli, server):
    server.script.append("It hangs tools.")
    code = EXAMPLES["Pegboard as a library"]
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=cli.workspace, env=cli.environ
    )
    assert (printed, lines_of_code(code)) == (b"It hangs tools.\n", 5)
