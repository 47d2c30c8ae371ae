"""Every example in docs/plugins.md, installed as a package and used through the command."""

import json
import re
import subprocess
import sys
from pathlib import Path

from pegboard.testing import call
from support import need, progress

GUIDE = (Path(__file__).parent.parent / "docs/plugins.md").read_text()
EXAMPLES = {
    section.partition("\n")[0]: code
    for section in GUIDE.split("\n## ")
    for code in re.findall(r"```python\n(.*?)```", section, re.DOTALL)
}


def lines_of_code(code):
    return len(list(filter(str.strip, code.splitlines())))


def test_no_example_goes_untested():
    tests = Path(__file__).read_text()
    assert [title for title in EXAMPLES if f'"{title}"' not in tests] == []
    assert len(EXAMPLES) == GUIDE.count("```python")


def test_the_tool_the_replacement_and_the_wrapper(cli, server, install):
    cli.write("a", "1\n2\n")
    install("count", EXAMPLES["A tool"])
    install("stamp", EXAMPLES["Replacing or wrapping a tool"])
    server.script += [[call("count_lines", path="a"), call("ls"), call("read", path="a")], "ok"]
    assert "supply" not in cli("exec", "go").stderr
    assert server.results[:2] == ["2", "Use glob."]
    assert re.search(r"2\s+\[Read by stamp\]$", server.results[2])
    assert lines_of_code(EXAMPLES["A tool"]) <= 10


def test_a_clash_names_both_plugins_and_the_first_by_name_is_used(cli, server, install):
    cli.write("a", "1\n2\n")
    install("zebra", EXAMPLES["A tool"].replace("str(len", "str(-len"))
    install("aardvark", EXAMPLES["A tool"])
    server.script += [call("count_lines", path="a"), "ok"]
    assert "Both aardvark and zebra supply count_lines" in cli("exec", "go").stderr
    assert server.results == ["2"]


def test_a_plugin_for_an_api_that_is_lacking_is_listed_with_the_reason(cli, install):
    install("one", "from pegboard import Warp")
    install("two", "import pegboard; pegboard.Warp")
    told = "failed: there is no pegboard.Warp. The plugin may be built for a newer Pegboard"
    assert cli("plugins").stdout.count(told) == 2


def test_the_command_that_asks_and_keeps(cli, server, repl, install):
    install("naming", EXAMPLES["The user, the model and the log"])
    server.script.append("Hello.")
    server.aside = lambda request: "Tom" if "Name a cat" in str(request) else "A title"
    terminal = repl("Hi", columns=200)
    terminal.wait_for("Hello.")
    terminal.enter("/name")
    terminal.wait_for("What needs a name?")
    terminal.enter("a cat")
    terminal.wait_for("Tom")
    terminal.enter("/cost")
    terminal.wait_for("Cache hit rate")
    assert re.search(r"\n naming +1 +100 ", terminal.text)
    (session,) = json.loads(cli("sessions", "list", "--json").stdout)
    exported = cli("sessions", "export", session["id"], "--format", "jsonl").stdout
    assert re.search(r'"naming.idea".*"text": ?"Tom"', exported)


def test_the_provider(cli, install):
    install("echo", EXAMPLES["A provider"])
    assert cli("exec", "--model", "echo/any", "Hello").stdout == "Hello\n"


def test_the_sandbox(cli, server, install):
    need("unshare")
    install("offline", EXAMPLES["A sandbox"])
    for options in ([], ["--no-plugin", "bubblewrap"]):
        server.script += [call("bash", command="readlink /proc/self/ns/net"), "ok"]
        cli("exec", *options, "go")
        assert server.results[0].startswith("net:")
        assert server.results[0].strip() != str(Path("/proc/self/ns/net").readlink())
    assert "offline" in cli("doctor", "--no-plugin", "bubblewrap").stdout


def test_the_compactor(cli, server, install):
    install("last", EXAMPLES["A compactor"])
    server.script += ["One " * 500, "2", "3"]
    only_this = "plugins.compaction.compactors=[]"
    cli("--config", only_this, stdin="First\nSecond\n/compact\nThird\n")
    said = [message["content"] for message in server.requests[-1]["messages"][1:]]
    assert said == ["Second", "2", "Third"]


def test_the_hook(cli, install):
    install("brief", EXAMPLES["Hooks of your own"])
    install("another", "def pegboard_brief_line(): return 'Fine.'")
    assert cli("exec", "/brief").stdout == "Fine.\n"


def test_the_package_of_skills(cli, server, install):
    site = install("pack", EXAMPLES["Skills in a package"])
    (site / "skills/tea").mkdir(parents=True)
    (site / "skills/tea/SKILL.md").write_text("---\ndescription: Brews\n---\nPour.")
    server.script += ["ok", "ok"]
    cli("exec", "/tea")
    assert "Pour." in str(server.requests[0])
    assert progress(cli("exec", "--no-plugin", "skills", "go").stderr) == ""


def test_the_library(cli, server):
    server.script.append("It hangs tools.")
    code = EXAMPLES["Pegboard as a library"]
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=cli.workspace, env=cli.environ
    )
    assert (printed, lines_of_code(code)) == (b"It hangs tools.\n", 5)
