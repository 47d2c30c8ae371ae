import pegboard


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
