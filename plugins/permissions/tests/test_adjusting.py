"""What the user changes while a session runs, and what the model is told."""

import itertools
import subprocess

import pytest

from pegboard import ConfigError
from pegboard.testing import call
from support import need


@pytest.fixture(autouse=True)
def _bubblewrap():
    need("bwrap")


@pytest.fixture
def user(repl, server):
    """Somebody at the REPL, who types commands between turns."""

    class User:
        terminal, turns = None, itertools.count()

        def start(self, *options):
            self.terminal = repl(*options, columns=200, rows=50)

        def types(self, line, sees):
            self.terminal.enter(line)
            self.terminal.wait_for(sees)

        def turn(self, *calls, asked=None, answer=None):
            end = f"Ended {next(self.turns)}."
            server.script += [*calls, end]
            self.terminal.enter(f"Go on until {end[:-1].lower()}")
            if asked:
                self.terminal.wait_for(asked)
                self.asked = self.terminal.text
                self.terminal.send(answer)
            self.terminal.wait_for(end)
            self.terminal.wait_until_idle()
            return server.results[-len(calls) :]

    return User()


def sh(command):
    return call("bash", command=command)


def notes(server):
    texts = (each["content"] for each in server.requests[-1]["messages"] if each["role"] == "user")
    return " ".join(text for text in map(str, texts) if "<note>" in text)


def test_the_modes_and_the_network_change_for_the_next_command(cli, server, user):
    net = sh("echo ${http_proxy:+proxied}; touch a")
    user.start()
    assert user.turn(net) == ["proxied\n"]
    user.types("/permissions", "/permissions network on|off")
    user.types("/permissions network on", "Network   on")
    user.types("/permissions sandbox read-only", "Sandbox   read-only")
    (result,) = user.turn(net)
    assert ("proxied" in result, "Read-only file system" in result) == (False, True)
    assert "network is open. The user has made the sandbox read-only." in notes(server)
    user.types("/permissions approval always", "Approval  always")
    user.turn(sh("true"), asked="The approval mode is always", answer="y")
    user.types("/permissions sandbox none", "sandbox is one of read-only")
    user.types("/permissions netwrk on", "Did you mean network?")


def test_grants_are_listed_and_can_be_made_and_revoked(cli, user):
    user.start("--approval", "always")
    user.turn(sh("touch a"), asked="Allow bash?", answer="a")
    user.types("/permissions allow execute 'mkdir *'", "2  execute mkdir * (this session)")
    user.terminal.wait_for("1  execute touch * (in this project)")
    assert user.turn(sh("mkdir b && touch c")) == ["(no output)"]
    user.types("/permissions revoke 1", "1  execute mkdir * (this session)")
    assert "touch" not in (cli.home / "rules/saved.toml").read_text()
    user.turn(sh("touch again"), asked="touch again", answer="y")
    user.types("/permissions revoke 7", "Give the number of a grant")


def test_an_added_repository_can_be_written_is_protected_and_is_undone(cli, server, user):
    other = cli.write("../my library/a.txt", "old\n").parent.resolve()
    cli.write("../my library/.env", "secret")
    subprocess.run([need("git"), "init", "-q", other], check=True)
    change = sh(f"cd '{other}' && echo new > a.txt")
    user.start()
    assert "Read-only file system" in user.turn(change)[0]
    user.types("/add-dir ../my\\ library", f"can write in {other}")
    results = user.turn(change, sh(f"cd '{other}'; cat .env || touch .git/hooks/a"))
    assert ["Exit status" in result for result in results] == [False, True]
    assert f"The workspace is now {cli.workspace}, {other}." in notes(server)
    assert (other / "a.txt").read_text() == "new\n"
    user.types("/add-dir ../missing", "missing is not a folder")
    user.types(f"/add-dir {cli.home}", "is hidden or protected")
    user.terminal.child.close(force=True)
    assert cli("undo", "--yes").returncode == 0
    assert (other / "a.txt").read_text() == "old\n"


def test_a_write_outside_offers_its_repository_but_never_the_home_folder(cli, user):
    other = cli.write("../other/.git/HEAD", "").parents[1].resolve()
    user.start()
    write = call("write", path="../other/src/a.py", content="a")
    results = user.turn(write, sh("touch ../other/b"), asked=f"add {other} to the", answer="d")
    assert (results[1], (other / "src/a.py").read_text()) == ("(no output)", "a")
    home = other.parent
    user.turn(call("write", path="~/notes", content="a"), asked=f"{home}/notes.", answer="y")
    assert f"add {home} to" not in user.asked


def test_the_commands_work_without_a_terminal_too(cli):
    assert "Sandbox   workspace-write" in cli("exec", "/permissions").stdout


@pytest.mark.parametrize(
    "line",
    [
        *("/permissions network on", "/permissions sandbox danger-full-access"),
        *("/permissions approval never", "/permissions allow domains a.test"),
        *("/add-dir ..", "/reveal .env"),
    ],
)
def test_the_administrators_limits_hold(rig, tmp_path, monkeypatch, line):
    (managed := tmp_path / "managed.toml").write_text("""
        network = false
        add_dirs = []
        allowed = {sandbox = ["workspace-write"], approval = ["on-request"]}
        plugins.permissions = {reveal = [], allow = {domains = []}}""")
    monkeypatch.setattr("pegboard._plugins.managed.PATH", managed)
    rig.write(".env", "secret")
    session = rig.start("bash", "permissions", "bubblewrap", allow_all=False)
    before = session.limits.in_force
    with pytest.raises(ConfigError, match=r"managed\.toml"):
        rig.command(line)
    assert (session.limits.in_force, session.approval) == (before, "on-request")
    blocked = rig.call("bash", command="touch /usr/a").text
    assert ("may have blocked" in blocked, "escalate" in blocked) == (True, False)


def test_the_model_is_told_of_a_hidden_env_file_and_one_key_reveals_it(cli, server, user):
    for name in (".env", "web/.env.local"):
        cli.write(name, f"VALUE={name}\n")
    cli.write(
        "load.sh", 'for f in .env web/.env.local; do test -f $f && . ./$f; echo "[$VALUE]"; done'
    )
    load = sh("sh load.sh")
    user.start()
    first, second = user.turn(load, load)
    assert "[Hidden from commands, which get no variables from them: .env, web/.env.local." in first
    assert second == "[]\n[]\n"
    (failed,) = user.turn(sh("false"))
    assert failed.endswith("\n[Hidden, in case it matters: .env, web/.env.local]")
    user.terminal.wait_for("Commands cannot read .env, web/.env.local. To let them, type /reveal.")
    read, loaded = user.turn(call("read", path=".env"), load, asked="Reveal .env?", answer="y")
    assert ("VALUE=.env" in read, loaded) == (True, "[.env]\n[.env]\n")
    assert "from now on can read .env." in notes(server)

    user.types("/reveal", "Reveal web/.env.local?")
    user.terminal.send("y")
    user.terminal.wait_for("Revealed for this session")
    assert user.turn(load) == ["[.env]\n[web/.env.local]\n"]
    user.types("/permissions revoke 1", "1  reveal web/.env.local")
    assert user.turn(load) == ["[]\n[web/.env.local]\n"]


def test_what_a_rule_denies_is_not_offered_and_a_no_is_not_asked_again(cli, user):
    for name in (".env", ".env.production"):
        cli.write(name, "secret")
    user.start("--config", 'plugins.permissions.deny.read=[".env.production"]')
    reads = [call("read", path=name) for name in (".env.production", ".env", ".env")]
    results = user.turn(*reads, asked="Reveal .env?", answer="n")
    assert all(result.startswith("Refused: the sandbox hides") for result in results)
    user.types("/reveal .env.production", "or a rule denies it")


def test_the_prompt_says_how_things_work_and_escalate_is_hinted_only_where_it_could_be(
    cli, server, user
):
    cli.write(".git/HEAD", "")
    user.start()
    assert "escalate set to" in user.turn(sh("touch /usr/a"))[0]
    prompt = server.requests[0]["messages"][0]["content"]
    assert "network off" not in prompt
    for topic in ("Network:", "Git:", "server", "/tmp is writable", ".env", "caches", "Shell: /"):
        assert topic in prompt

    user.start("--agent", "review")
    (result,) = user.turn(sh("touch a"))
    assert ("may have blocked" in result, "escalate" in result) == (True, False)
