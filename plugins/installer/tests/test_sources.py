"""Reading what the user types, and what uv and pipx have stored. Nothing is fetched."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from pegboard import ConfigError
from pegboard_installer._installers import index_options, with_extras
from pegboard_installer._sources import Download, Git, parse_source, without_passwords
from pegboard_installer._uv_receipt import uv_options, uv_requirement

NOWHERE = Path("/no/such/folder")
URL = "https://example.test/a.git"
HUB = "https://github.com/acme/kit"


@pytest.mark.parametrize(
    ("text", "place", "entry"),
    [
        (" acme-lint[fast]>=2\n", Requirement("acme-lint[fast]>=2"), ""),
        (f"{URL}#release/2", Git(URL, "release/2"), ""),
        (f"git+{URL}@v1#subdirectory=b/c", Git(URL, "v1", "b/c"), ""),
        (f"acme-lint @ git+{URL}", Git(URL), "acme-lint"),
        ("git+ssh://git@example.test/a", Git("ssh://git@example.test/a"), ""),
        ("git@example.test:a/b.git", Git("git@example.test:a/b.git"), ""),
        ("kit@git@example.test:a.git#v1", Git("git@example.test:a.git", "v1"), "kit"),
        ("kit@acme/kit", Git(f"{HUB}.git"), "kit"),
        ("acme/kit@v1", Git(f"{HUB}.git", "v1"), ""),
        (f"{HUB}/tree/main/plugins/a", Git(HUB, "main", "plugins/a"), ""),
        ("kit@shop", Git(URL), "kit"),
        ("https://example.test/a.whl", Download("https://example.test/a.whl"), ""),
    ],
)
def test_each_spelling(text, place, entry):
    source = parse_source(text, NOWHERE, {"shop": URL})
    assert (source.place, source.entry) == (place, entry)
    assert parse_source(source.text, NOWHERE, {}) == source


@pytest.mark.parametrize(
    "text", ["./absent", "plugins/absent", "a-1.whl", "kit@unknown", "-r x", ""]
)
def test_a_slip_is_not_taken_for_something_to_fetch(text, tmp_path):
    (tmp_path / "plugins").mkdir()
    with pytest.raises(ConfigError):
        parse_source(text, tmp_path, {})


PIECES = [
    "git+",
    "https://",
    "ssh://",
    "ext::",
    "-",
    "--x=",
    "a",
    "@",
    ":",
    "/",
    "#",
    "[",
    " ",
    "\0",
]


@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_no_text_crashes_or_becomes_an_option(text):
    with suppress(ConfigError):
        source = parse_source(text, NOWHERE, {})
        assert not source.text.startswith(("-", "ext::", "ssh://-"))
        assert not getattr(source.place, "ref", "").startswith("-")


def test_a_build_is_given_no_option_that_only_an_install_takes():
    options = ["--no-compile", "-f", "/wheels", f"--index-url={URL}", "--no-index", "--upgrade"]
    assert index_options(options) == [f"--index-url={URL}", "--find-links=/wheels", "--no-index"]


def test_a_password_is_not_shown():
    assert without_passwords("a@https://me:word@example.test/a") == "a@https://***@example.test/a"


def test_what_uv_was_given_is_given_again():
    stored = {"name": "a", "extras": ["b"], "git": f"{URL}?subdirectory=c%2Fd&rev=v1"}
    assert uv_requirement(stored) == f"a[b] @ git+{URL}@v1#subdirectory=c/d"
    stored = {"name": "a", "specifier": ">1", "marker": "os_name == 'nt'"}
    assert uv_requirement(stored) == "a>1 ; os_name == 'nt'"
    assert uv_requirement({"name": "a", "directory": "/b c"}) == "a @ file:///b%20c"
    with pytest.raises(ConfigError, match="has novel"):
        uv_requirement({"name": "a", "novel": True})
    options = {"index": [{"url": URL, "default": True}], "find-links": ["a"], "no-index": True}
    assert list(uv_options(options)) == [f"--default-index={URL}", "--find-links=a", "--no-index"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("/a b/clone", "/a b/clone[memory]"),
        ("/clone[local]", "/clone[local,memory]"),
        ("pegboard==1", "pegboard[memory]==1"),
        (f"git+{URL}@v1", f"pegboard[memory] @ git+{URL}@v1"),
        (f"pegboard[local]@ git+{URL}", f"pegboard[local,memory]@ git+{URL}"),
    ],
)
def test_an_extra_joins_what_pipx_was_given(before, after):
    assert with_extras(before, {"memory"}, set()) == after
