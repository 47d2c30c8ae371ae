"""Whose change it is: the agent's, a job's, or somebody else's."""

import subprocess

from undo.project import on, on_both, sh, thorough

from pegboard.testing import call
from support import eventually

USERS = {"mine.py": "the user's edit\n", "notes.txt": "the user's new file\n"}


def user_saves_during(project, gate, command, *options):
    """Returns the tree as it would be with the user's work alone."""
    project.write({"mine.py": "old\n", "theirs.py": "old\n"})
    before = project.tree()
    process = project.start(f"{command}; {gate.wait}", options=options)
    with gate.reached():
        project.write(USERS)
    project.finish(process)
    return before | {name: project.tree()[name] for name in USERS}


@on("exact", also=["landlock"])
def test_what_the_user_saves_during_a_command_stays(project, gate):
    wanted = user_saves_during(project, gate, "cat mine.py > theirs.py; echo 1 > report.txt")
    outcome = project.run("undo", stdin="y\n")
    project.expect(outcome, 0, wanted)
    assert not [word for word in (*USERS, "uncertain") if word in outcome.text]


@on("unwatched", also=["exact"])
def test_a_command_that_cannot_write_is_never_the_author(project, gate):
    wanted = user_saves_during(project, gate, "true", "--sandbox", "read-only")
    project.expect(project.undo(), 1, wanted)


@on("unconfined", also=["unwatched"])
def test_a_comparison_says_that_it_is_uncertain_and_loses_nothing(project, gate):
    wanted = user_saves_during(project, gate, "echo new > theirs.py")
    after = project.tree()
    outcome = project.run("undo", stdin="y\n")
    assert "uncertain" in outcome.text.partition("[y")[0]
    project.expect(project.redo(), 0, after)
    outcome = project.undo("--except", "mine.py", "--except", "notes.txt")
    assert project.tree() == wanted, outcome.text


@thorough
def test_an_escalated_command_is_compared(project, repl):
    project.write({"a": "old\n"})
    before = project.tree()
    project.server.script += [sh("echo new > a", escalate="It needs to."), "Finished."]
    terminal = repl("Go.", rows=50)
    terminal.wait_for("no, with a message to the model")
    terminal.send("y")
    terminal.wait_for("Finished.")
    terminal.wait_until_idle()
    outcome = project.run("undo", stdin="y\n")
    project.expect(outcome, 0, before)
    assert "uncertain" in outcome.text


@thorough
def test_a_second_sessions_work_during_a_command_stays(project, gate, second_server):
    process = project.start(f"echo 1 > first; {gate.wait}")
    with gate.reached():
        project.at(project.cli.workspace, second_server).change("echo 2 > second")
    first = project.finish(process)
    wanted = {"second": project.tree()["second"]}
    project.expect(project.undo("--session", first.session), 0, wanted)


@on_both
def test_a_turn_that_only_a_background_job_changed_is_the_one_undone(project, gate):
    def while_the_model_thinks(_):
        with gate.reached():
            pass
        eventually((project / "built").exists)
        return "Done."

    earlier = project.turn("echo 1 > earlier")
    job = sh(f"{gate.wait}; echo 2 > building; mv building built", background=True)
    before = project.change(job, while_the_model_thinks, resume=earlier)
    project.expect(project.undo(), 0, before)


@thorough
def test_what_a_job_writes_after_its_turn_is_its_own_and_the_users_is_not(project, gate):
    job = sh(f"{gate.wait}; echo 2 > building; mv building built", background=True)
    project.server.script += [sh("echo 1 > earlier"), "One.", job, "Two."]
    with project.cli.start(stdin=subprocess.PIPE) as process:
        print("First.\nSecond.\n/help", file=process.stdin, flush=True)
        assert any("/exit" in line for line in process.stdout)
        with gate.reached():
            project.write(USERS)
            wanted = project.tree()
        eventually((project / "built").exists)
        process.communicate()
    project.expect(project.undo(), 0, wanted)


def test_a_command_that_was_running_at_a_kill_can_be_undone(project, gate):
    project.write({"a": "old\n", "b": "old\n"})
    before = project.tree()
    command = f"echo new > a; rm b; echo new > c; ln -s c link; {gate.wait}"
    with project.start(command) as process, gate.reached():
        process.kill()
        process.wait()
    after = project.tree()
    outcome = project.undo()
    assert project.tree() == before, outcome.text
    outcome = project.redo()
    assert project.tree() == after, outcome.text


@thorough
def test_a_rename_that_failed_before_a_kill_hides_no_other_change(project, gate):
    project.write({"lib/in-the-way": "old\n"})
    before = project.tree()
    steps = (call("write", path="src/new", content="new"), f"mv -T src lib; {gate.wait}")
    with project.start(*steps) as process, gate.reached():
        process.kill()
        process.wait()
    outcome = project.undo()
    assert project.tree() == before, outcome.text


@on("exact", also=["landlock"])
def test_every_way_to_change_a_file_is_seen(project):
    names = [
        "mapped",
        "cut",
        "appended",
        "by_folder",
        "mode",
        "linked",
        "target",
        "replaced",
        "old",
    ]
    project.write({f"src/{name}": f"{name}\n" for name in names} | {"src/change.py": CHANGES})
    (project / "link").symlink_to("src/target")
    (project / "empty").mkdir()
    before = project.change("cd src && python change.py", "echo through > link; rmdir empty")
    project.goes_back_and_forth(before)


CHANGES = """
import mmap, os, threading
with open("mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
    memory[:1] = b"M"
os.truncate("cut", 1)
threading.Thread(target=lambda: open("../src/appended", "a").write("more")).start()
os.unlink("by_folder", dir_fd=os.open(".", os.O_RDONLY))
os.chmod(f"/proc/self/fd/{os.open('mode', os.O_PATH)}", 0o755)
os.link("linked", "alias")
open("alias", "w").write("through a second name")
os.unlink("alias")
os.replace("old", "replaced")
os.symlink("nowhere", "dangling")
open("odd\\n name \\udcff", "w").write("odd")
"""
