import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pegboard.testing import call
from support import eventually, lacking, need

pytestmark = pytest.mark.preloaded

LANDLOCK_ALONE = ("--no-plugin", "bubblewrap")


@pytest.fixture(autouse=True)
def home(cli):
    need("bwrap")
    cli.write("../.cache/tool/old", "the user's\n")
    cli.write("../.cargo/config.toml", "# the user's\n")
    return cli.workspace.parent


def sh(cli, line, *options):
    return cli("sandbox", *options, "--", "sh", "-c", line)


def contents(folder):
    return {path: path.is_file() and path.read_text() for path in folder.rglob("*")}


def test_commands_see_the_users_stores_and_their_changes_last_for_the_project_alone(cli, home):
    before = contents(home / ".cache")
    change = "cd ~/.cache/tool && cat old && echo new > new && rm old && mkdir $GOPATH/pkg"
    assert sh(cli, change).stdout == "the user's\n"
    assert sh(cli, "ls ~/.cache/tool; ls $GOPATH").stdout == "new\npkg\n"
    assert contents(home / ".cache") == before
    assert not (home / "go").exists()

    (other := home / "other").mkdir()
    assert sh(cli, "ls ~/.cache/tool; ls $GOPATH", "--cd", other).stdout == "old\n"


def test_two_sessions_at_once_share_the_files_and_their_locks(cli):
    hold = "cd ~/.cache; test ! -e b && exec flock lock sh -c 'echo ready; read go; cat b'"
    with cli.start("sandbox", "--", "sh", "-c", hold, stdin=subprocess.PIPE) as first:
        assert first.stdout.readline() == "ready\n"
        second = sh(cli, "cd ~/.cache; echo from the second > b; flock -n lock echo unlocked")
        assert (second.stdout, second.returncode) == ("", 1)
        refused = cli("caches", "clear")
        assert (refused.returncode, "in use" in refused.stderr) == (1, True)
        assert first.communicate("\n")[0] == "from the second\n"
    assert sh(cli, "cat ~/.cache/b").stdout == "from the second\n"


def test_what_the_user_installs_between_turns_is_seen(cli, server, repl):
    look = call("bash", command="cat ~/.cache/browser ~/.npm/package")
    server.script += [look, "Missing.", look, "Found."]
    terminal = repl("Look.")
    terminal.wait_for("Missing.")
    cli.write("../.cache/browser", "a browser, ")
    cli.write("../.npm/package", "a package")
    terminal.enter("Look again.")
    terminal.wait_for("Found.")
    assert server.results[-1] == "a browser, a package"


def test_commands_go_on_when_the_user_deletes_a_store_or_all_caches(cli, server, home):
    def after(change, command):
        return lambda request: (change(), call("bash", command=command))[1]

    def renew():
        shutil.rmtree(home / ".cache")
        cli.write("../.cache/fresh", "")

    def delete_all():
        kept = cli.home / "cache/caches-1"
        # Root could delete a folder of any mode.
        assert all(each.stat().st_mode & 0o700 == 0o700 for each in kept.glob("**/"))
        shutil.rmtree(kept)

    server.script += [
        call("bash", command="ls ~/.cache"),
        after(renew, "ls ~/.cache"),
        after(lambda: shutil.rmtree(home / ".cargo"), "mkdir $CARGO_HOME/a && echo kept"),
        after(delete_all, "mkdir ~/.cache/a $GOPATH/a && echo kept"),
        "Done.",
    ]
    cli("exec", "Go.")
    assert server.results == ["tool\n", "fresh\n", "kept\n", "kept\n"]
    assert len(list(cli.home.glob("cache/caches-1/*/project"))) == 1


def test_a_credential_that_the_user_moves_out_of_a_store_does_not_linger(cli, server, home):
    cli.write("../.cargo/credentials.toml", "secret")
    cli.write("../.cache/private/key", "secret")
    (cli.home / "config.toml").write_text('plugins.permissions.deny.read = ["~/.cache/private"]')
    cli.write("look.sh", "cat ~/.cargo/credentials.toml ~/.cache/private/key")
    look = call("bash", command="sh look.sh")

    def log_out(request):
        (home / ".cargo/credentials.toml").unlink()
        (home / ".cache/private").rename(home / ".ssh")
        return look

    server.script += [look, log_out, "Done."]
    cli("exec", "Go.")
    assert [result.count("cat: ") for result in server.results] == [2, 2]


def test_the_file_tools_read_what_commands_have_fetched_and_cannot_change_it(cli, server):
    fetch = "mkdir ~/.cargo/src && echo 'fn fetched()' > ~/.cargo/src/lib.rs"
    server.script += [
        call("bash", command=fetch),
        call("read", path="~/.cargo/src/lib.rs"),
        call("grep", pattern="fetched", path="~/.cargo/src"),
        call("write", path="~/.cargo/src/lib.rs", content=""),
        "Done.",
    ]
    cli("exec", "Go.")
    assert ["fn fetched()" in result for result in server.results] == [False, True, True, False]
    assert server.results[-1].startswith("Refused")


def test_the_model_is_told_that_a_program_which_it_installs_is_not_the_users(cli, server, home):
    cli.write("../.local/bin/theirs", "")
    lines = ("cp /bin/true ~/.local/bin/a", "install -D /bin/true $GOPATH/bin/b", "ls ~/.local/bin")
    server.script += [*(call("bash", command=line) for line in lines), "Done."]
    cli("exec", "Go.")
    assert [result.partition("not for the user")[2] for result in server.results] == [
        ": a.]",
        ": b.]",
        "",
    ]
    assert os.listdir(home / ".local/bin") == ["theirs"]


def test_poetry_can_save_a_setting_where_the_user_has_none(cli):
    poetry = Path(__file__).parents[3] / ".tools/poetry/bin/poetry"
    if not poetry.exists():
        lacking("run .ci/toolchains to install Poetry")
    cli.write("pyproject.toml", "[tool.poetry]\npackage-mode = false")
    assert sh(cli, f"{poetry} config virtualenvs.in-project true --local").returncode == 0
    assert "in-project = true" in (cli.workspace / "poetry.toml").read_text()


def test_what_is_hidden_or_protected_in_a_store_stays_so(cli, home):
    cli.write("../.cargo/credentials.toml", "secret")
    cli.write("../.cache/huggingface/token", "secret")
    (cli.home / "config.toml").write_text('plugins.permissions.deny.write = ["~/.cache/tool"]')
    line = "mv ~/.cache/huggingface ~/.cache/moved; grep -Rs 'secre[t]' ~; touch ~/.cache/tool/a"
    ran = sh(cli, line)
    assert (ran.stdout, ran.returncode) == ("", 1)


@pytest.mark.parametrize("options", [LANDLOCK_ALONE, ("--config", "plugins.caches.layer=false")])
def test_without_layers_the_writes_are_still_kept(cli, home, options):
    cli.write("../.cache/ms-playwright/chromium-1/chrome", "a browser\n")
    before = contents(home / ".cache")
    assert sh(cli, "echo kept > $XDG_CACHE_HOME/a", *options).returncode == 0
    line = "cd $XDG_CACHE_HOME; cat a ms-playwright/*/chrome $CARGO_HOME/config.toml"
    assert sh(cli, line, *options).stdout == "kept\na browser\n# the user's\n"
    assert sh(cli, "touch $XDG_CACHE_HOME/ms-playwright/*/a ~/.cache/a", *options).returncode
    assert contents(home / ".cache") == before


def test_more_folders_can_be_named_and_a_tools_own_variable_is_followed(cli, home):
    for name in ("odd, name: here/a", "uv/a"):
        cli.write(f"../{name}", "")
    cli.environ["UV_CACHE_DIR"] = str(home / "uv")
    (cli.home / "config.toml").write_text('plugins.caches.folders = ["~/odd, name: here", "~/no"]')
    ran = sh(cli, "touch ~/odd*/a ~/'odd, name: here/b' $UV_CACHE_DIR/b && ls ~/odd* | xargs")
    assert ran.stdout == "a b\n"
    assert f"{home}/no is in plugins.caches.folders, but it is not a folder" in ran.stderr
    assert not list(home.glob("[ou]*/b"))


def test_the_caches_can_be_shown_and_cleared(cli):
    sh(cli, "mkdir -p $GOPATH/a && head -c 3000000 /dev/zero > $GOPATH/a/b && chmod -R a-w $GOPATH")
    (row,) = json.loads(cli("caches", "--json").stdout)
    assert (row["name"], row["bytes"] // 1_000_000) == (str(cli.workspace), 3)
    assert f"{cli.workspace} (go 2.9 MiB)" in cli("caches").stdout
    assert cli("caches", "clear").returncode == 0
    assert os.listdir(cli.home / "cache/caches-1") == []
    assert sh(cli, "ls $GOPATH ~/.cache/tool").stdout.split().count("old") == 1


def test_past_the_limit_the_longest_unused_project_goes_first_and_the_user_is_told(cli, home):
    (cli.home / "config.toml").write_text("plugins.caches.max_gib = 0.005")

    def download(name, megabytes):
        (home / name).mkdir()
        line = f"head -c {megabytes}000000 /dev/zero > ~/.cache/blob"
        told = sh(cli, line, "--cd", home / name).stderr
        return told, [
            os.path.basename(row["name"]) for row in json.loads(cli("caches", "--json").stdout)
        ]

    assert download("a", 2) == ("", ["a"])
    assert download("b", 2) == ("", ["b", "a"])
    told, kept = download("c", 2)
    assert (f"cleared for {home / 'a'}." in told, kept) == (True, ["c", "b"])
    told, kept = download("d", 9)
    assert (f"cleared for {home / 'd'}." in told, kept) == (True, ["c", "b"])
    eventually(lambda: len(os.listdir(cli.home / "cache/caches-1")) == 2)


@pytest.mark.parametrize("value", ["0", "-1", "nan", "'20 GB'"])
def test_a_senseless_limit_is_an_error(cli, value):
    (cli.home / "config.toml").write_text(f"[plugins.caches]\nmax_gib = {value}")
    ran = cli("caches")
    assert (ran.returncode, "max_gib" in ran.stderr) == (2, True)


def test_a_read_only_agent_runs_a_strict_pytest_and_leaves_nothing_behind(cli, server):
    cli.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    cli.write("test_a.py", "def test_a(cache): cache.set('a/b', 1)")
    (cli.workspace / "node_modules").mkdir()
    cli.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    before = contents(cli.workspace)
    server.script += [
        call("bash", command=f"{sys.executable} -m pytest -q"),
        call("bash", command="cd node_modules; touch .vite-temp/a && rm .vite-temp/a && ! touch a"),
        "Done.",
    ]
    cli("exec", "--agent", "review", "Go.")
    assert "1 passed" in server.results[0]
    assert not any("Exit status" in result for result in server.results)
    assert contents(cli.workspace) == before


@pytest.mark.parametrize(("ignored", "is_writable"), [("/coverage\r\n", True), ("dist\n", False)])
def test_a_read_only_agent_can_write_jests_report_if_git_ignores_it(
    cli, server, ignored, is_writable
):
    cli.write("node_modules/jest/package.json", "{}")
    cli.write(".gitignore", ignored)
    server.script += [
        call("bash", command="mkdir -p coverage/a; touch coverage/a/b other"),
        "Done.",
    ]
    cli("exec", "--agent", "plan", "Go.")
    assert (cli.workspace / "coverage/a/b").exists() == is_writable
    assert not (cli.workspace / "other").exists()
