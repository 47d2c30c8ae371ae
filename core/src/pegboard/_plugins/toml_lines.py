"""The line on which a TOML file sets a key, which the parser does not tell.

Each mention of the key's last name gets its line as a suffix, and the text is parsed again. So no
comment, string or namesake in another table can be taken for the key.
"""

import re
import tomllib
from collections.abc import Sequence
from typing import Any

MARK = "--line--"


def line_of(text: str, key: Sequence[str]) -> int | None:
    """None if it is not there, or its name is written with escapes."""
    mention = re.compile(rf"""(?<![\w-]){re.escape(key[-1])}(?=["']?[ \t]*[=.\]])""")
    marked = "\n".join(
        mention.sub(rf"\g<0>{MARK}{number}", line)
        for number, line in enumerate(text.split("\n"), 1)
    )
    try:
        found: list[tuple[str, Any]] = [("", tomllib.loads(marked))]
    except tomllib.TOMLDecodeError:
        return None
    for part in key:
        items = (item for _, table in found if isinstance(table, dict) for item in table.items())
        found = [(name, value) for name, value in items if name.partition(MARK)[0] == part]
    numbers = (name.partition(MARK)[2] for name, _ in found)
    return min(map(int, filter(str.isdecimal, numbers)), default=None)
