import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard.testing import call
from pegboard_skills._documents import parse
from support import need

pytestmark = pytest.mark.preloaded

TEA = "---\nname: tea\ndescription: Brews thé, お茶\n---\nWarm the pot.\nPour $ARGUMENTS.\n"


@pytest.fixture(autouse=True)
def _own_home(rig):
    rig.environ["HOME"] = str(rig.workspace.parent)


def put(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(text)


def test_with_no_skills_the_model_sees_nothing(rig):
    request = rig.start("skills").next_request()
    assert (request.system, request.tools, rig.notices) == ("", (), [])


def system(server):
    return server.requests[-1]["messages"][0]["content"]


def test_a_skill_costs_a_line_until_it_is_loaded_whole_and_then_outlives_compaction(cli, server):
    cli.write(".claude/skills/tea/SKILL.md", TEA + "Wait.\n" * 10_000 + "THE END")
    server.script += [
        call("skill", name="tae"),
        call("skill", name="tea"),
        "Yes. " * 9000,
        "Eh?",
        "No.",
    ]
    cli(stdin="Tea?\nAnd?\n/compact\nMore?\n")
    first, second, *_, last = map(str, server.requests)
    assert ("- tea: Brews thé, お茶" in first, "Warm the pot" in first) == (True, False)
    assert "Did you mean tea?" in second
    assert ("Yes. " * 9000 in last, "THE END" in last) == (False, True)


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
    listing = rig.start("skills", package).next_request().system
    assert listing.endswith("- a: a\n- b: ab\n- c: abc\n- d: abcd")


def test_a_skill_may_be_always_loaded_or_for_the_user_only(cli, server, tmp_path):
    put(cli.home / "skills/style", "---\ndescription: x\nalways: true\n---\nUse tabs.")
    put(
        tmp_path / ".agents/skills/tea",
        TEA.replace("name:", "disable-model-invocation: true\nname:"),
    )
    server.script.append("Done.")
    cli("exec", "/tea two cups")
    (request,) = server.requests
    assert ("Use tabs." in system(server), "お茶" in system(server)) == (True, False)
    assert "skill" not in [each["function"]["name"] for each in request["tools"]]
    assert "Pour two cups." in str(request["messages"][1:])


def test_a_users_skill_can_be_read_and_its_script_is_confined(cli, server):
    need("bwrap")
    put(cli.home / "skills/tea", TEA)
    script = cli.home / "skills/tea/brew.sh"
    script.write_text(f"echo brewing; echo x >> {script}")
    server.script += [[call("read", path=str(script)), call("bash", command=f"sh {script}")], "ok"]
    cli("exec", "go")
    assert ["brewing" in result for result in server.results] == [True, True]
    assert script.read_text().endswith("brew.sh")


def test_a_skill_as_people_save_it_is_the_same(cli, server):
    plain = TEA.replace("name: tea", "license: MIT")
    saved = [
        plain,
        "\ufeff" + plain.replace("\n", "\r\n"),
        plain.replace("\n", "\r"),
        "\n\n" + plain.replace("---\n", "---  \n").replace(": ", " :   ").rstrip(),
        plain.replace(": ", ":\t"),
        plain.replace(": ", ":\xa0"),
        plain.replace("Brews thé, お茶", ">\n  Brews thé,\n  お茶"),
        plain.replace("license: MIT", "Name: Tea Time"),
    ]
    names = [f"tea{number}" for number in range(len(saved))]
    for name, text in zip(names, saved, strict=True):
        cli.write(f".pegboard/skills/{name}/SKILL.md", text)
    server.script += [[call("skill", name=name) for name in names], "Yes."]
    cli("exec", "Tea?")
    loaded = "".join(each["content"] or "" for each in server.requests[-1]["messages"])
    for name in names:
        assert f"- {name}: Brews thé, お茶" in system(server).splitlines()
        assert f"skills/{name}:\n\nWarm the pot.\nPour $ARGUMENTS.\n</note>" in loaded


def test_a_broken_skill_is_skipped_or_forgiven_with_its_path_line_and_reason(cli, server, tmp_path):
    broken = {
        "a": (b"Only text", " is skipped: line 1: it needs a description"),
        "b": (b"---\nname: b\ndescription:\n---\n", " is skipped: line 3: it needs a description"),
        "c": (b"\n---\ndescription: x\nText", " is skipped: line 2: this --- has no closing"),
        "d": (b"---\ndescription: \xe9\n---\n", " is skipped: line 2 is not UTF-8"),
        "e": (b"x" * 300_000, " is skipped: it is not a file of at most 256 KiB"),
        "f": (
            b"---\r\ndescription: x\r\nAlways : often\r\n---",
            " is skipped: line 3: always is true",
        ),
        "g g": (b"---\ndescription: x\nname: G G\n---", " is skipped: line 3: a name is"),
        "h": (
            b"---\nname: 'h' h\ndescription: Use when: x\n---",
            ": line 2: this is not valid YAML",
        ),
        "i": (b"---\ndescription: " + b"x" * 2000 + b"\n---", ": line 2: the description is cut"),
    }
    folder = cli.workspace / ".pegboard/skills"
    for name, (data, _) in broken.items():
        cli.write(folder / name / "SKILL.md", "").write_bytes(data)
    put(tmp_path / "private", TEA)
    (folder / "link").symlink_to(tmp_path / "private")
    server.script.append("ok")
    told = cli("exec", "go").stderr
    for name, (_, reason) in broken.items():
        assert f"{folder / name}/SKILL.md{reason}" in told
    assert "link/SKILL.md is skipped: it is a link that leads out of the project" in told
    assert system(server).endswith(f"tool:\n- h: Use when: x\n- i: {'x' * 1024}…")


@settings(max_examples=100)
@given(st.text("-:\n\t []{}&*!|>'\"#?a\0é", max_size=30))
def test_no_front_matter_can_crash_the_reader_or_reach_the_body(front):
    data = f"---\n{front.replace('---', '')}\n---\nBody".encode()
    assert parse(data, Path("x"), lambda _: None).body == "Body"


def test_a_markdown_file_is_a_command_once_the_project_is_trusted(cli, server):
    cli.write(".pegboard/commands/git/fix.md", "---\ndescription: Fix\n---\n$2 of $1: $ARGUMENTS")
    cli.write(".pegboard/commands/plain.md", "\ufeffReview.\r\n")
    assert "There is no command /plain" in cli(stdin="/plain\n").stdout
    server.script += ["Done.", "Done."]
    shown = cli("--trust", stdin='/help\n/git:fix "a b" $1\n/plain it\'s new\n').stdout
    assert re.search(r"/git:fix +Fix\n", shown)
    sent = [message["content"] for message in server.requests[-1]["messages"][1::2]]
    assert sent == ['$1 of a b: "a b" $1', "Review.\n\nit's new"]


def test_skills_are_added_from_git_or_a_folder_and_removed(cli, tmp_path):
    source = tmp_path / "pack"
    put(source / "skills/tea", TEA)
    (source / "skills/tea/SKILL.md").rename(source / "skills/tea/skill.md")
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
