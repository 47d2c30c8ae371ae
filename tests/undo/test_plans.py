"""A turn's reversal is planned as a whole, and shown before it is made."""

import os
import re

from undo.project import MB, noise, on, on_both, sh, thorough

from support import eventually, need
from support.repositories import git, repository


@on_both
def test_a_large_file_that_was_compressed_comes_back(project):
    need("gzip")
    project.write({"data.csv": b"1,2,3,4,5\n" * (15 * MB // 10)})
    project.goes_back_and_forth(project.change("gzip data.csv"))


@on("exact", also=["unconfined"])
def test_nothing_is_removed_if_what_it_replaced_cannot_come_back(project):
    project.configure(max_file_mb=1)
    project.write({"data.csv": b"1,2,3,4,5\n" * (2 * MB // 10), "a": "old\n"})
    before = project.change("gzip data.csv; echo new > a", options=["--yes"])
    wanted = project.tree() | {"a": before["a"]}
    outcome = project.run("undo", stdin="y\n")
    project.expect(outcome, 1, wanted)
    assert re.search(r"(?s)Not undone:.*data\.csv: \w.*\?", outcome.text)


@on("exact", "unconfined", also=["unwatched"])
def test_a_moved_folder_goes_back_with_all_that_is_in_it(project):
    names = ["src/main.js", ".env", "node_modules/left-pad/index.js", "dev.db"]
    project.write({f"app/{name}": name for name in names})
    os.truncate(project / "app/dev.db", 300 * MB)
    repository(project / "app")
    head = git(project / "app", "rev-parse", "HEAD")
    before = project.change("mv app web")
    after = project.tree()
    outcome = project.run("undo", stdin="y\n")
    project.expect(outcome, 0, before)
    assert "move web back to app" in outcome.text
    assert git(project / "app", "rev-parse", "HEAD") == head
    project.expect(project.redo(), 0, after)


@on("unconfined", also=["exact"])
def test_moves_that_depend_on_each_other(project):
    project.write({name: name for name in ("a", "b", "file", "lib/x", "lib/deep/y", "new/z")})
    before = project.change(
        "mv a swap && mv b a && mv swap b",
        "mv file swap && mkdir file && mv swap file/inner",
        "echo more >> lib/x && mv lib old && mv new lib && mv old/deep lib && rm lib/deep/y",
    )
    project.goes_back_and_forth(before)


@thorough
@on_both
def test_a_move_back_replaces_nothing_of_the_users(project):
    project.write({"app/main.js": "main", "draft": "draft"})
    project.change("mv app web; mv draft final; mkdir made; echo 1 > made/agents")
    users = {"draft": "a new draft", "made/users": "in the agent's folder"}
    project.write(users | {"web/added.js": "added"})
    outcome = project.undo()
    wanted = users | {"final": "draft", "app/main.js": "main", "app/added.js": "added"}
    found = {name: project.read(name) for name in project.tree() if (project / name).is_file()}
    assert (outcome.status, found) == (1, wanted), outcome.text


@on("exact", also=["unconfined"])
def test_redo_follows_an_undo_that_could_not_move_a_folder_back(project):
    project.write({"src/a": "old\n"})
    project.change("mv src web && echo new > web/a")
    project.write({"src/users": "in the way\n"})
    after = project.tree()
    outcome = project.undo()
    assert project.tree() != after, outcome.text
    outcome = project.redo()
    assert project.tree() == after, outcome.text


@thorough
def test_a_partial_result_is_explained_before_the_question(project):
    project.write({"edited": "old\n", "plain": "old\n"})
    before = project.change("echo new | tee edited plain")
    project.write({"edited": "the user's\n"})
    wanted = project.tree() | {"plain": before["plain"]}
    assert re.search(r"(?s)Not undone:\s+edited: \w.*\?", project.preview())
    project.expect(project.undo(), 1, wanted)


@on("exact", also=["unconfined"])
def test_the_preview_opens_with_counts_and_files_and_folds_what_git_ignores(project):
    project.commit({".gitignore": "out/\n", "a.py": "old\n", "b.py": "old\n"})
    build = "mkdir -p out/js; for n in {1..60}; do echo $n > out/js/chunk$n.js; done"
    before = project.change(f"echo new > a.py; rm b.py; echo new > c.py; {build}")
    lines = project.preview().splitlines()
    assert re.search(r"\d", lines[0])
    for entry in ("restore a.py", "restore b.py", "delete c.py"):
        assert entry in "\n".join(lines[1:8])
    (folded,) = [line for line in lines if re.search(r"\bout/|delete out\b", line)]
    assert "chunk" not in folded
    project.expect(project.undo(), 0, before)


@thorough
def test_files_and_folders_can_be_left_out(project):
    project.write({"a": "old\n", "my file": "old\n", "docs/c": "old\n"})
    before = project.change("echo new | tee a 'my file' docs/c docs/d")
    after = project.tree()
    misspelt = project.undo("--except", "my fiel")
    assert (misspelt.status != 0, project.tree()) == (True, after), misspelt.text
    outcome = project.undo("--except", "my file", "--except", "docs")
    assert project.tree() == after | {"a": before["a"]}, outcome.text
    project.expect(project.redo(), 0, after)


@thorough
def test_files_can_be_left_out_in_the_repl(project, repl):
    project.write({"a": "old\n", "b": "old\n"})
    project.server.script += [sh("echo new | tee a b"), "Finished."]
    terminal = repl("Go.", rows=60)
    terminal.wait_for("Finished.")
    terminal.wait_until_idle()
    terminal.enter("/undo")
    terminal.wait_for("leave")
    terminal.send("n")
    terminal.wait_for("Nothing was changed.")
    eventually(lambda: "restore a" not in terminal.text)
    terminal.enter("/undo except b")
    terminal.wait_for("restore a")
    assert "restore b" not in terminal.text
    terminal.send("y")
    terminal.wait_for("restored a")
    assert (project.read("a"), project.read("b")) == ("old\n", "new\n")


@thorough
def test_an_undo_that_is_killed_half_way_can_be_finished_and_redone(project):
    project.write({f"src/{number}": noise(2000, number) for number in range(200)})
    before = project.change("for name in src/*; do echo $name > $name; done")
    after, watched = project.tree(), [project / "src/0", project / "src/99"]
    with project.cli.start("undo", "--yes") as process:
        while process.poll() is None and not any(map(is_restored, watched)):
            pass
        process.kill()
    if project.tree() != before:
        project.expect(project.undo(), 0, before)
    outcome = project.redo()
    assert project.tree() == after, outcome.text


def is_restored(path):
    try:
        return path.stat().st_size == 2000
    except FileNotFoundError:
        return True
