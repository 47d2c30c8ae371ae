"""What a release offered is still there. `support/surface.py` made the records in `releases/`."""

import json
from pathlib import Path

import pytest

from support.surface import surface

RELEASES = sorted(Path(__file__).with_name("releases").glob("*.json"))


def breaks(released, today):
    for name, then in released.items():
        if (now := today.get(name)) is None:
            yield f"{name} is gone"
            continue
        for each in set(then.get("has", ())) - set(now.get("has", ())):
            yield f"{name} has lost {each}"
        for each in set(now.get("requires", ())) - set(then.get("requires", ())):
            yield f"{name} now requires {each}"
        order = then.get("in order", [])
        if now.get("in order", [])[: len(order)] != order:
            yield f"{name} takes its arguments in another order"
        if then.get("is async") != now.get("is async"):
            yield f"{name} is async in only one of them"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_name_flag_key_and_tool_of_a_release_is_still_there(release):
    assert list(breaks(json.loads(release.read_text()), surface())) == []


def test_each_kind_of_break_is_noticed():
    then = {"f": {"has": ["a", "b"], "in order": ["a", "b"], "requires": [], "is async": False}}
    now = {"f": {"has": ["b", "c"], "in order": ["b", "c"], "requires": ["c"], "is async": True}}
    assert len(list(breaks(then, now))) == 4
    assert list(breaks(then, {})) == ["f is gone"]
    assert RELEASES
