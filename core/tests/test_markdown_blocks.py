from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from pegboard._repl.blocks import Block, Blocks


def cut(*chunks):
    blocks = Blocks()
    return [block for chunk in chunks for block in blocks.feed(chunk)] + blocks.close()


def test_a_block_ends_at_a_blank_line_but_not_inside_code_or_a_list_item():
    assert cut("1. one\n\n   more\n\nText\n````py\na\n\n```\n````\nEnd") == [
        Block("1. one\n\n   more\n"),
        Block("Text"),
        Block("a\n\n```", "py"),
        Block("End"),
    ]


pieces = st.lists(st.sampled_from(["\n", "\n\n", "```", "  ", "word", "\r\n", "- "]), max_size=30)


@given(pieces.map("".join), st.lists(st.integers(0, 90)))
def test_how_the_stream_is_split_makes_no_difference(text, cuts):
    chunks = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert cut(*chunks) == cut(text)
