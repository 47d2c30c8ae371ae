import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from pegboard.testing import call
from support import need

pytestmark = pytest.mark.preloaded


@pytest.fixture(autouse=True)
def _bubblewrap():
    need("bwrap")


@pytest.fixture
def users():
    """A folder that the user has in /tmp."""
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="notes ") as folder:
        Path(folder, "a.txt").write_text("the user's\n")
        yield Path(folder)


def sh(command):
    return call("bash", command=command)


def run(cli, server, *steps, options=()):
    server.script += [*steps, "Done."]
    done = cli("exec", *options, "Go.")
    assert done.returncode == 0, done.stderr
    return server.results


@pytest.mark.parametrize("mode", ["workspace-write", "read-only"])
@pytest.mark.parametrize("folder", ["/tmp", "/tmp/new/deep", "$TMPDIR", "${TMPDIR}"])
def test_a_temporary_file_is_there_for_commands_and_file_tools_alike(cli, server, folder, mode):
    name = f"{folder}/{uuid.uuid4().hex}"
    results = run(
        cli,
        server,
        call("write", path=f"{name}.py", content="print('from the tool')\n"),
        sh(f"python3 {name}.py > {name}.out && ln -s {name}.out {name}.link"),
        call("read", path=f"{name}.link"),
        call("edit", path=f"{name}.out", old_string="tool", new_string="edit"),
        sh(f"cat {name}.out"),
        call("grep", pattern="edit", path=f"{name}.out"),
        options=("--sandbox", mode),
    )
    assert "from the tool" in results[2]
    assert results[4] == "from the edit\n"
    assert "from the edit" in results[5]
    assert os.listdir(cli.workspace) == []
    assert not os.path.exists(f"{name}.py")


def test_tools_call_a_file_in_tmp_what_commands_call_it(cli, server):
    folder = f"/tmp/{uuid.uuid4().hex}"
    results = run(
        cli,
        server,
        call("write", path=f"{folder}/x.js", content="needle\n"),
        sh(f"cp {folder}/x.js {folder}/y.js"),
        call("grep", pattern="needle", path=folder),
        call("read", path=f"{folder}/missing"),
        call("ls"),
    )
    assert results[0] == f"Created {folder}/x.js."
    assert results[2] == f"{folder}/x.js:1:needle\n{folder}/y.js:1:needle"
    assert results[3].startswith(f"{folder}/missing does not exist.")
    assert ".pegboard" not in results[4]


def test_a_name_with_a_dollar_is_otherwise_an_ordinary_name(cli, server):
    run(cli, server, *(call("write", path=p, content="a") for p in ("$id/a", "$TMPDIRS/a")))
    assert sorted(os.listdir(cli.workspace)) == ["$TMPDIRS", "$id"]


def test_the_users_files_can_be_read_as_they_are_and_not_changed(cli, server, users):
    cli.write("place", str(users))
    late = Path(f"{users}.late")

    def save_another(request):
        late.write_text("saved later")
        return sh('cat "$(cat place).late"')

    try:
        results = run(
            cli,
            server,
            sh('cat "$(cat place)/a.txt"; echo x > "$(cat place)/a.txt"'),
            sh(f"cp -r '{users}' copy && find '{users}' -type f"),
            sh(f"echo x > '{users}/a.txt' || mv '{users}' /tmp/other || touch '{users}/b'"),
            call("read", path=f"{users}/a.txt"),
            call("write", path=f"{users}/a.txt", content="x"),
            save_another,
        )
    finally:
        late.unlink(missing_ok=True)
    assert results[0].startswith("the user's\n")
    assert "Read-only file system" in results[0]
    assert results[1] == f"{users}/a.txt\n"
    assert not (cli.workspace / "copy").is_symlink()
    assert "[Exit status 1]" in results[2]
    assert "the user's" in results[3]
    assert results[4].startswith("Refused")
    assert results[5] == "saved later"
    assert {path.name: path.read_text() for path in users.iterdir()} == {"a.txt": "the user's\n"}


@pytest.mark.parametrize("mode", ["workspace-write", "read-only"])
def test_a_workspace_right_in_tmp_keeps_its_path_and_its_secrets(cli, users, mode):
    (users / ".env").write_text("secret")
    cli.workspace = users
    line = 'pwd -P; touch b; cat a.txt .env; grep -rs secret /tmp/.host/"${PWD#/tmp/}"'
    ran = cli("sandbox", "--sandbox", mode, "--", "sh", "-c", line)
    assert ran.stdout == f"{users}\nthe user's\n"
    assert (users / "b").exists() == (mode == "workspace-write")


def test_the_private_folder_cannot_be_swapped_for_a_link(cli, server):
    swap = "mv $TMPDIR/.tmp $TMPDIR/old; rmdir $TMPDIR/.tmp; ln -sT $HOME $TMPDIR/.tmp; touch .env"
    run(cli, server, sh(swap), sh("touch /tmp/escaped"))
    assert not (cli.workspace.parent / "escaped").exists()


def test_a_sub_agent_shares_its_parents_tmp(cli, server):
    name = f"/tmp/{uuid.uuid4().hex}"
    task = call("task", agent="explore", prompt="Look.")
    results = run(cli, server, task, sh(f"echo found > {name}"), "See it.", sh(f"cat {name}"))
    assert results[-1] == "found\n"


def test_the_users_entries_may_change_their_kind_or_give_up_their_name(cli, server, users):
    named, unnamed = Path(f"{users}.named"), Path(f"{users}.other")

    def make_it_a_folder(request):
        named.unlink()
        named.mkdir()
        return sh(f"test -d '{named}' && echo folder")

    def remove_both(request):
        named.rmdir()
        unnamed.unlink()
        return call("write", path=str(named), content="the ")

    named.write_text("file\n")
    unnamed.touch()
    write = call("write", path=str(unnamed), content="agent's")
    steps = (sh(f"cat '{named}'"), make_it_a_folder, remove_both, write)
    results = run(cli, server, *steps, sh(f"cat '{named}' '{unnamed}'"))
    assert (results[0], results[1], results[-1]) == ("file\n", "folder\n", "the agent's")


@pytest.mark.parametrize("mode", ["workspace-write", "read-only"])
def test_the_sandbox_outlasts_a_growing_log_and_a_sub_agent(cli, server, users, mode):
    log, which = Path(f"{users}.log"), "readlink /proc/self/ns/pid; cut -d' ' -f22 /proc/1/stat"

    def append(request):
        log.write_text("more")
        return sh(which)

    log.touch()
    task = call("task", agent="explore", prompt="Look.")
    try:
        steps = (sh(f"cat '{log}'; {which}"), append, task, sh("true"), "Seen.", sh(which))
        results = run(cli, server, *steps, options=("--sandbox", mode))
    finally:
        log.unlink()
    assert results[0].startswith("pid:")
    assert results[0] == results[1] == results[-1]


@pytest.mark.parametrize("cleaned", ["", "/.tmp"])
def test_commands_go_on_after_the_sessions_folder_is_cleaned_away(cli, server, cleaned):
    def clean(request):
        shutil.rmtree((cli.workspace / "place").read_text().strip() + cleaned)
        return sh("mktemp -p /tmp > a && mktemp > b && echo made")

    assert run(cli, server, sh("echo $TMPDIR > place"), clean)[-1] == "made\n"
