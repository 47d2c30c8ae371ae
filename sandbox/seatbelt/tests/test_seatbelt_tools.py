"""What commands are given on macOS, shown under Landlock with stand-ins for Apple's folders."""

import os
import subprocess
import sys

import pytest

import pegboard_seatbelt
from pegboard_seatbelt._tools import SHIMS, USER_FOLDERS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="macOS runs the real thing")


@pytest.fixture
def folders(rig, tmp_path, monkeypatch):
    """The user's folders for temporary files and caches, once a session has started."""
    made = {key: tmp_path / name for key, name in zip(USER_FOLDERS, "TC", strict=True)}
    for folder in made.values():
        folder.mkdir()
    monkeypatch.setattr(pegboard_seatbelt, "ON_MACOS", True)
    monkeypatch.setattr(os, "confstr", lambda key: f"{made[key]}/")
    rig.environ |= {"PATH": "/preferred:/usr/bin:/bin", "JAVA_TOOL_OPTIONS": "-Xmx1g"}
    rig.start("bash", "landlock", "seatbelt")
    return list(made.values())


def test_commands_write_only_the_sessions_part_of_the_users_folders(rig, folders):
    for folder in folders:
        own = rig.call("bash", command=f"touch {folder}/$DIRHELPER_USER_DIR_SUFFIX/module")
        shared = rig.call("bash", command=f"touch {folder}/module")
        assert (own.status, shared.status) == ("ok", "error")
    rig.stop()
    assert [list(folder.iterdir()) for folder in folders] == [[], []]


def test_the_users_own_programs_and_options_come_first(rig, folders):
    printed = rig.call("bash", command="echo $PATH $JAVA_TOOL_OPTIONS; touch $xcrun_db").text
    assert printed.strip() == (
        f"/preferred:{SHIMS}:/usr/bin:/bin -Xmx1g -Djava.net.preferIPv4Stack=true"
    )


def test_the_model_is_told_why_a_certificate_could_not_be_checked(rig, folders):
    failed = rig.call("bash", command="echo 'tls: x509: OSStatus -26276'; exit 1")
    assert "system_certificates = true" in failed.text


@pytest.mark.parametrize(
    ("typed", "passed"),
    [
        ("mktemp", ["/own temp/tmp.XXXXXXXXXX"]),
        ("mktemp -qd", ["-q", "-d", "/own temp/tmp.XXXXXXXXXX"]),
        ("mktemp -d -t 'my app'", ["-d", "/own temp/my app.XXXXXXXXXX"]),
        ("mktemp -d 'a b.XXX'", ["-d", "a b.XXX"]),
        ("mktemp -p here", ["-p", "here"]),
        ("mktemp --directory", ["--directory"]),
        ("swift build", ["build", "--disable-sandbox"]),
        ("swift run app 'a b'", ["run", "--disable-sandbox", "app", "a b"]),
        ("swift package --version", ["package", "--version"]),
        ("swift script.swift", ["script.swift"]),
    ],
)
def test_what_a_shim_passes_to_apples_program(tmp_path, typed, passed):
    name = typed.split()[0]
    assert os.access(SHIMS / name, os.X_OK)
    shim = (SHIMS / name).read_text().replace(f"/usr/bin/{name}", r"printf '%s\n'")
    (tmp_path / name).write_text(shim)
    environ = {"PATH": os.defpath, "TMPDIR": "/own temp/"}
    printed = subprocess.check_output(f"sh {typed}", shell=True, cwd=tmp_path, env=environ)
    assert printed.decode().splitlines() == passed
