"""Which hosts one question covers, given the tools' own config files."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pegboard_permissions._network.proxy_settings import point_at_proxy
from pegboard_permissions._network.registries import registry_of
from pegboard_permissions._network.upstream import UpstreamError, upstream_for

PYPI, NPM = "files.pythonhosted.org", "registry.npmjs.org, registry.yarnpkg.com, repo.yarnpkg.com"
MIRROR = """<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors>
<!-- <mirror><url>https://old.test</url></mirror> -->
<mirror><url>http://0.0.0.0/</url><blocked>true</blocked></mirror>
<mirror><url>https://a.test/maven</url></mirror></mirrors></settings>"""


@pytest.fixture
def covered(rig, tmp_path):
    rig.environ = {"HOME": str(tmp_path), "PEGBOARD_HOME": str(rig.home)}
    session = rig.start()

    def covered(name, content, host="a.test", port=443):
        path = tmp_path / name[2:] if name.startswith("~/") else rig.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
        registry = registry_of(session, host, port)
        return registry and str(registry).removeprefix("the registry for ")

    return covered


@pytest.fixture(autouse=True)
def _no_system_files(monkeypatch):
    from pegboard_permissions._network import indexes

    def files(*arguments):
        return (path for path in real(*arguments) if not path.is_relative_to("/etc"))

    real = indexes._files
    monkeypatch.setattr(indexes, "_files", files)


@pytest.mark.parametrize(
    ("name", "content", "wanted"),
    [
        (
            "~/.pip/pip.conf",
            "\ufeff[global]\r\nindex-url=https://a.test\r\n",
            f"PyPI: a.test, {PYPI}",
        ),
        ("~/.pip/pip.conf", "[global]\nindex-url: https://a.test", f"PyPI: a.test, {PYPI}"),
        (
            "~/.config/pip/pip.conf",
            "[install]\nextra-index-url =\n  https://a.test\n  http://127.0.0.1:81",
            f"PyPI: a.test, pypi.org, {PYPI}, localhost:81",
        ),
        (
            "~/.config/uv/uv.toml",
            '[[index]]\nurl = "https://a.test"\ndefault = true',
            f"PyPI: a.test, {PYPI}",
        ),
        (
            "pyproject.toml",
            '[project.urls]\nhome = "https://b.test"\n[[tool.uv.index]]\nurl = "https://a.test"',
            f"PyPI: a.test (named in pyproject.toml), pypi.org, {PYPI}",
        ),
        ("~/.npmrc", "; registry=https://b.test\nregistry = https://a.test/\n", "npm: a.test"),
        (
            "~/.npmrc",
            "@acme:registry=https://a.test\n//a.test/:_authToken=x",
            f"npm: a.test, {NPM}",
        ),
        ("~/.yarnrc", 'registry "https://a.test"', "npm: a.test"),
        ("~/.yarnrc.yml", 'npmRegistryServer: "https://a.test"', "npm: a.test"),
        (
            "~/.cargo/config.toml",
            '[source.mirror]\nregistry = "sparse+https://a.test/index/"',
            "crates.io: a.test, static.crates.io",
        ),
        (
            "~/.config/go/env",
            "GOPROXY=https://a.test|https://b.test,direct",
            "Go modules: a.test, sum.golang.org, b.test",
        ),
        ("~/.m2/settings.xml", MIRROR, "Maven: a.test"),
        ("~/.m2/settings.xml", MIRROR[:-3], None),
        ("uv.toml", "index-url = https://a.test", None),
    ],
)
def test_a_configured_index_joins_its_registry(covered, name, content, wanted):
    assert covered(name, content) == wanted


def test_a_project_cannot_pass_off_a_service_or_a_wildcard_as_a_registry(covered):
    lines = "-f http://localhost:5432\n-f http://10.0.0.1\n-f https://*.test\n"
    assert covered("requirements.txt", lines, "pypi.org") == f"PyPI: pypi.org, {PYPI}"
    assert covered("requirements.txt", lines, "localhost", 5432) is None
    assert covered("requirements.txt", lines, "pypi.org", 22) is None


def test_a_pipe_in_place_of_a_file_is_not_waited_for(covered, rig):
    os.mkfifo(rig.workspace / ".npmrc")
    assert covered("other", "", "registry.npmjs.org") == f"npm: {NPM}"


PIECES = ["index-url", "registry", "=", ": ", "https://", "a.test", *'[]<>"\n\0 %:@*', "99999"]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_file_keeps_the_question_from_being_asked(covered, text):
    for name in ("uv.toml", ".venv/pip.conf", "requirements.txt", "pom.xml"):
        assert covered(name, text, "pypi.org").startswith(f"PyPI: pypi.org, {PYPI}")


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_exempt"),
    [
        ("a.test", "a.test", True),
        ("x, .A.test", "b.a.test", True),
        ("*.a.test:443", "b.a.test", True),
        ("a.test", "ba.test", False),
        ("a.test:80", "a.test", False),
        ("10.0.0.0/8", "10.1.2.3", True),
        ("*", "a.test", True),
    ],
)
def test_no_proxy(no_proxy, host, is_exempt):
    environ = {"https_proxy": "proxy.test:3128", "NO_PROXY": no_proxy}
    assert (upstream_for(environ, "https", host, 443) is None) == is_exempt


def test_a_proxy_that_cannot_be_used_is_not_gone_round_and_its_login_is_not_told():
    with pytest.raises(UpstreamError, match=r"^the user's all_proxy is not the address of an HTTP"):
        upstream_for({"all_proxy": "socks4://me:pw@proxy.test"}, "https", "a.test", 443)


@pytest.mark.parametrize(("major", "wanted"), [(22, None), (24, "1")])
def test_node_is_led_to_the_proxy_where_that_prints_no_warning(tmp_path, major, wanted):
    (tmp_path / "include/node").mkdir(parents=True)
    (tmp_path / "include/node/node_version.h").write_text(f"#define NODE_MAJOR_VERSION {major}\n")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/node").touch(0o755)
    point_at_proxy(env := {"PATH": str(tmp_path / "bin")}, 1234)
    assert env.get("NODE_USE_ENV_PROXY") == wanted
