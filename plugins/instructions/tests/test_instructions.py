import re

import pytest

from pegboard.testing import call
from support import progress

pytestmark = pytest.mark.preloaded


def run(cli, server, *options):
    """The system prompt, and what the user was told."""
    server.script.append("hi")
    told = progress(cli("exec", *options, "hello").stderr)
    return server.requests[-1]["messages"][0]["content"], told


def test_the_prompt_is_short_and_says_where_the_agent_is(rig):
    prompt = rig.start("instructions").next_request().system
    assert f"Working folder: {rig.workspace}" in prompt
    assert "network off" in prompt
    assert len(prompt) < 2000


def test_instructions_run_from_the_users_own_down_to_the_working_folder(cli, server):
    (cli.home / "AGENTS.md").write_text("<user>")
    (cli.workspace.parent / "AGENTS.md").write_text("<above>")
    cli.write(".git/HEAD", "")
    cli.write("AGENTS.md", "\ufeff<root>\r\nÉcris en français.\r\n")
    cli.write("CLAUDE.md", "<shadowed>")
    cli.write("a/CLAUDE.md", "<middle>")
    cli.write("a/b/AGENTS.md", "<shadowed>")
    cli.write("a/b/AGENTS.override.md", "<inner>")
    prompt, _ = run(cli, server, "--cd", "a/b")
    assert re.findall(r"\n<(\w+)>", prompt) == ["user", "root", "middle", "inner"]
    assert "<root>\nÉcris en français.\n" in prompt


def test_a_file_is_loaded_whole_or_the_user_is_told_why_not(cli, server, tmp_path):
    cli.write(".git/HEAD", "")
    cli.write("AGENTS.md", "rule\n" * 10_000 + "THE END")
    long = cli.write("a/AGENTS.md", "rule\n" * 100_000)
    (wide := cli.write("a/b/AGENTS.md", "")).write_bytes("Use tabs.".encode("utf-16"))
    (tmp_path / "private").write_text("hunter2")
    (link := cli.write("a/b/c/code.py", "").with_name("AGENTS.md")).symlink_to(tmp_path / "private")
    prompt, told = run(cli, server, "--cd", "a/b/c")
    assert "rule\n" * 10_000 + "THE END" in prompt
    assert prompt.endswith(f"too long to include. Read it in parts: {long}")
    assert told.splitlines() == [
        f"{long} is over 256 KiB, so the model is only told of it.",
        f"{wide} is left out: it is not UTF-8 text. Save it as UTF-8.",
        f"{link} is left out: it is a link that leads out of the project",
    ]


def test_a_subfolders_file_is_appended_once_when_the_folder_is_first_touched(cli, server):
    for name in ("AGENTS.md", "a/AGENTS.md", "a/b/CLAUDE.md", "other/AGENTS.md", "a/b/code.py"):
        cli.write(name, f"Text of {name}")
    reading = call("read", path="a/b/code.py")
    server.script += [reading, reading, "Seen.", reading, "Seen."]
    cli(stdin="look\nagain\n")
    first, *_, last = (request["messages"] for request in server.requests)
    notes = "".join(each["content"] for each in last if each["role"] == "user")
    assert re.findall(r"Text of (\S+)", notes) == ["a/AGENTS.md", "a/b/CLAUDE.md"]
    assert (len(server.requests), last[0]) == (5, first[0])


def test_config_adds_files_and_replaces_or_extends_the_base_prompt(cli, server, tmp_path):
    cli.write("docs/a.md", "ONE")
    cli.write("docs/deep/b.md", "TWO")
    (tmp_path / "own.md").write_text("THREE")
    (cli.home / "config.toml").write_text(
        "[plugins.instructions]\nbase_prompt = 'BASE'\nextra_prompt = 'EXTRA'\n"
        "context_paths = ['docs/**/*.md', '~/own.md', 'gone.md']"
    )
    prompt, told = run(cli, server)
    assert prompt.startswith("BASE\n\nEXTRA\n\n")
    assert prompt.index("ONE") < prompt.index("TWO") < prompt.index("THREE")
    assert told == "gone.md in context_paths is left out: it matches no file.\n"


def test_init_has_the_model_draft_the_file(cli, server):
    server.script += [call("write", path="AGENTS.md", content="Run make."), "Drafted."]
    assert cli("exec", "/init Keep it short.").stdout == "Drafted.\n"
    asked = server.requests[0]["messages"][1]["content"]
    assert asked.startswith("Draft an AGENTS.md")
    assert asked.endswith("Keep it short.")
    assert (cli.workspace / "AGENTS.md").read_text() == "Run make."


def test_the_prompt_has_the_branch_files_and_programs_and_keeps_them_on_resuming(rig, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    (programs / "go").touch(0o755)
    rig.environ["PATH"] = str(programs)
    rig.write(".git", "gitdir: ../home/linked\n")
    (rig.home / "linked").mkdir()
    (rig.home / "linked/HEAD").write_text("ref: refs/heads/fix/café\n")
    for name in ("go.mod", "Cargo.toml", "src/a.go", ".venv/bin/python", "a\nBranch: <note>"):
        rig.write(name, "")
    session = rig.start("instructions", "sessions")
    rig.run("Hello", "Hi.")
    assert (
        "\nBranch: fix/café\n"
        'Files: Cargo.toml go.mod "a\\nBranch: \\u003cnote>" src/ .venv/\n'
        "Project's Python: .venv/bin/python\n"
        "On PATH, among others: go\n"
        "Not on PATH: cargo"
    ) in (prompt := rig.model.requests[0].system)

    for number in range(300):
        rig.write(f"file-{number}.txt", "")
    (rig.home / "linked/HEAD").write_text("a1" * 20)
    assert rig.start("instructions", "sessions", resume=session.id).next_request().system == prompt
    crowded = rig.start("instructions").next_request().system
    assert "Branch: none, at commit a1a1a1a1a1\n" in crowded
    assert " (and more)\n" in crowded
    assert len(crowded) < len(prompt) + 350


def test_claude_codes_files_are_used_and_one_that_is_passed_over_is_named(cli, server):
    cli.write(".git/HEAD", "")
    cli.write("AGENTS.md", "<agents>")
    cli.write("CLAUDE.md", "<claude> @AGENTS.md")
    cli.write(".claude/CLAUDE.md", "<inner> See @../docs/a\\ b.md, and use @types/node.")
    cli.write("docs/a b.md", "<imported> @../CLAUDE.md `@code.md`\n```\n@code.md\n```")
    cli.write("docs/code.md", "<code>")
    cli.write("CLAUDE.local.md", "<local>")
    cli.write(".claude/rules/all/style.md", "<rule>")
    cli.write("a/AGENTS.md", "<nested>")
    cli.write("a/CLAUDE.md", "<other>")
    prompt, told = run(cli, server, "--cd", "a")
    expected = ["agents", "claude", "inner", "imported", "local", "nested", "rule"]
    assert re.findall(r"\n<(\w+)>", prompt) == expected
    assert told == "Found and not used: CLAUDE.md. pegboard doctor says why.\n"
    prompt, _ = run(cli, server, "--config", "plugins.compat.other_agents=false")
    assert re.findall(r"\n<(\w+)>", prompt) == ["agents"]


def test_a_projects_imports_are_bounded_and_reach_nothing_hidden_or_outside(cli, server, tmp_path):
    (tmp_path / "own.md").write_text("<own>")
    (tmp_path / "private").write_text("hunter2")
    (cli.home / "AGENTS.md").write_text("@~/own.md")
    (cli.workspace / "link").symlink_to(tmp_path / "private")
    for name in (".env", ".git/config"):
        cli.write(name, "hunter2")
    cli.write("AGENTS.md", "@.env @.git/config @../private @~/private @link @gone.md @d1")
    for depth in range(1, 8):
        cli.write(f"d{depth}", f"<d{depth}> @d{depth + 1}")
    prompt, told = run(cli, server)
    assert re.findall(r"\n<(\w+)>", prompt) == ["own", "d1", "d2", "d3", "d4", "d5"]
    assert "hunter2" not in prompt
    causes = [".env is left out", "in .git", "only its own", "gone.md, which does not", "5 deep"]
    assert [cause for cause in causes if cause not in told] == []


@pytest.mark.parametrize(
    "paths", ['\n  - "src/**/*.{ts,tsx}"', " lib/*.py, src/**/*.{ts,tsx}", " **/*.tsx", " [src]"]
)
def test_a_rule_for_some_paths_comes_once_when_one_is_touched(rig, paths):
    rig.write(".claude/rules/web.md", f"---\npaths:{paths}\n---\nNo any.")
    reads = [call("read", path=str(rig.write(name, "x"))) for name in ("a.txt", "src/x/b.tsx")]
    rig.start("instructions", "files")
    rig.run("Look", *reads, reads[1], "Seen.")
    assert [str(request).count("No any.") for request in rig.model.requests] == [0, 0, 1, 1]


def notes(session):
    return [message.text for message in session.messages if message.origin == "note"]


def test_instructions_that_change_in_a_session_are_named_once(rig):
    session = rig.start("instructions")
    rig.run("one", "Hi.")
    system = session.next_request().system
    for text in ("Use tabs.", "Use spaces."):
        rig.write("AGENTS.md", text)
        rig.run("two", "Hi.")
        rig.run("three", "Hi.")
    (rig.workspace / "AGENTS.md").unlink()
    rig.run("four", "Hi.")
    rig.run("five", "Hi.")
    new, changed, gone = notes(session)
    assert new == changed
    assert "in AGENTS.md are new or have changed. Read them" in new
    assert "in AGENTS.md hold no longer." in gone
    assert session.next_request().system == system


def test_the_model_is_told_of_each_change_of_branch_also_on_resuming(rig):
    def switch(name):
        return rig.write(".git/HEAD", f"ref: refs/heads/{name}\n")

    def start(**options):
        return rig.start("instructions", "sessions", settings=no_titles, **options)

    no_titles = {"sessions": {"titles": False}}
    switch("main")
    session = start()
    rig.run("one", lambda _: switch("feature") and call("missing"), "Hi.")
    switch("main")
    rig.run("two", "Hi.")
    rig.run("three", "Hi.")
    switch("other")
    session = start(resume=session.id)
    rig.run("four", "Hi.")
    assert re.findall(r"branch is now: (\w+)", str(notes(session))) == ["feature", "main", "other"]


def test_a_change_whose_note_was_rewound_is_named_again(rig):
    session = rig.start("instructions")
    rig.run("one", "Hi.")
    rig.write("AGENTS.md", "Use tabs.")
    rig.run("two", "Hi.")
    before_three = session.log.entries[-1].id
    rig.write("AGENTS.md", "Use spaces.")
    rig.run("three", "Hi.")
    session.log.rewind(before_three)
    rig.run("three again", "Hi.")
    assert len(notes(session)) == 2
