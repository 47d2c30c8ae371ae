"""Rules about paths bind commands too, or say that they cannot."""

import os
import uuid

import pytest

from pegboard.testing import call
from support import descendants, eventually, need


@pytest.fixture(autouse=True)
def _bubblewrap():
    need("bwrap")


@pytest.mark.parametrize("count", [600, 1500])
def test_a_denied_folder_is_hidden_whole_however_full_it_is(cli, start, count):
    for number in range(count):
        cli.write(f"customers/{number}.csv", "secret")
    cli.write("svc/api/.env", "secret")
    cli.write("svc/customers/a.csv", "secret")
    agent = start(rules='deny.read = ["customers/"]')
    assert agent.sh("echo ran; grep -rs 'secre[t]' .").startswith("ran\n[Exit status")


def test_many_matches_are_all_hidden_and_too_many_stop_commands_with_the_reason(cli, server):
    (cli.home / "config.toml").write_text('plugins.permissions.deny.read = ["*.pem"]')
    for number in range(600):
        cli.write(f"keys/{'long-name-' * 12}{number}.pem", "secret")
    cli.write("svc/deep/down/.env", "secret")
    assert cli("sandbox", "--", "sh", "-c", "echo ran; grep -Rs secret .").stdout == "ran\n"
    for number in range(900):
        cli.write(f"more/{number}.pem", "secret")
    server.script += [call("bash", command="echo ran"), "Done."]
    assert "No command can run: over 1,000 files" in cli("exec", "Go.").stderr
    assert "Name their folders in deny.read" in server.results[0]


def test_a_name_that_may_not_be_written_binds_every_command(cli, start):
    kept = [cli.write(name, "a\n") for name in ("src/a.py", "uv.lock", "lib/uv.lock", "b.exe")]
    cli.write("free.py", "a\n")
    agent = start(rules='deny.write = ["src/", "uv.lock"]\nunwritable_types = [".exe"]')
    script = "import os, sys; [open(p, 'w') for p in sys.argv[1:]]"
    for line in ("sed -i s/a/b/ $F", "rm $F", "mv $F c", f'python3 -c "{script}" $F'):
        for path in kept:
            assert not agent.works(f"F={path}; {line}")
    assert not agent.works("F=src; mv $F other || touch $F/new")
    assert [path.read_text() for path in kept] == ["a\n"] * 4
    assert agent.works("sed -i s/a/b/ free.py")


def test_a_bare_name_does_not_match_the_folders_above_the_project(cli, start):
    cli.workspace = cli.write("../src/customers/app/a.py", "a").parent.resolve()
    agent = start(rules='deny.write = ["src/"]\ndeny.read = ["customers/"]')
    assert agent.sh("cat a.py && touch b.py") == "a"
    assert not agent.call("write", path="c.py", content="").startswith("Refused")


def test_patterns_reach_outside_the_working_folder_and_into_skipped_ones(cli, start):
    for name in ("../Documents/tax/a.pdf", "node_modules/a/b.key", "api/deep/.env"):
        cli.write(name, "secret")
    for name in (".git/HEAD", "web/a"):
        cli.write(name, "")
    agent = start(
        "--cd", "web", rules='deny.read = ["~/Documents/**/*.pdf", "node_modules/**/*.key"]'
    )
    assert "secret" not in agent.sh("grep -Rhs 'secre[t]' ~/Documents ..")


def test_a_protected_file_that_the_user_deletes_leaves_no_folder_in_its_place(cli, start):
    lock = cli.write("app/uv.lock", "")
    agent = start(rules='deny.write = ["app/uv.lock"]')
    assert not agent.works("F=app/uv.lock; rm $F")
    lock.unlink()
    assert agent.sh("ls app") == "(no output)"


def test_outdated_sandboxes_end_with_their_last_job(cli, server):
    (cli.home / "config.toml").write_text('plugins.permissions.deny.read = ["*.pem"]')
    counts = []

    def count(request):
        if counts:
            eventually(lambda: len(descendants(process.pid)) <= counts[0])
        counts.append(len(descendants(process.pid)))
        return call("bash", command="true")

    job = call("bash", command="until [ -e go ]; do sleep 0.05; done; seq 3", background=True)
    server.script += [call("bash", command="true"), count, job]
    server.script += [call("bash", command=f"echo > {number}.pem") for number in range(8)]
    server.script += [call("bash", command="touch go"), call("job_output", job=1, wait=30)]
    server.script += [count, "Done."]
    process = cli.start("exec", "Go.")
    process.communicate()
    assert (process.returncode, len(counts)) == (0, 2)
    assert "1\n2\n3\n[Exit status 0]" in server.results[-2]


@pytest.mark.parametrize(
    ("options", "rule", "told"),
    [
        (("--no-plugin", "bubblewrap"), 'deny.read = ["*.pem"]', "past deny.read `*.pem`"),
        (("--no-plugin", "bubblewrap"), 'deny.write = ["src/"]', "past deny.write `src/`"),
        (("--sandbox", "danger-full-access"), 'deny.read = ["a"]', "`a`: there is no sandbox"),
        (("--config", "network=true"), 'deny.domains = ["a.test"]', "the network is open"),
        ((), 'deny.write = ["*.lock"]', "can create new files that match deny.write `*.lock`"),
        ((), 'deny.write = ["src/"]\ndeny.read = ["*.pem"]', None),
    ],
)
def test_a_rule_that_cannot_be_enforced_says_so_before_any_command(
    cli, server, options, rule, told
):
    cli.write("src/a.py", "")
    (cli.home / "config.toml").write_text(f"[plugins.permissions]\n{rule}")
    server.script.append("Done.")
    printed = cli("exec", *options, "Go.").stderr
    assert printed.count(told or "deny.") == bool(told)


@pytest.mark.parametrize("looked_first", [False, True])
def test_a_repository_can_be_cloned_into_the_empty_workspace(cli, start, looked_first):
    source = cli.write("../source/a.txt", "a").parent.resolve()
    identity = "-c user.name=t -c user.email=t@example.test"
    assert not os.system(f"cd {source} && git init -q && git add . && git {identity} commit -qm a")
    agent = start()
    if looked_first:
        assert not agent.works("mkdir -p .pegboard && touch .pegboard/config.toml")
    assert agent.works(f"git clone {source} .")
    assert (cli.workspace / "a.txt").read_text() == "a"
    assert not agent.works("git init -q; mkdir -p .pegboard && touch .pegboard/config.toml")


def test_a_command_that_could_change_a_path_under_an_ask_rule_is_asked_about(cli, start):
    cli.write("migrations/1.sql", "a\n")
    agent = start(rules='ask.write = ["migrations/"]')
    assert agent.sh("timeout 5 cat migrations/1.sql") == "a\n"
    for line in ("sed -i s/a/b/ migrations/1.sql", "env cp /dev/null migrations/2.sql"):
        assert "matches the rule ask.write" in agent.sh(line)


def test_removing_its_own_temporary_folders_needs_no_approval(cli, start):
    cli.write("src/a.py", "")
    agent, own = start(), f"/tmp/{uuid.uuid4().hex}"
    assert agent.works(f"mkdir -p {own}/a $TMPDIR/b/c $TMPDIR/clone/.git; ln -s $PWD $TMPDIR/link")
    assert agent.works(f'rm -rf {own}/* "$TMPDIR/b" && rm -r {own} && test ! -e {own}')
    for line in (
        *(
            "rm -rf $TMPDIR/link/src",
            "rm -rf $TMPDIR/clone",
            "rm -rf $TMPDIR/*",
            "rm -r $TMPDIR/l*/src",
        ),
        *("rm -rf $TMPDIR/b src", "TMPDIR=.; rm -rf $TMPDIR/src", f"rm -rf {cli.workspace}/src"),
    ):
        assert agent.sh(line).startswith("Refused")
