import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard_text import dollars, read_document


def read(front):
    return read_document(f"\ufeff\r\n---\r\n{front}\r\n---\r\nBody".encode())


def test_dollars_never_show_a_cost_as_nothing():
    shown = [dollars(each) for each in (None, 0, 0.00001, 0.0123, 1234.5)]
    assert shown == ["unknown", "$0.00", "under $0.0001", "$0.0123", "$1,234.50"]


@pytest.mark.parametrize("more", ["", "\n# a comment, so that the YAML parser reads it"])
@pytest.mark.parametrize(
    ("front", "fields"),
    [
        ("name: no\nversion: 1.10", {"name": "no", "version": "1.10"}),
        ('description: Use when: #12 is "open"', {"description": 'Use when: #12 is "open"'}),
        ("description: One\n\n  two", {"description": "One\ntwo"}),
        ("argument-hint: [ticket] [notes]", {"argument-hint": "[ticket] [notes]"}),
        ("a:\xa0b\nc:\tnull", {"a": "b", "c": "null"}),
        ("a:\nb: ''\nc: {d: [true]}", {"a": None, "b": "", "c": {"d": ["true"]}}),
    ],
)
def test_fields_are_read_as_they_were_meant(front, fields, more):
    document = read(front + more)
    assert (document.fields, document.faults, document.body) == (fields, (), "Body")


@pytest.mark.parametrize(
    ("front", "fault"),
    [
        ("a: 1\na: 2", "line 4: a is given twice"),
        ("a:\n  b: 1\na.b: 2", "line 5: a.b is given twice"),
        ("a: &x 1\nb: *x", "line 4: a value that begins with * needs quotes"),
        ("a: [!git push]", "line 3: a value that begins with ! needs quotes"),
        ("a: 1\nb: [2", "line 4: this is not valid YAML"),
        ("- a", "line 3: front matter must be lines"),
    ],
)
def test_what_yaml_would_misread_is_a_fault_with_its_line(front, fault):
    (found,) = read(front).faults
    assert found.startswith(fault)


def test_a_field_is_text_as_written_and_has_a_line():
    document = read("name: x\nDescription: [beta]")
    assert (document.text("description"), document.line("description")) == ("[beta]", 4)


@given(st.text("ab:-[]{}*&!#'\"?|> \t\n\0", max_size=60))
def test_no_front_matter_can_crash_the_reader_or_reach_the_body(front):
    document = read(front.replace("-" * 3, ""))
    assert document.body == "Body"
    assert isinstance(document.text("a"), str)
