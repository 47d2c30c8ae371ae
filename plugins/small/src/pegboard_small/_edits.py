"""The mistakes that a small model makes with `write` and `edit`."""

import re
from dataclasses import replace

from pegboard import Call, Files, ToolError


def require_no_loss(files: Files, call: Call) -> None:
    """It often writes only the part that it means to change."""
    old, new = _text_seen(files, call), call.arguments.get("content")
    if not isinstance(new, str):
        return
    before, after = ([*filter(None, map(str.strip, text.split("\n")))] for text in (old, new))
    kept = set(after)
    lost = [line[:200] for line in before if line not in kept]
    if lost and len(after) < len(before):
        shown, label = "\n".join(lost[:5]), files.label(files.resolve(call.arguments["path"]))
        raise ToolError(
            f"Nothing was written, as these lines of {label} would be lost:\n{shown}\n"
            "To change a part of a file, call edit."
        )


def with_double_quotes(files: Files, call: Call) -> Call | None:
    """It types single quotes for the file's double ones, which JSON makes awkward."""
    old, new = call.arguments.get("old_string"), call.arguments.get("new_string")
    if not (isinstance(old, str) and isinstance(new, str)):
        return None
    text = _text_seen(files, call)
    old_meant, new_meant = (re.sub(r"(?<!\w)'|'(?!\w)", '"', each) for each in (old, new))
    if old in text or old_meant not in text:
        return None
    meant = {"old_string": old_meant, "new_string": new if '"' in new else new_meant}
    return replace(call, arguments=call.arguments | meant)


def _text_seen(files: Files, call: Call) -> str:
    """Nothing if the call is wrong in some other way, which the tool itself will explain."""
    try:
        data = files.read_to_change(str(call.arguments.get("path"))) or b""
    except (ToolError, OSError):
        return ""
    return data.decode("utf-8-sig", errors="replace")
