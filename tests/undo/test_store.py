"""The store keeps to its cap, holds only what it needs, and is in nobody's way."""

import signal
import threading

from undo.project import MB, noise, on, on_both, thorough

from pegboard.testing import call
from support import eventually


def churn(project, megabytes):
    """Turns that each replace a megabyte, all in one session."""
    project.write({"data": noise(MB)})
    project.server.script.clear()
    command = call("bash", command=f"head -c {MB} /dev/urandom > data")
    project.server.script += [command, "Done."] * megabytes
    ran = project.cli("--yes", *project.options, stdin="Again.\n" * megabytes)
    assert (ran.returncode, len(project.server.script)) == (0, 0), ran.stderr


@on("exact", also=["unconfined"])
def test_a_second_session_over_the_cap_spares_a_running_one(project, gate, second_server, tmp_path):
    project.configure(max_total_mb=8)
    project.write({name: noise(MB / 5, name) for name in ("early", "late")})
    before = project.tree()
    process = project.start("echo new > early", f"{gate.wait}; rm late")
    with gate.reached():
        churn(project.at(tmp_path / "other", second_server), 12)
    project.finish(process)
    assert project.stored_bytes() <= 8 * MB
    project.expect(project.undo(), 0, before)


@on("exact", also=["unconfined"])
def test_output_over_the_cap_does_not_cost_the_edit_beside_it(project):
    project.configure(max_total_mb=4)
    project.commit({".gitignore": "out/\n", "main.py": "old\n"})
    project.write({f"out/{number}": noise(MB / 2, number) for number in range(6)})
    build = f"for n in {{0..11}}; do head -c {MB // 2} /dev/urandom > out/$n; done"
    project.change(build, "echo new > main.py")
    assert project.read("main.py") == "new\n"
    assert project.stored_bytes() <= 4 * MB
    outcome = project.undo()
    assert project.read("main.py") == "old\n", outcome.text
    assert project.stored_bytes() <= 4 * MB


def test_ignored_output_is_dropped_before_an_older_edit(project):
    project.configure(max_total_mb=4)
    project.commit({".gitignore": "data\n", "main.py": "old\n"})
    edit = project.turn("echo new > main.py")
    churn(project, 8)
    outcome = project.undo("--session", edit.session)
    assert (outcome.status, project.read("main.py")) == (0, "old\n"), outcome.text


def test_twelve_sessions_that_only_ask_keep_to_the_cap(project, tmp_path):
    project.configure(max_total_mb=20)
    for number in range(12):
        way = ("unconfined", "unwatched", "exact")[number % 3]
        other = project.at(tmp_path / f"project{number}", way=way)
        other.write({str(name): noise(MB / 2, f"{number}/{name}") for name in range(9)})
        other.turn(*["ls"] * (number % 2))
        assert project.stored_bytes() <= 20 * MB, f"after session {number}"


@thorough
@on_both
def test_what_a_killed_session_held_is_given_up(project, gate, tmp_path):
    project.configure(max_total_mb=8)
    project.write({str(number): noise(MB / 2, number) for number in range(4)})
    with project.start(f"rm 0 1 2 3; {gate.wait}") as process, gate.reached():
        process.kill()
        process.wait()
    held = noise(MB / 2, 0)[1000:1032]
    assert is_stored(project, held)
    churn(project.at(tmp_path / "other"), 12)
    assert (project.stored_bytes() <= 8 * MB, is_stored(project, held)) == (True, False)


def is_stored(project, content):
    return any(content in path.read_bytes() for path in project.stored_files() if path.is_file())


@on("unconfined", also=["exact", "unwatched"])
def test_started_in_the_home_folder_it_copies_no_browsers_cookies(project, tmp_path):
    home = project.at(tmp_path)
    jars = [".config/chromium/Default/Cookies", ".mozilla/firefox/a.default/cookies.sqlite"]
    jars.append("Library/Application Support/Google/Chrome/Default/Cookies")
    home.write({jar: noise(20_000, jar) for jar in jars} | {"notes.txt": "old\n"})
    home.turn("ls", "echo new > notes.txt")
    assert home.read("notes.txt") == "new\n"
    assert [jar for jar in jars if is_stored(home, noise(20_000, jar)[1000:1032])] == []
    outcome = home.undo()
    assert home.read("notes.txt") == "old\n", outcome.text


@thorough
def test_on_the_exact_path_only_what_changes_is_copied(project):
    project.write({"untouched": noise(MB), "read": noise(MB, 1), "a": "old\n"})
    project.change("cksum read > a")
    assert project.stored_bytes() < MB / 2
    assert (project.cli.home / "data/undo").stat().st_mode & 0o077 == 0


@on("unconfined", also=["exact"])
def test_a_session_suspended_while_it_copies_blocks_no_other(project, second_server, tmp_path):
    project.write({f"src/{number}": noise(200_000, number) for number in range(100)})
    before, resumed = project.tree(), threading.Event()
    with project.start("truncate -s 0 src/*", lambda _: resumed.wait(120) and "Done.") as process:
        try:
            eventually(lambda: project.stored_bytes() > MB)
            process.send_signal(signal.SIGSTOP)
            other = project.at(tmp_path / "other", second_server)
            empty = other.change("ls", "echo 1 > a")
            other.expect(other.undo(), 0, empty)
        finally:
            process.send_signal(signal.SIGCONT)
            resumed.set()
        project.finish(process)
    project.expect(project.undo(), 0, before)
