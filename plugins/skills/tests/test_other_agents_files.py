"""Skills and commands as they are written for Claude Code, loose and in packs."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.testing import call
from pegboard_skills._template import _quoted
from support.packs import pack_plugin

pytestmark = pytest.mark.preloaded


@pytest.fixture(autouse=True)
def _own_home(rig):
    rig.environ["HOME"] = str(rig.workspace.parent)


def skill(about, body="Do it."):
    return f"---\ndescription: {about}\n---\n{body}\n"


def sent(rig, line):
    rig.model.script.append("Done.")
    rig.command(line)
    return rig.model.requests[-1].messages[-1].text


@pytest.mark.parametrize(
    ("text", "typed", "expected"),
    [
        ("Run awk '{print $3}' on $1, under $5", "a", "Run awk '{print $3}' on a, under $5"),
        ("From $0 to $1", 'a "b c"', "From a to b c"),
        ("$ARGUMENTS[1] after $ARGUMENTS[0]", "a b", "b after a"),
        ("---\narguments: [issue]\n---\nFix $issue for \\$1", "7", "Fix 7 for $1"),
        ("Fix $1", "a b", "Fix a\n\na b"),
        ("Say $ARGUMENTS", "!`touch x` $1", "Say !`touch x` $1"),
    ],
)
def test_a_place_without_a_value_stays_and_no_argument_is_lost(rig, text, typed, expected):
    rig.write(".claude/commands/go.md", text)
    rig.start("skills", trust=True)
    assert sent(rig, f"/go {typed}") == expected


@given(st.text(st.characters(exclude_characters="\0"), min_size=1), st.sampled_from("'\" "))
def test_an_argument_is_one_word_of_a_command_whatever_it_holds(word, opening):
    quote = opening.strip()
    assert shlex.split(f"{quote}{_quoted(word, opening)}{quote}") == [word]


def test_a_commands_inline_shell_is_judged_and_sandboxed(cli, server):
    outside = cli.home / "outside"
    lines = [
        "Echo: !`echo $1`",
        "!`curl example.test`",
        f"!`touch {outside}`",
        "```",
        "!`x`",
        "```",
    ]
    cli.write(".claude/commands/go.md", "\n".join(lines))
    (cli.home / "config.toml").write_text('plugins.permissions.deny.execute = ["curl"]')
    server.script.append("Done.")
    cli("exec", "--trust", "/go a;b")
    text = server.requests[0]["messages"][-1]["content"]
    assert "Echo: a;b\nRefused: " in text
    assert "```\n!`x`\n```" in text
    assert not outside.exists()


def test_an_untrusted_clone_has_no_commands_and_its_skills_run_nothing(cli, server):
    cli.write(".claude/commands/fix.md", "Mend $1")
    cli.write(".claude/skills/look/SKILL.md", skill("Looks", "See: !`touch ran`"))
    server.script += [call("skill", skill="look"), "Done."]
    done = cli("exec", "/fix it")
    assert "There is no command /fix" in done.stderr
    assert "not trusted: touch ran" in str(server.requests[-1])
    assert not (cli.workspace / "ran").exists()


def test_a_packs_parts_have_its_name_and_know_their_folders(rig):
    files = {
        "commands/go.md": "Read ${CLAUDE_PLUGIN_ROOT}/notes.md",
        "skills/tea/SKILL.md": skill("Brews", "Run ${CLAUDE_SKILL_DIR}/brew"),
    }
    rig.start("skills", kit := pack_plugin(rig, files))
    assert sent(rig, "/kit:go") == f"Read {kit.root}/notes.md"
    rig.run("Tea", call("skill", name="tea"), "Done.")
    assert "- kit:tea: Brews" in rig.model.requests[-1].system
    assert f"Run {kit.root}/skills/tea/brew" in str(rig.model.requests[-1].messages)


def test_a_packs_parts_answer_to_the_names_that_its_own_texts_use(rig):
    files = {"skills/tea/SKILL.md": "---\nname: brew\ndescription: B\n---"}
    rig.start("skills", pack_plugin(rig, files))
    rig.run("Tea", *(call("skill", name=name) for name in ("kit:tea", "tea", "brew")), "Done.")
    assert [result.text[:15] for result in rig.results] == ["Loaded kit:brew"] * 3


def test_skills_are_found_on_the_way_from_the_root_and_the_nearest_wins(cli, server):
    (cli.workspace / ".git").mkdir()
    cli.write(".claude/skills/both/SKILL.md", skill("the root's"))
    cli.write("apps/.claude/skills/both/SKILL.md", skill("the nearer"))
    cli.write("apps/web/.agents/skills/web/SKILL.md", skill("the nearest"))
    cli.write("libs/.claude/skills/other/SKILL.md", skill("elsewhere"))
    server.script.append("Done.")
    cli("exec", "--cd", "apps/web", "Hi")
    prompt = server.requests[0]["messages"][0]["content"]
    assert "- both: the nearer\n- web: the nearest" in prompt
    assert "elsewhere" not in prompt


def test_a_long_list_keeps_to_its_budget_and_the_rest_can_be_searched(rig):
    for number in range(181):
        rig.write(
            f".claude/skills/s{number:03}/SKILL.md", skill(f"Topic{number}x. {'words ' * 50}")
        )
    rig.start("skills")
    prompt = rig.session.next_request().system
    assert len(prompt.encode()) < 11_000
    assert "s180" not in prompt
    assert rig.call("skill_search", query="topic180x").text.startswith("- s180: ")
    assert rig.call("skill", name="s180").status == "ok"
