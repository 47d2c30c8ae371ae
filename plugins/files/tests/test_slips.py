"""Edits as models really get them wrong."""

import random
import re
import textwrap
from collections import Counter
from pathlib import Path

import pytest

from pegboard import ToolError
from pegboard.testing import call
from pegboard_files._replace import replace

pytestmark = pytest.mark.preloaded

LEFT, RIGHT = "\u201c", "\u201d"

FORGIVEN = [
    ("a\n\tb\n", "1\ta\n2\t\tb", "1\ta\n2\t\tc", "a\n\tc\n"),
    ("a\n\n  b\n", " 9: a\n10:\n11:   b", "a\n\n  c", "a\n\n  c\n"),
    ("1\ta\n2\tb\n", "2\tb", "2\tc", "1\ta\n2\tc\n"),
    ('f("a")\n', f"f({LEFT}a{RIGHT})", f"f({LEFT}a{RIGHT}, {LEFT}b{RIGHT})", 'f("a", "b")\n'),
    (f'x = "{LEFT}a{RIGHT}"\n', 'x = ""a""', 'y = ""a""', f'y = "{LEFT}a{RIGHT}"\n'),
    ("\tif a:\n\t\tb\n", "  if a:\n    b", "  if a:\n    b\n    c", "\tif a:\n\t\tb\n\t\tc\n"),
    ("    a\n        b\n", "\ta\n\t\tb", "\ta\n\t\tc", "    a\n        c\n"),
    ("      a\n    b\n", "\t  a\n\tb", "\t  a\n\tc", "      a\n    c\n"),
    ("  a \n  b\n", "a\n  b", "A\n  b", "  A\n  b\n"),
]
REFUSED = [
    ("a\nb\na\n", "3\ta", "2 places"),
    (f'"a"\n{LEFT}a"\n', f"{LEFT}a{RIGHT}", "2 places"),
    ("a\rb\r", "a\nb", "lone CR"),
    ("7\tname\n", "8\tname", "nearest lines"),
    ("a\nb\n", "1\ta\n5\tb", "not in the file"),
]


def edit_each(cli, server, edits):
    """Gives what each file then holds, and each edit's result."""
    paths = [cli.write(f"f{number}", text) for number, (text, _, _) in enumerate(edits)]
    calls = [
        call("edit", path=path.name, old_string=old, new_string=new)
        for path, (_, old, new) in zip(paths, edits, strict=True)
    ]
    server.script += [[call("read", path=path.name) for path in paths], calls, "Done."]
    assert cli("exec", "go").stdout == "Done.\n"
    return [path.read_bytes().decode() for path in paths], server.results[len(paths) :]


def test_a_slip_is_forgiven_and_is_not_written(cli, server):
    texts, _ = edit_each(cli, server, [case[:3] for case in FORGIVEN])
    assert texts == [after for *_, after in FORGIVEN]


def test_a_slip_is_not_forgiven_unless_exactly_one_place_fits(cli, server):
    texts, results = edit_each(cli, server, [(text, old, "x") for text, old, _ in REFUSED])
    assert texts == [text for text, _, _ in REFUSED]
    for (*_, problem), result in zip(REFUSED, results, strict=True):
        assert problem in result


def each_line(change):
    return lambda text, _: "\n".join(line and change(line) for line in text.split("\n"))


def numbered(text, first):
    return "\n".join(f"{n}\t{line}" for n, line in enumerate(text.split("\n"), first))


def curled(text, _):
    return re.sub(r'"(.*?)"', rf"{LEFT}\1{RIGHT}", text).replace("'", "’")


INDENTING = [
    lambda text, _: text,
    lambda text, _: textwrap.dedent(text),
    each_line(lambda line: f"    {line}"),
    each_line(lambda line: re.sub("^(    )+", lambda m: "\t" * (len(m[0]) // 4), line)),
]
OTHERS = [each_line(lambda line: f"{line} "), curled, numbered]


def test_disturbed_edits_to_real_source_land_and_never_in_a_wrong_place():
    import argparse
    import asyncio.base_events
    import json.decoder
    import tarfile

    modules = (argparse, asyncio.base_events, json.decoder, tarfile)
    sources = [Path(module.__file__).read_text()[:30_000] for module in modules]
    chance, outcomes = random.Random(1), Counter()
    while outcomes.total() < 1000:
        text = chance.choice(sources)
        lines = text.split("\n")
        first = chance.randrange(len(lines) - 8)
        block = lines[first : first + chance.randint(2, 7)]
        old = "\n".join(block)
        if not (block[0].strip() and block[-1].strip()) or text.count(old) > 1:
            continue
        target = chance.choice([index for index, line in enumerate(block) if line.strip()])
        added = re.match(" *", block[target])[0] + "added = 1"
        new = "\n".join([*block[:target], added, *block[target:]])
        wanted = text.replace(old, new)
        for disturb in [chance.choice(INDENTING), *(e for e in OTHERS if chance.random() < 0.5)]:
            old, new = disturb(old, first + 1), disturb(new, first + 1)
        if f"\n{old}\n" in text and old != "\n".join(block):
            continue  # It has become a faultless edit of other lines, which no tool could tell.
        try:
            # A blank that the model put after its own new line is its to write.
            got = replace(text, old, new, False)[0].replace("added = 1 \n", "added = 1\n")
        except ToolError:
            outcomes["refused"] += 1
        else:
            assert got == wanted, (old, new)
            outcomes["landed"] += 1
    assert outcomes["landed"] >= 0.99 * outcomes.total(), outcomes
