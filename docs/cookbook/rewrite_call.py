"""Rewrite a call.

Here the model's `pip install` becomes `uv pip install`. Policies and the user judge the new
command. The model's history keeps what it wrote, so `pegboard_after_call` tells it what ran.
"""

import re
from dataclasses import replace

PIP = re.compile(r"^pip3? (?=install\b)")


def pegboard_rewrite_call(call):
    command = call.arguments.get("command")  # The arguments are not checked yet.
    if call.name == "bash" and isinstance(command, str):
        return replace(call, arguments={**call.arguments, "command": PIP.sub("uv pip ", command)})
    return None


def pegboard_after_call(action):
    if (action.effects.command or "").startswith("uv pip install"):
        return "This project installs with uv pip."
    return None
