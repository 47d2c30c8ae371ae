"""Block a prompt, or rewrite it.

This works in the REPL, `exec`, the page and editors alike. The model never sees a refused message,
in this turn or a later one.
"""

import re

from pegboard import Stop


def pegboard_rewrite_message(message):
    if re.search(r"\bAKIA[A-Z0-9]{16}\b", message.text):
        return Stop("It holds an AWS access key.")
    if message.text.startswith("?"):
        return f"Answer in one paragraph, and change nothing: {message.text[1:].strip()}"
    return None
