"""The real command, an HTTPS server, and policies that are signed as the docs say."""

import json
import os
import re
import shlex
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pegboard import Call
from support import eventually, need

DOCS = (Path(__file__).parents[3] / "docs" / "fleet.md").read_text()
MAKE_KEY, SIGN, CHECK = re.findall(r"```sh\n(.*?)```", DOCS, re.DOTALL)
SAMPLE = re.findall(r"```toml\n(.*?)```", DOCS, re.DOTALL)[0]
STRICT = 'network = false\n[allowed]\nsandbox = ["read-only"]\n'
HOUR = 3600


class Fleet(ThreadingHTTPServer):
    def __init__(self, cli, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cli, self.folder, self.body, self.fetches = cli, folder, None, 0
        self.go_on = threading.Event()
        self.go_on.set()
        self.shell(
            "openssl req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.pem -subj /CN=fleet "
            "-addext subjectAltName=IP:127.0.0.1"
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "tls.pem", folder / "tls.key")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/signed.toml"
        self.shell(MAKE_KEY)
        self.key = (folder / "public.pem").read_text().splitlines()[1]
        self.configure()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def shell(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.folder, check=True, capture_output=True)

    def configure(self, more="", **changes):
        table = {"url": f"{self.url}?token=hush", "keys": [self.key], **changes}
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        (self.folder / "managed.toml").write_text(f"[fleet]\n{lines}{more}")

    def publish(self, policy):
        (self.folder / "policy.toml").write_text(policy)
        self.shell(SIGN)
        self.body = (self.folder / "signed.toml").read_bytes()

    @property
    def copy(self):
        [path] = self.cli.home.glob("data/fleet-1/*.toml")
        return path

    def let_pass(self, seconds):
        for path in self.copy.parent.iterdir():
            os.utime(path, (time.time() - seconds,) * 2)

    def model(self):
        """The policies here differ in the model that they set."""
        shown = self.cli("config", "get", "model")
        return (shown.stdout + shown.stderr).strip()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        self.server.go_on.wait(60)
        self.send_response(200 if self.server.body else 503)
        self.send_header("Content-Length", str(len(self.server.body or b"")))
        self.end_headers()
        self.wfile.write(self.server.body or b"")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def fleet(cli, tmp_path):
    need("openssl")
    (folder := tmp_path / "admin").mkdir()
    view = [need("bwrap"), "--dev-bind", "/", "/", "--tmpfs", "/etc"]
    view += ["--ro-bind", folder, "/etc/pegboard", cli.program]
    cli.program = cli.write("../managed", f'#!/bin/sh\nexec {shlex.join(map(str, view))} "$@"\n')
    cli.program.chmod(0o755)
    cli.environ["SSL_CERT_FILE"] = str(folder / "tls.pem")
    with Fleet(cli, folder) as fleet:
        yield fleet
        fleet.go_on.set()
        fleet.shutdown()


def test_a_fetched_policy_binds_with_the_local_file_and_cannot_be_switched_off(cli, server, fleet):
    fleet.publish(f'serial = 1\n{STRICT}[plugins.permissions.deny]\ntools = ["grep"]\n')
    fleet.configure('[plugins.permissions.deny]\ntools = ["ls"]\n')
    refused = cli("exec", "--no-plugin", "fleet", "--sandbox", "workspace-write", "Go.")
    assert refused.returncode == 2
    assert f"{fleet.url} does not allow workspace-write" in refused.stderr
    server.script += [[Call("grep", {"pattern": "a"}), Call("ls", {"path": "."})], "Done."]
    assert "network is ignored" in cli("exec", "--config", "network=true", "Go.").stderr
    assert f"deny.tools `grep` ({fleet.url})" in server.results[0]
    assert "deny.tools `ls` (/etc/pegboard/managed.toml)" in server.results[1]
    assert fleet.fetches == 1


def test_a_valid_copy_serves_at_once_and_is_renewed_behind_the_start(fleet):
    fleet.publish('serial = 1\nmodel = "a/first"\n')
    assert "a/first" in fleet.model()
    fleet.publish('serial = 2\nmodel = "a/second"\n')
    fleet.let_pass(2 * HOUR)
    fleet.go_on.clear()
    assert "a/first" in fleet.model()
    eventually(lambda: fleet.fetches == 2)
    assert fleet.copy.with_suffix(".attempt").read_text() == ""  # It has not given up.
    fleet.go_on.set()
    eventually(lambda: fleet.copy.read_bytes() == fleet.body)
    assert "a/second" in fleet.model()


def test_what_is_older_forged_or_expired_never_replaces_the_copy(fleet):
    fleet.publish('serial = 5\nmodel = "a/kept"\n')
    assert "a/kept" in fleet.model()
    good = fleet.body
    fleet.let_pass(200 * HOUR)

    def assert_refused(reason):
        said = fleet.model()
        assert "the copy here is too old" in said
        assert reason in said
        assert "hush" not in said
        assert fleet.copy.read_bytes() == good

    for policy, reason in {
        "serial = 4\n": "older than 5",
        "serial = 5\n": "its serial is still 5",
        "serial = 6\nexpires = 2020-01-01T00:00:00Z\n": "expired on 2020-01-01 at 00:00:00 UTC",
    }.items():
        fleet.publish(policy)
        assert_refused(reason)
    fleet.body = good.replace(b"= 5", b"= 6")
    assert_refused("changed after it was signed")
    fleet.body = b"serial = 6\n"
    assert_refused("no signature")
    fleet.body = b"<!doctype html>"
    assert_refused("is a web page")
    fleet.body = b"# signature: \nserial = 6\n"
    assert_refused("empty or damaged signature")
    fleet.shell(MAKE_KEY)
    fleet.publish("serial = 6\n")
    assert_refused("another key")


def test_a_copy_serves_without_the_server_for_as_long_as_the_administrator_says(cli, server, fleet):
    fleet.configure(stale_hours=10)
    fleet.publish("serial = 1\n")
    fleet.model()
    fleet.body = None
    fleet.let_pass(9 * HOUR)
    fleet.model()
    eventually(fleet.copy.with_suffix(".attempt").read_text)
    server.script.append("Done.")
    warned = cli("exec", "Go.")
    assert warned.stdout == "Done.\n"
    assert "could not be renewed. The server answered with status 503." in warned.stderr
    for hours in (11, -24):
        fleet.let_pass(hours * HOUR)
        refused = cli("exec", "Go.")
        assert (refused.returncode, "the copy here is too old" in refused.stderr) == (2, True)
    fleet.let_pass(0)
    fleet.copy.write_bytes(fleet.copy.read_bytes() + b"network = true\n")
    assert "there is no valid copy here" in fleet.model()


def test_a_running_session_is_told_of_a_new_policy_and_reloads_it(server, fleet, repl):
    fleet.publish("serial = 1\n")
    terminal = repl()
    fleet.publish(f"serial = 2\n{STRICT}")
    fleet.let_pass(200 * HOUR)
    server.script.append("Done.")
    terminal.enter("Go.")
    terminal.wait_for("has changed. Restart")
    terminal.wait_for("Done.")
    terminal.enter("/reload")
    terminal.wait_for("read-only")


def test_the_local_file_bounds_a_mode_that_the_policy_sets(fleet):
    fleet.publish('serial = 1\nsandbox = "danger-full-access"\n')
    fleet.configure('[allowed]\nsandbox = ["read-only"]\n')
    assert "does not allow danger-full-access" in fleet.model()


def test_a_mistake_in_the_table_stops_the_run(fleet):
    for changes, reason in [
        ({"url": "http://127.0.0.1/policy"}, "must begin with https://"),
        ({"keys": ["ssh-ed25519 AAAA"]}, "Ed25519 public keys"),
        ({"stale_hour": 1}, "Did you mean stale_hours"),
    ]:
        fleet.configure(**changes)
        assert reason in fleet.model()
    for text, reason in [
        (f'[fleet]\nurl = "{fleet.url}"\nkey = ["{fleet.key}"]', "Did you mean keys"),
        (f'[feet]\nurl = "{fleet.url}"', "Did you mean fleet"),
        (f'[plugins.fleet]\nurl = "{fleet.url}"', "write [fleet]"),
    ]:
        (fleet.folder / "managed.toml").write_text(text)
        assert reason in fleet.model()
    assert fleet.fetches == 0


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ("netwrok = false", "Did you mean network"),
        ("[allowed]\nsandboxes = []", "Did you mean sandbox"),
        ("[plugins.permissions]\nexpires = 2999-01-01T00:00:00Z", "no key plugins.permissions.exp"),
        ('sandbox = "workspace-write"\n[allowed]\nsandbox = ["read-only"]', "does not allow"),
        ("[fleet]\nstale_hours = 1", "[fleet] belongs in"),
    ],
)
def test_a_policy_with_a_mistake_stops_runs_until_it_is_corrected(mistake, said, cli, fleet):
    fleet.publish('serial = 1\nmodel = "a/lax"\n')
    assert fleet.model() == "a/lax"
    fleet.publish(f"serial = 2\n{mistake}\n")
    fleet.let_pass(2 * HOUR)
    fleet.model()
    eventually(lambda: fleet.copy.read_bytes() == fleet.body)
    refused = cli("exec", "Go.")
    assert refused.returncode == 2
    assert said in refused.stderr
    assert "serial 2. The server has no newer one." in refused.stderr
    fleet.publish('serial = 2\nmodel = "a/corrected"\n')
    assert "its serial is still 2" in fleet.model()
    fleet.publish('serial = 3\nmodel = "a/corrected"\n')
    assert fleet.model() == "a/corrected"


def test_a_value_that_equals_nothing_is_a_mistake_like_any_other(cli, fleet):
    fleet.publish("serial = 1\nmax_steps = nan\n")
    assert "max_steps" in cli("exec", "Go.").stderr
    assert fleet.fetches == 1


def test_a_mistake_that_shows_only_in_a_session_is_corrected_too(cli, server, fleet):
    fleet.publish('serial = 1\n[plugins.permissions]\ndeny.domains = ["https://a.example/"]\n')
    assert "deny.domains cannot hold" in cli("exec", "Go.").stderr
    fleet.publish('serial = 2\nmodel = "antropic/opus"\n')
    assert "run the command again" in cli("exec", "Go.").stderr
    fleet.publish("serial = 3\n")
    fleet.let_pass(120)
    assert "no provider antropic" in cli("exec", "Go.").stderr
    eventually(lambda: fleet.copy.read_bytes() == fleet.body)
    server.script.append("Done.")
    assert cli("exec", "Go.").stdout == "Done.\n"


def test_a_users_own_mistake_does_not_wait_for_the_server(cli, fleet):
    fleet.publish(f"serial = 1\n{STRICT}")
    fleet.body = b"\xef\xbb\xbf" + fleet.body  # as some editors save it
    fleet.model()
    assert "Did you mean max_steps" in cli("exec", "--config", "max_step=1", "Go.").stderr
    assert "does not allow" in cli("exec", "--sandbox", "workspace-write", "Go.").stderr
    assert "cannot be disabled" in cli("plugins", "disable", "fleet").stderr
    assert fleet.fetches == 1


def policy_rows(cli, *options):
    ran = cli("doctor", "--json", *options)
    rows = (row for row in json.loads(ran.stdout) if row["section"] == "Policy")
    return ran.returncode, {row["name"]: (row["ok"], row["detail"]) for row in rows}


def test_doctor_names_the_policy_in_force_and_fetches_now(cli, fleet):
    fleet.publish('serial = 4\nexpires = 2999-01-02T03:04:05Z\nallowed.providers = ["antropic"]\n')
    fleet.model()
    fleet.body = None
    fleet.let_pass(HOUR / 2)
    _, rows = policy_rows(cli)
    assert (rows["address"], rows["serial"]) == ((True, fleet.url), (True, "4"))
    assert "0.5 hours ago" in rows["age"][1]
    assert rows["expires"] == (True, "2999-01-02 at 03:04:05 UTC")
    assert rows["renewal"] == (False, "The server answered with status 503.")
    assert rows["allowed.providers"][0] is False
    assert "Did you mean anthropic" in rows["allowed.providers"][1]
    fleet.publish('serial = 5\nmodel = "a/new"\n')
    assert "Serial 5 has been fetched" in policy_rows(cli)[1]["serial"][1]
    assert fleet.model() == "a/new"


def test_doctor_checks_a_policy_before_it_is_published(cli, fleet):
    fleet.publish("serial = 5\n")
    draft = fleet.folder / "policy.toml"
    for policy, said in {
        "serial = 6\n\nmax_step = 1": "policy.toml: line 3: there is no key max_step",
        'serial = 6\nplugins.permissions.deny.execute = ["a | b"]': "without operators",
        'serial = 6\nallowed.providers = ["antropic"]': "Did you mean anthropic",
        'serial = 6\nmodel = "antropic/opus"': "Did you mean anthropic",
        "serial = 5\nnetwork = false": "its serial is still 5",
        "network = false": "needs a whole number",
    }.items():
        draft.write_text(policy)
        status, rows = policy_rows(cli, "--policy", draft)
        assert status == 1
        assert said in " ".join(detail for ok, detail in rows.values() if not ok)
    draft.write_text(f"{SAMPLE}\n[plugins.memory]\nenabled = false\n")
    fleet.shell(SIGN)
    check = [*CHECK.split()[1:-1], fleet.folder / CHECK.split()[-1]]
    assert cli(*check).returncode == 0
    assert fleet.copy.read_bytes() == fleet.body
    fleet.shell(MAKE_KEY + SIGN)
    assert "signed with another key" in cli(*check).stdout
    (fleet.folder / "managed.toml").unlink()
    assert "Not checked" in cli(*check).stdout


def test_the_sample_policy_keeps_hosts_closed_whatever_the_user_allows(cli, server, fleet):
    host = f"127.0.0.1:{fleet.server_port}"
    allow = ["--config", f'plugins.permissions.allow.domains=["{host}", "*"]']
    allow += ["--config", "plugins.permissions.deny.domains=[]", "--yes"]
    curl = f"{need('curl')} -ksS https://{host}/"

    def hosts_reached(*calls):
        fleet.model()
        before = fleet.fetches
        server.script += [*calls, "Done."]
        assert cli("exec", *allow, "Go.").stdout == "Done.\n"
        return fleet.fetches - before

    calls = [Call("bash", {"command": curl}), Call("web_fetch", {"url": fleet.url})]
    fleet.publish("serial = 1\nnetwork = false\n")
    assert hosts_reached(*calls) == 2
    fleet.publish(SAMPLE)
    fleet.let_pass(200 * HOUR)
    assert hosts_reached(*calls, Call("bash", {"command": curl, "escalate": True})) == 0
    for way_out in ("--no-plugin=permissions", "--sandbox=danger-full-access"):
        assert cli("exec", way_out, "Go.").returncode == 2


def test_the_key_can_be_changed_in_the_order_that_the_docs_give(fleet):
    fleet.publish('serial = 1\nmodel = "a/first"\n')
    fleet.model()
    fleet.shell(MAKE_KEY)
    new_key = (fleet.folder / "public.pem").read_text()
    fleet.configure(keys=[fleet.key, new_key])
    fleet.publish('serial = 2\nmodel = "a/second"\n')
    assert fleet.model() == "a/first"
    fleet.configure(keys=[new_key])
    assert fleet.model() == "a/second"
