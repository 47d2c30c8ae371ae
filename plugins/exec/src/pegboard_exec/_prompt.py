"""The prompt: an argument, piped text, or the one followed by the other."""

import sys

from pegboard import ConfigError
from pegboard_exec._text import say
from pegboard_text import read_piped

MAX_BYTES = 16 << 20


def read_prompt(words: list[str]) -> str:
    """A - among the words stands for standard input, however long that takes."""
    typed = [word for word in words if word != "-"]
    if len(typed) > 1:
        raise ConfigError("The prompt is one argument. Put it in quotes.")
    data = read_piped(MAX_BYTES + 1, say, wait="-" in words or not (typed or _is_terminal()))
    if typed and "-" not in words and data.strip():
        say(f"{len(data):,} bytes of standard input follow the prompt.")
    piped = _text(data)
    prompt = typed[0] if typed else piped
    if typed and piped.strip():
        prompt += f"\n\n<stdin>\n{piped.rstrip()}\n</stdin>"
    if not prompt.strip():
        raise ConfigError("There is no prompt. Give it as an argument or on standard input.")
    return prompt


def _is_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"The prompt is over {MAX_BYTES >> 20} MiB.")
    return data.decode("utf-8-sig", errors="replace")
