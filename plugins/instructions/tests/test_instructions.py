import pegboard
from pegboard.testing import call


def system(rig, **config):
    rig.start("instructions", **config)
    rig.run("hello", "hi")
    return rig.model.requests[-1].system


def test_the_prompt_is_short_and_says_where_the_agent_is(rig):
    prompt = system(rig)
    assert f"Working folder: {rig.workspace}" in prompt
    assert "network off" in prompt
    assert len(prompt) < 2000
    assert len(system(rig, model="scripted/small")) < len(prompt) / 2


def test_instructions_run_from_the_users_own_down_to_the_working_folder(rig):
    (rig.home / "AGENTS.md").write_text("USER")
    (rig.workspace.parent / "AGENTS.md").write_text("ABOVE THE REPOSITORY")
    rig.write(".git/HEAD", "")
    rig.write("AGENTS.md", "ROOT")
    rig.write("CLAUDE.md", "SHADOWED")
    rig.write("a/CLAUDE.md", "MIDDLE")
    rig.write("a/b/AGENTS.md", "SHADOWED")
    rig.write("a/b/AGENTS.override.md", "INNER")
    rig.workspace /= "a/b"
    system(rig)

    (prefix,) = (e.data for e in rig.session.log.entries if isinstance(e.data, pegboard.Prefix))
    assert [layer.text.split()[-1] for layer in prefix.layers[2:]] == [
        "USER",
        "ROOT",
        "MIDDLE",
        "INNER",
    ]


def test_a_file_saved_on_windows_reads_the_same(rig):
    rig.write("AGENTS.md", "Use tabs.\nÉcris en français.\n")
    clean = system(rig)
    rig.write("AGENTS.md", "\ufeffUse tabs.\r\nÉcris en français.\r\n")
    assert system(rig) == clean


def test_a_long_file_is_loaded_whole_or_both_user_and_model_are_told(rig):
    rig.write("AGENTS.md", "rule\n" * 10_000 + "THE END")
    assert system(rig).endswith("THE END")
    rig.write("AGENTS.md", "rule\n" * 100_000)
    assert "too long to include" in system(rig)
    assert "over 256 KiB" in rig.notices[-1]


def test_a_file_in_another_encoding_is_named(rig):
    rig.write("AGENTS.md", "Use tabs.".encode("utf-16"))
    assert "AGENTS.md" not in system(rig)
    assert "not UTF-8" in rig.notices[-1]


def test_a_link_out_of_the_project_is_not_followed(rig, tmp_path):
    (tmp_path / "private").write_text("hunter2")
    (rig.workspace / "AGENTS.md").symlink_to(tmp_path / "private")
    assert "hunter2" not in system(rig)
    assert "out of the project" in rig.notices[-1]


def test_only_a_small_model_is_urged_on_after_a_failed_call_and_only_twice(rig):
    failing = pegboard.Call("absent")
    rig.start("instructions", model="scripted/small")
    assert rig.run("go", failing, "No.", failing, "No.", failing, "Never.").answer == "Never."
    rig.start("instructions")
    assert rig.run("go", failing, "No.").answer == "No."


def test_a_subfolders_file_is_appended_once_when_the_folder_is_first_touched(rig):
    for name in ("AGENTS.md", "a/AGENTS.md", "a/b/CLAUDE.md", "other/AGENTS.md", "a/b/code.py"):
        rig.write(name, f"Text of {name}")
    rig.start("instructions", "files")
    reading = call("read", path="a/b/code.py")
    rig.run("look", reading, reading, "Seen.")
    rig.run("again", reading, "Seen.")
    first, *_, last = rig.model.requests
    notes = [each.text.split()[-2] for each in last.messages if each.text.startswith("<note>")]
    assert notes == ["a/AGENTS.md", "a/b/CLAUDE.md"]
    assert last.system == first.system


def test_config_adds_files_and_replaces_or_extends_the_base_prompt(rig, tmp_path):
    rig.write("docs/a.md", "ONE")
    rig.write("docs/deep/b.md", "TWO")
    (tmp_path / "own.md").write_text("THREE")
    paths = ["docs/**/*.md", str(tmp_path / "own.md"), "gone.md"]
    table = {"context_paths": paths, "base_prompt": "BASE", "extra_prompt": "EXTRA"}
    prompt = system(rig, settings={"instructions": table})
    assert prompt.startswith("BASE\n\nEXTRA\n\n")
    assert prompt.index("ONE") < prompt.index("TWO") < prompt.index("THREE")
    assert rig.notices == ["gone.md in context_paths is left out: it matches no file."]


def test_init_has_the_model_draft_the_file(rig):
    rig.start("instructions", "files")
    rig.model.script += [call("write", path="AGENTS.md", content="Run make."), "Drafted."]
    rig.command("/init Keep it short.")
    asked = rig.model.requests[0].messages[0].text
    assert asked.startswith("Draft an AGENTS.md")
    assert asked.endswith("Keep it short.")
    assert (rig.workspace / "AGENTS.md").read_text() == "Run make."


def test_only_a_small_model_is_told_of_the_files_and_again_when_they_change(rig):
    rig.write("src/b.py", "")
    rig.write("z.py", "")

    def listings():
        return [each.text.split("\n")[1] for each in rig.session.messages if "files:" in each.text]

    rig.start("instructions", "search", model="scripted/small")
    rig.run("one", "Yes.")
    rig.run("two", "Yes.")
    rig.write("a.py", "")
    rig.run("three", "Yes.")
    assert listings() == [
        "The project's files: z.py, src/b.py",
        "The project's files: a.py, z.py, src/b.py",
    ]
    rig.start("instructions", "search")
    rig.run("one", "Yes.")
    assert listings() == []


def test_reading_again_does_not_mend_a_small_models_failed_edit(rig):
    rig.write("a.txt", "old")
    editing = call("edit", path="a.txt", old_string="old", new_string="new")
    rig.start("instructions", "files", model="scripted/small")
    ended = rig.run("go", editing, call("read", path="a.txt"), "Did it.", editing, "Now I have.")
    assert (ended.answer, (rig.workspace / "a.txt").read_text()) == ("Now I have.", "new")
