"""What can be checked without macOS. The contract suite tries the profile for real."""

import re
from pathlib import Path

from pegboard import SandboxPolicy
from pegboard_seatbelt import Seatbelt

WORK = Path('/Users/a/my "work") (allow default')


def wrapped(system_certificates=False, **more):
    policy = SandboxPolicy(
        cwd=WORK,
        temp=Path("/private/tmp/t"),
        writable=(WORK,),
        read_only=(WORK / "deep/.git",),
        hidden=(WORK / ".env", Path("/Users/a/data")),
        visible=(Path("/Users/a/data/skills"),),
        **more,
    )
    with Seatbelt(Path("/unused"), system_certificates).wrap(["-odd", "argument"], policy) as argv:
        assert argv[:2] + argv[-3:] == ["/usr/bin/sandbox-exec", "-p", "--", "-odd", "argument"]
        assert set(argv[3:-3:2]) == {"-D"}
        return re.sub(";.*", "", argv[2]), dict(each.split("=", 1) for each in argv[4:-3:2])


def test_the_profile_denies_by_default_and_holds_no_path_of_the_users():
    profile, parameters = wrapped(network=True)
    assert profile.split()[:4] == ["(version", "1)", "(deny", "default)"]
    assert profile.count("(") == profile.count(")")
    assert "Users" not in profile
    assert set(re.findall(r'\(param "(\w+)"\)', profile)) == parameters.keys()


def test_deeper_paths_come_later_and_folders_above_a_protected_one_stay_put():
    profile, parameters = wrapped()
    names = {Path(path): name for name, path in parameters.items()}
    spelt = re.sub(r'\(param "(\w+)"\)', lambda found: parameters[found[1]], profile)
    hiding = spelt.index("(deny file-read* file-write* (subpath /Users/a/data))")
    assert hiding < spelt.index("(allow file-read* (subpath /Users/a/data/skills))")
    order = [
        f"(allow file-read* file-write* (subpath {WORK}))",
        f"(deny file-read* file-write* (subpath {WORK}/.env))",
        f"(deny file-write* (subpath {WORK}/deep/.git))",
        f"(deny file-write-unlink (literal {WORK}/deep))",
    ]
    assert sorted(order, key=spelt.index) == order
    assert Path("/Users/a") not in names


def test_the_network_is_named_only_when_it_is_on():
    assert "(remote ip" not in wrapped()[0]
    assert "trustd" not in wrapped()[0]
    assert "(remote ip" in wrapped(network=True)[0]


def test_servers_may_listen_and_only_the_policys_ports_are_reached():
    profile, _ = wrapped(ports=(5432, 50001))
    assert '(allow network-bind network-inbound (local tcp "localhost:*"))' in profile
    outbound = re.findall(r"network-outbound \((\w+ (?!unix-socket).*?)\)", profile)
    assert outbound == ['remote tcp "localhost:5432"', 'remote tcp "localhost:50001"']


def test_the_certificate_service_needs_consent_and_opens_no_network():
    assert "trustd" not in wrapped(ports=(50001,))[0]
    assert "trustd" in wrapped(network=True)[0]
    profile, _ = wrapped(system_certificates=True)
    assert ("trustd" in profile, "(remote ip" in profile) == (True, False)


def test_a_scratch_folder_is_writable_and_stays_put_and_its_parent_is_not_named():
    own = "/private/var/folders/a/b/C/own"
    profile, parameters = wrapped(scratch=(Path(own),))
    spelt = re.sub(r'\(param "(\w+)"\)', lambda found: parameters[found[1]], profile)
    writable = spelt.index(f"(allow file-read* file-write* (subpath {own}))")
    assert writable < spelt.index(f"(deny file-write-unlink (literal {own}))")
    assert spelt.count("/var/folders") == spelt.count(own)
