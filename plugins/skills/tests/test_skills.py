import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pegboard
from pegboard.testing import call
from pegboard_skills._documents import parse
from support import need

TEA = "---\nname: tea\ndescription: Brews thé, お茶\n---\nWarm the pot.\nPour $ARGUMENTS.\n"


@pytest.fixture(autouse=True)
def _own_home(rig):
    rig.environ["HOME"] = str(rig.workspace.parent)


def put(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(text)


def said(rig):
    return "\n".join(message.text for message in rig.model.requests[-1].messages)


def test_with_no_skills_the_model_sees_nothing(rig):
    request = rig.start("skills").next_request()
    assert (request.system, request.tools, rig.notices) == ("", (), [])


def test_a_skill_costs_a_line_until_it_is_loaded_whole_and_then_outlives_compaction(rig):
    async def forget(job):
        return [pegboard.Message.user("Summary")]

    compactor = SimpleNamespace(pegboard_compactors=lambda: [pegboard.Compactor("all", forget)])
    rig.write(".claude/skills/tea/SKILL.md", TEA + "Wait.\n" * 10_000 + "THE END")
    request = rig.start("skills", compactor).next_request()
    assert request.system.endswith("\n- tea: Brews thé, お茶")
    rig.run("Tea?", call("skill", name="tae"), call("skill", name="tea"), "Yes.")
    assert "Did you mean tea?" in rig.results[0].text
    assert rig.wait(rig.session.compact())
    rig.run("More?", "No.")
    assert "THE END" in said(rig)


def test_the_project_beats_the_user_who_beats_a_package(rig, tmp_path):
    places = {
        "abcd": tmp_path / "package",
        "abc": tmp_path / ".agents/skills",
        "ab": rig.home / "skills",
        "a": rig.workspace / ".agents/skills",
    }
    for names, place in places.items():
        for name in names:
            put(place / name, f"---\ndescription: {names}\n---\nText")
    package = SimpleNamespace(pegboard_skills_folders=lambda: [tmp_path / "package"])
    system = rig.start("skills", package).next_request().system
    assert system.endswith("- a: a\n- b: ab\n- c: abc\n- d: abcd")


def test_a_skill_may_be_always_loaded_or_for_the_user_only(rig):
    put(rig.home / "skills/style", "---\ndescription: x\nalways: true\n---\nUse tabs.")
    put(rig.home / "skills/tea", TEA.replace("name:", "disable-model-invocation: true\nname:"))
    request = rig.start("skills").next_request()
    assert "Use tabs." in request.system
    assert ("お茶" in request.system, request.tools) == (False, ())
    rig.model.script.append("Done.")
    rig.command("/tea two cups")
    assert "Pour two cups." in said(rig)


def test_a_users_skill_can_be_read_and_its_script_is_confined(rig, tmp_path):
    need("bwrap")
    put(rig.home / "skills/tea", TEA)
    script = rig.home / "skills/tea/brew.sh"
    script.write_text(f"echo brewing; echo x >> {script}")
    rig.start("skills", "files", "bash", "permissions", "bubblewrap", "landlock")
    assert "brewing" in rig.call("read", path=str(script)).text
    assert "brewing" in rig.call("bash", command=f"sh {script}").text
    assert script.read_text().endswith("brew.sh")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEA.replace("\n", "\r\n"),
        TEA.replace("\n", "\r"),
        "\n\n" + TEA.replace("---\n", "---  \n").replace(": ", " :   ").rstrip(),
        TEA.replace(": ", ":\t"),
        TEA.replace(": ", ":\xa0"),
        TEA.replace("Brews thé, お茶", ">\n  Brews thé,\n  お茶"),
        TEA.replace("name: tea", "Name: Tea Time"),
    ],
)
def test_a_skill_as_people_save_it_is_the_same(rig, saved):
    def seen(text):
        rig.write(".pegboard/skills/tea/SKILL.md", text)
        rig.start("skills")
        rig.run("Tea?", call("skill", name="tea"), "Yes.")
        return rig.model.requests[-1].system, said(rig)

    assert seen(saved) == seen(TEA)


def test_a_colon_in_a_description_is_forgiven_with_the_path_and_line(rig):
    path = rig.write(
        ".pegboard/skills/a/SKILL.md", "---\nname: a\ndescription: Use when: x\n---\nb"
    )
    assert rig.start("skills").next_request().system.endswith("- a: Use when: x")
    assert rig.notices[0].startswith(f"{path}, line 3")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("Only text", "description"),
        ("---\ndescription: x\nText", "line 1: this --- has no closing"),
        (TEA.encode("utf-16"), "line 1 is not UTF-8"),
        (TEA + "x" * 300_000, "at most 256 KiB"),
        (TEA.replace("name:", "always: often\nname:"), "true or false"),
    ],
    ids=range(5),
)
def test_a_broken_skill_is_skipped_with_its_path_and_the_reason(rig, content, reason):
    path = rig.write(".pegboard/skills/bad/SKILL.md", content)
    rig.write(".pegboard/skills/tea/SKILL.md", TEA)
    assert list(rig.start("skills").commands) == ["tea"]
    assert str(path) in rig.notices[0]
    assert reason in rig.notices[0]


def test_a_clones_link_to_a_private_file_is_not_followed(rig, tmp_path):
    put(tmp_path / "private", TEA)
    rig.write(".agents/skills/keep", "").with_name("tea").symlink_to(tmp_path / "private")
    assert not rig.start("skills").commands
    assert "out of the project" in rig.notices[0]


@settings(max_examples=100)
@given(st.text("-:\n\t []{}&*!|>'\"#?a\0é", max_size=30))
def test_no_front_matter_can_crash_the_reader_or_reach_the_body(front):
    data = f"---\n{front.replace('---', '')}\n---\nBody".encode()
    assert parse(data, Path("x"), lambda _: None).body == "Body"


def test_a_markdown_file_is_a_command_once_the_project_is_trusted(rig):
    rig.write(".pegboard/commands/git/fix.md", "---\ndescription: Fix\n---\n$2 of $1: $ARGUMENTS")
    rig.write(".pegboard/commands/plain.md", "\ufeffReview.\r\n")
    assert not rig.start("skills").commands
    assert rig.start("skills", trust=True).commands["git:fix"].help == "Fix"
    rig.model.script += ["Done.", "Done."]
    rig.command('/git:fix "a b" $1')
    rig.command("/plain it's new")
    sent = [message.text for message in rig.session.messages[::2]]
    assert sent == ['$1 of a b: "a b" $1', "Review.\n\nit's new"]


def test_skills_are_added_from_git_or_a_folder_and_removed(cli, tmp_path):
    source = tmp_path / "pack"
    put(source / "skills/tea", TEA)
    put(source / "skills/leak", TEA.replace("tea", "leak"))
    (source / "skills/leak/key").symlink_to(tmp_path / "private")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "All"]):
        subprocess.run([need("git"), *words], cwd=source, check=True)

    assert "key is a link" in cli("skills", "add", source.as_uri()).stderr
    assert "has tea already" in cli("skills", "add", source / "skills/tea").stderr
    cli("skills", "add", "--project", source / "skills/tea")
    (row,) = json.loads(cli("skills", "list", "--json").stdout)
    assert row["folder"] == str(cli.workspace / ".pegboard/skills/tea")
    assert cli("skills", "remove", "tea").returncode == 0
    assert list((cli.home / "skills").iterdir()) == []
