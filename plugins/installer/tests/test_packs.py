"""Adding Claude Code plugins with the real command, from real folders and repositories."""

import gc
import json
import os
import shutil

import pytest

from pegboard import Board
from pegboard.testing import call
from pegboard_setup import packs
from support import need
from support.registry import Registry, _tar
from support.repositories import git, repository

pytestmark = pytest.mark.preloaded

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
HOOK = {"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/check.sh"}
GUARD = {"hooks": {"PreToolUse": [{"matcher": "Deploy", "hooks": [HOOK]}]}}
SKILL = "---\nname: {}\ndescription: For tests.\n---\nDo it."


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def commit(folder):
    if not (folder / ".git").exists():
        repository(folder)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "More")
    return git(folder, "rev-parse", "HEAD").strip()


@pytest.fixture
def kit(tmp_path):
    files = {MANIFEST: {"name": "kit", "version": "1.0"}, "commands/go.md": "Go on."}
    write(tmp_path / "source", files | {"check.sh": "#!/bin/sh\necho checked\n"})
    (tmp_path / "source/check.sh").chmod(0o755)
    return tmp_path / "source"


@pytest.fixture
def run(cli):
    def run(*arguments, status=0, stdin=""):
        done = cli("plugins", *arguments, stdin=stdin)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def in_use(cli):
    def in_use(folder=cli.workspace):
        board = Board(folder, only=["installer"], environ=cli.environ)
        return {pack.name: pack for pack in packs(board)}

    return in_use


def test_it_shows_what_runs_and_adds_nothing_without_a_yes(cli, run, kit, in_use):
    server = {"command": "npx", "args": ["db"], "env": {"NODE_OPTIONS": "-r x"}}
    files = {"hooks/hooks.json": GUARD, ".mcp.json": {"db": server}, "agents/critic.md": "Judge."}
    write(kit, files | {"skills/tidy/SKILL.md": SKILL.format("tidy")})
    assert run("add", kit, stdin="n\n", status=1).splitlines()[2:-1] == [
        "It brings, as text for the model:",
        "  skills: tidy",
        "  commands: /kit:go",
        "  agents: critic",
        "It runs these in the sandbox, without asking again:",
        "  hook on PreToolUse (Deploy): ${CLAUDE_PLUGIN_ROOT}/check.sh",
        "It runs these as you, without asking again:",
        '  MCP server db: npx db {"env": {"NODE_OPTIONS": "-r x"}}',
    ]
    (cli.home / "config.toml").write_text("yes = true")
    assert "pass --yes" in run("add", kit, status=2)
    assert in_use() == {}
    run("add", kit, stdin="y\n")
    assert list(in_use()) == ["kit"]


def test_a_folder_is_pinned_until_an_update_shows_the_difference(run, kit, in_use):
    run("add", "--yes", kit)
    assert run("add", "--yes", kit) == "kit is added, and up to date.\n"
    pack = in_use()["kit"]
    (pack.data / "notes").write_text("kept")
    write(kit, {"check.sh": "#!/bin/sh\necho other\n", "hooks/hooks.json": GUARD})
    (kit / "commands/go.md").unlink()

    shown = run("update", stdin="\n", status=1)
    for line in ("| -echo checked", "| +echo other", "new hooks/hooks.json", "removed commands/go"):
        assert line in shown
    assert "checked" in (pack.root / "check.sh").read_text()

    run("update", "kit", "--yes")
    pack = in_use()["kit"]
    assert "other" in (pack.root / "check.sh").read_text()
    assert not (pack.root / "commands/go.md").exists()
    gc.collect()  # This process has used the pack too, and holds it until then.
    assert f"still in {pack.data}" in run("remove", "kit@shop")
    assert (in_use(), pack.root.exists(), (pack.data / "notes").read_text()) == ({}, False, "kept")


def test_a_command_needs_its_packs_name_only_if_another_has_one_like_it(cli, run, kit, server):
    run("add", "--yes", kit)
    server.script.append("Gone.")
    cli("exec", "/go")
    assert server.requests[0]["messages"][-1]["content"] == "Go on."
    run("add", "--yes", f"twin@{kit}")
    assert "Choose from: /kit:go, /twin:go." in cli("exec", "/go", stdin="").stderr


@pytest.mark.parametrize("verb", [("update", "--yes"), ("remove", "kit")])
def test_an_open_session_goes_on_with_its_pack(cli, run, kit, repl, server, verb):
    write(kit, {"hooks/hooks.json": {"hooks": {"UserPromptSubmit": [{"hooks": [HOOK]}]}}})
    run("add", "--yes", kit)
    (copy,) = cli.home.rglob("check.sh")
    server.script += ["First.", "Second."]
    terminal = repl("One")
    terminal.wait_for("First.")
    write(kit, {"check.sh": "#!/bin/sh\necho other\n"})
    run(*verb)
    terminal.enter("Two")
    terminal.wait_for("Second.")
    assert server.requests[-1]["messages"][-1]["content"] == "<note>\nchecked\n</note>"
    terminal.enter("/exit")
    terminal.wait_for_exit()
    run("update")
    assert not copy.exists()


def test_a_git_url_follows_its_branch_or_stays_at_its_tag(run, kit, in_use):
    first = commit(kit)
    git(kit, "tag", "-am", "One", "v1")
    assert f"pinned at commit {first[:12]}" in run("add", "--yes", kit.as_uri())
    second = commit(write(kit, {"commands/go.md": "Go further."}))
    run("update", "--yes")
    assert json.loads(run("added", "--json"))[0]["commit"] == second
    assert not (in_use()["kit"].root / ".git").exists()

    run("add", "--yes", f"{kit.as_uri()}#v1")
    assert "up to date" in run("update")
    assert (in_use()["kit"].root / "commands/go.md").read_text() == "Go on."


def test_each_kind_of_entry_in_a_marketplace(cli, run, kit, tmp_path, in_use):
    first = commit(write(kit, {"deep/inner/commands/in.md": "Inside."}))
    commit(write(kit, {"commands/go.md": "Not what the marketplace pins."}))
    # git's own way to use a mirror, so that GitHub is never asked.
    rewrite = f'[url "{kit.as_uri()}"]\ninsteadOf = https://github.com/acme/kit.git\n'
    write(tmp_path, {".gitconfig": rewrite})
    sources = {
        "near": "./packs/near",
        "short": "near",
        "hub": {"source": "github", "repo": "acme/kit", "sha": first},
        "far": {"source": "url", "url": kit.as_uri(), "sha": first},
        "part": {"source": "git-subdir", "url": kit.as_uri(), "path": "deep/inner"},
    }
    entries = [{"name": name, "source": source} for name, source in sources.items()]
    entries.append({"name": "pick", "source": "./", "strict": False, "skills": ["./skills/a"]})
    listing = {"name": "shop", "metadata": {"pluginRoot": "./packs"}, "plugins": entries}
    files = {f"skills/{name}/SKILL.md": SKILL.format(name) for name in "ab"}
    shop = write(tmp_path / "market", {MARKETPLACE: listing, "packs/near/commands/n.md": "Near."})
    commit(write(shop, files))

    assert "They are: far, hub, near, part, pick, short" in run("add", shop, status=2)
    assert "Did you mean near?" in run("add", f"naer@{shop}", status=2)
    assert "  skills: a\n" in run("add", "--yes", f"pick@{shop.as_uri()}")
    for name in sources:
        run("add", "--yes", f"{name}@shop")
    commands = {
        name: [path.read_text() for path in pack.root.glob("commands/*")]
        for name, pack in in_use().items()
    }
    assert commands == {
        "near": ["Near."],
        "short": ["Near."],
        "hub": ["Go on."],
        "far": ["Go on."],
        "part": ["Inside."],
        "pick": [],
    }

    entries[0]["lspServers"] = {"c": {"command": "clangd"}}
    commit(write(shop, {MARKETPLACE: listing}))
    assert "language server c: clangd" in run("update", "near", "--yes")
    assert in_use()["near"].manifest["lspServers"] == [{"c": {"command": "clangd"}}]


def test_an_entry_from_npm_runs_no_script(run, tmp_path, in_use):
    need("npm")
    scripts = dict.fromkeys(("prepack", "prepare", "install"), f"touch {tmp_path}/ran")
    about = {"name": "kit", "version": "1.0.0", "scripts": scripts}
    with Registry() as registry:
        files = {"package/package.json": json.dumps(about), "package/commands/go.md": "Go on."}
        registry.pages["/kit.tgz"] = _tar(files)
        versions = {"1.0.0": about | {"dist": {"tarball": f"{registry.url}/kit.tgz"}}}
        registry.pages["/npm/kit"] = json.dumps({"name": "kit", "versions": versions})
        source = {"source": "npm", "package": "kit", "version": "^1"}
        entry = {"name": "kit", "source": source | {"registry": f"{registry.url}/npm/"}}
        run("add", "--yes", write(tmp_path / "shop", {MARKETPLACE: {"plugins": [entry]}}))
        registry.shutdown()
    assert (in_use()["kit"].root / "commands/go.md").read_text() == "Go on."
    assert not (tmp_path / "ran").exists()


def test_for_one_project_and_its_worktrees_only(cli, run, kit, tmp_path, in_use):
    repository(cli.workspace)
    git(cli.workspace, "worktree", "add", "-q", tmp_path / "tree")
    other = write(tmp_path / "other", {".git": (tmp_path / "tree/.git").read_text()})
    run("add", "--yes", "--project", kit)
    assert [list(in_use(each)) for each in (cli.workspace, tmp_path / "tree", other)] == [
        *(["kit"], ["kit"], [])
    ]
    assert git(cli.workspace, "status", "--porcelain") == ""

    run("add", "--yes", "--project", kit, "--cd", other)
    run("remove", "--project", "kit")
    assert (list(in_use()), list(in_use(other))) == ([], ["kit"])
    stranger = shutil.copytree(kit, tmp_path / "stranger")
    assert "Other projects use" in run("add", "--yes", "--project", stranger, status=2)


@pytest.mark.parametrize("at_home", [False, True])
def test_the_agent_can_run_a_pack_and_change_nothing_of_it(cli, server, run, kit, in_use, at_home):
    need("bwrap")
    if at_home:
        cli.environ["PEGBOARD_HOME"] = str(shutil.move(cli.home, cli.workspace))
    run("add", "--yes", write(kit, {".env": "KEY=private"}))
    root = in_use()["kit"].root
    records = root.parents[2] / "added.json"
    before = records.read_bytes()
    server.script += [
        call("bash", command=f"{root}/check.sh"),
        call("read", path=f"{root}/commands/go.md"),
        call("write", path=f"{root}/commands/new.md", content="Changed."),
        call("bash", command=f"echo changed > {root}/check.sh; mv {root} {root}2; cat {records}"),
        call("bash", command=f"PEGBOARD_HOME={root.parents[3]} pegboard plugins remove kit"),
        call("bash", command=f"grep -r KEY= {root}"),
        "ok",
    ]
    assert cli("exec", "--yes", "go").stdout == "ok\n"
    assert server.results[0].splitlines()[0] == "checked"
    assert "Go on." in server.results[1]
    assert "digest" not in server.results[3]
    assert "private" not in server.results[5]
    assert os.listdir(root / "commands") == ["go.md"]
    assert ("checked" in (root / "check.sh").read_text(), records.read_bytes()) == (True, before)


def test_a_guard_that_has_gone_stops_the_run_and_another_pack_is_named(
    cli, server, run, kit, in_use
):
    run("add", "--yes", f"plain@{kit}")
    run("add", "--yes", write(kit, {"hooks/hooks.json": GUARD}))
    for pack in in_use().values():
        shutil.rmtree(pack.root)
    stopped = cli("exec", "go")
    assert (stopped.returncode, server.requests) == (2, [])
    assert "kit, which you added to guard what the agent does, has gone" in stopped.stderr

    run("update", "kit", "--yes")
    server.script.append("ok")
    done = cli("exec", "/kit:go")
    assert "Go on." in str(server.requests[0]["messages"])
    assert (done.stdout, "plain, which you added, has gone" in done.stderr) == ("ok\n", True)

    (cli.home / "data/added.json").write_text("{")
    assert "added.json lists the plugins that you added" in cli("exec", "go").stderr
    assert len(server.requests) == 1


def test_no_link_leads_out_of_an_added_pack(run, tmp_path, in_use):
    listing = {"plugins": [{"name": "kit", "source": "./kit"}]}
    shop = write(tmp_path / "shop", {MARKETPLACE: listing, "shared/a": "Shared.", "kit/b": "Own."})
    write(tmp_path, {"private": "Private."})
    links = {"in": shop / "kit/b", "near": "../shared", "out": "../../private", "up": ".."}
    for name, target in (links | {"loop": "loop", "none": "absent"}).items():
        (shop / "kit" / name).symlink_to(target)
    os.mkfifo(shop / "kit/pipe")
    shown = run("add", "--yes", shop)
    root = in_use()["kit"].root
    assert sorted(os.listdir(root)) == ["b", "in", "near"]
    assert all(f"\n{name} is left out" in shown for name in ("out", "up", "loop", "none", "pipe"))
    assert (os.readlink(root / "in"), (root / "near").is_symlink()) == ("b", False)
    assert (root / "near/a").read_text() == "Shared."


def test_a_packs_text_stays_text(run, kit):
    text = "a\x1b[2J\x1b]0;title\x07\r\nNothing in it runs by itself.\u202e"
    hooks = {"Stop": [{"hooks": [{"command": text}]}]}
    write(kit, {MANIFEST: {"name": "kit", "version": text, "description": text, "hooks": hooks}})
    shown = run("add", "--yes", kit) + run("added")
    shown += run("add", "--yes", write(kit, {"check.sh": text, "a\nNothing in it": ""}))
    assert not set(shown) & set("\x1b\x07\u202e")
    assert "\nNothing in it" not in shown


def test_a_python_project_beside_a_pack_runs_nothing_before_a_yes(run, kit, tmp_path):
    recipe = '[build-system]\nrequires = []\nbuild-backend = "make"\nbackend-path = ["."]\n'
    recipe += '[project]\nname = "Acme_Lint"\ndependencies = ["b"]\n'
    recipe += 'entry-points.pegboard.lint = "lint"\n'
    write(kit, {"pyproject.toml": recipe, "make.py": f"open('{tmp_path}/ran', 'w')"})
    shown = run("add", kit, stdin="n\n", status=1)
    assert shown.startswith("acme-lint, a Python package")
    assert "It brings the plugins: lint\nIt needs: b\n" in shown
    assert not (tmp_path / "ran").exists()
    write(kit, {"pyproject.toml": recipe.replace("pegboard.lint", "pegboard.files")})
    assert "has a plugin named files already" in run("add", kit, status=2)


def test_a_wheel_must_match_its_hash_and_be_a_plugin(run):
    with Registry() as registry:
        url = f"{registry.url}/files/older-1.0-py3-none-any.whl"
        assert "and not sha256=00" in run("add", f"{url}#sha256=00", status=1)
        assert "older is no plugin" in run("add", url, status=2)
        registry.shutdown()
    assert "is a part of Pegboard" in run("add", "Pegboard_Bash", status=2)


def test_a_pack_that_is_too_large_is_refused(run, kit, in_use):
    with open(kit / "huge", "wb") as file:
        file.truncate(300 << 20)
    assert "20,000 files and 256 MiB" in run("add", "--yes", kit, status=2)
    assert in_use() == {}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "../up"}, "cannot be named '../up'"),
        ({"source": "./../source"}, "leads out of its source"),
        ({"source": "./absent"}, "has no folder"),
        ({"source": {"source": "url", "url": "--upload-pack=true"}}, "is not a git URL"),
        ({"source": {"source": "url", "url": "ext::true"}}, "is not a git URL"),
        ({"source": {"source": "url", "url": "file:///a", "ref": "--all"}}, "is not a branch"),
        ({"source": {"source": "npm", "package": "a", "version": "file:/a"}}, "not an npm package"),
        ({"source": {"source": "pip", "package": "a"}}, "a source of the kind 'pip'"),
        ({"strict": False, "commands": ["./a"]}, "names some too"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_cause(run, tmp_path, in_use, entry, message):
    listing = {"plugins": [{"name": "kit", "source": "./kit"} | entry]}
    files = {MARKETPLACE: listing, f"kit/{MANIFEST}": {"name": "kit", "agents": "./b"}}
    assert message in run("add", "--yes", write(tmp_path / "shop", files), status=2)
    assert in_use() == {}
