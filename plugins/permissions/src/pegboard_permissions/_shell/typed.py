"""Finding commands in what is typed into a running program.

The call's command line is judged as any other. But a REPL can hand text to a shell, and a shell on
a terminal reads a line at a time and remembers earlier ones.
"""

import re
from collections.abc import Iterator

from pegboard import Effects, Session
from pegboard_permissions._rules import UNKNOWN, Decision
from pegboard_permissions._shell.judging import allowance, objections
from pegboard_permissions._shell.parsing import Script, parse
from pegboard_permissions._shell.programs import danger

# How IPython, gdb, psql and sqlite3 are told that the rest of a line is for a shell.
SHELL_ESCAPE = re.compile(r"^\s*(\\?!+|%s[xc]\s|[.%]?(shell|system)\s)")
QUOTED = re.compile(r"""(["'`])(.*?)\1""")
SINGLE_QUOTED_OR_ESCAPED = re.compile(r"""\\.|("(?:\\.|[^"\\])*+")|'[^']*+'""")
HISTORY = re.compile(r"""(?<![$\[])(?<!\$\{)![^\s="]|^\^""", re.MULTILINE)


def typed_objections(session: Session, decision: Decision, effects: Effects) -> Iterator[str]:
    text, is_shell = effects.typed or "", effects.typed == effects.command
    script = _recognisable(text, is_shell)
    script.unclear = _depends_on_other_input(text) if is_shell else ""
    yield from objections(session, decision, script)
    if decision == "ask":
        if script.unclear:
            yield f"what it runs is unclear: {script.unclear}"
        for part in script.parts:
            if (harm := danger(part.words)) and not allowance(session, script, part):
                yield f"`{part}` {harm}"


def _recognisable(text: str, is_shell: bool) -> Script:
    """The commands on each line and, for a REPL, in each string. The rest is not shell at all."""
    pieces = [SHELL_ESCAPE.sub("", line) for line in text.split("\n")]
    if not is_shell:
        pieces += [quoted[2] for quoted in QUOTED.finditer(text)]
    parts = (part for piece in dict.fromkeys(pieces) for part in parse(piece).parts)
    return Script([part for part in parts if UNKNOWN not in part.words[0]])


def _depends_on_other_input(text: str) -> str:
    if text.endswith("\\"):
        return "its last line is unfinished"
    if HISTORY.search(SINGLE_QUOTED_OR_ESCAPED.sub(lambda found: found[1] or "_", text)):
        return "the shell would put words from its history in place of ! or ^"
    return ""
