import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard_text import read_json

TEXTS = st.text('/*",]}\\\n é', max_size=6)
VALUES = st.recursive(TEXTS | st.integers(), lambda v: st.lists(v) | st.dictionaries(TEXTS, v))


@given(st.dictionaries(TEXTS, VALUES, min_size=1), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_comments_and_trailing_commas_change_nothing(values, encoding):
    lines = json.dumps(values, indent=1, ensure_ascii=False).split("\n")
    for number, line in enumerate(lines[:-1]):
        comma = "" if line.endswith((",", "[", "{")) else ","
        lines[number] = f'{line}{comma} /* " */ // it\'s "'
    assert read_json("\r\n".join(lines).encode(encoding)).values == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('/*\n\n*/ {"a": }', "line 3 is not valid JSON"),
        ('{"deny": [1],\n"deny": []}', "line 2: deny is given twice"),
        ("[]", "must be an object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(4),
)
def test_a_fault_has_its_line(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_json(text.encode())
