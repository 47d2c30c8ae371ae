import pytest

import support
from pegboard.testing import call

PLUGINS = ("files", "bash", "search", "permissions", "landlock", "bubblewrap", "checks")


def start(rig, *more, **settings):
    session = rig.start(*PLUGINS, *more, allow_all=False, settings={"checks": settings})
    if gap := rig.wait(session.limits.gap()):
        support.lacking(gap)


def shell(command):
    return call("bash", command=command)


def test_a_failed_check_goes_back_to_the_model_which_mends_it(rig):
    start(rig, command="cat a && grep -q good a")
    write = call("write", path="a", content="a mistake\n")
    assert rig.run("go", write, "Done.", shell("echo good > a"), "Mended.").answer == "Mended."
    assert "failed. Mend it, or say why not.\na mistake" in rig.model.requests[2].messages[-1].text
    assert len(rig.model.requests) == 4


def test_failures_go_back_a_bounded_number_of_times(rig):
    start(rig, command="false", retries=2)
    attempts = [step for n in range(9) for step in (shell(f"touch {n}"), f"Try {n}.")]
    assert rig.run("go", *attempts).answer == "Try 2."
    assert "`false` still fails." in rig.notices


def test_a_turn_without_changes_is_not_checked(rig):
    start(rig, command="touch checked")
    rig.run("go", shell("ls"), "Nothing.")
    assert not (rig.workspace / "checked").exists()
    rig.run("go", shell("touch a"), "Something.")
    assert (rig.workspace / "checked").exists()


@pytest.mark.parametrize("agent", ["plan", "build"])
def test_a_plan_or_a_scratch_file_is_no_change(rig, agent):
    start(rig, "agents", command="false")
    rig.command(f"/agent {agent}")
    draft = call("write", path=str(rig.session.limits.policy.temp / "plan.md"), content="Steps")
    assert rig.run("go", draft, "Done.").answer == "Done."
    assert rig.results[0].status == "ok"


def test_a_read_only_agent_is_not_checked_for_what_others_change(rig):
    start(rig, "agents", command="false")

    def meanwhile(request):
        rig.write("a", "The user's edit")
        return "Done."

    assert rig.run("@explore go", shell("ls"), meanwhile).answer == "Done."


@pytest.mark.parametrize("name", ["a.txt", "-n $(touch x) it's.txt"])
def test_only_changed_files_of_the_pattern_are_formatted(rig, name):
    others = [rig.write("old.txt", "x\n"), rig.workspace / "new.md"]
    start(rig, format={"*.txt": "sed -i s/x/X/"})
    writes = [call("write", path=each, content="x\n") for each in (name, "new.md")]
    assert rig.run("go", writes, "Done.").answer == "Done."
    assert [path.read_text() for path in (rig.workspace / name, *others)] == ["X\n", "x\n", "x\n"]


def test_a_formatted_turn_can_be_undone(rig):
    path = rig.write("a.txt", "mine\n")
    start(rig, "sessions", "undo", format={"*.txt": "sed -i s/x/X/"})
    rig.run("go", shell("echo x >> a.txt"), "Done.")
    assert path.read_text() == "mine\nX\n"
    rig.answers.append("y")
    rig.command("/undo")
    assert path.read_text() == "mine\n"


@pytest.mark.parametrize("key", ["format", "command"])
def test_both_run_in_the_sandbox_and_the_model_hears_of_it(rig, key):
    command = f"touch {rig.home}/outside"
    start(rig, **{key: {"*": command} if key == "format" else command})
    assert rig.run("go", call("write", path="a", content=""), "Done.", "No.").answer == "No."
    assert not (rig.home / "outside").exists()
