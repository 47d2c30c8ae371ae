"""What people see of a result, whether or not its tool has said."""

import re
from dataclasses import replace

from pegboard._types.messages import Result, View

INTERRUPTED = "Interrupted before it finished."

# The line with which `CallContext.run` tells the model that a program has failed.
_ENDING = re.compile(r"(?m)^\[(Exit status \d+|Ended by signal .+|Stopped after .+ s)\]$")


def view_of(result: Result) -> View:
    """A result's own view or else the usual one, with any `excerpt` filled in as its body."""
    view = result.view or usual_view(result)
    if view.excerpt is None:
        return view
    return replace(view, body=result.text[: view.excerpt], excerpt=None)


def usual_view(result: Result) -> View:
    """The start of the text. A command's summary and a failure's cause are at the end."""
    text = result.text
    if result.details.get("show_all"):
        return View(excerpt=len(text))
    is_output = bool(result.details.keys() & {"exit_code", "job"})
    view = View(folded=True, tail=is_output or result.status != "ok", excerpt=len(text))
    if result.status == "interrupted":
        return replace(view, excerpt=len(text.removesuffix(INTERRUPTED)))
    if result.details.get("exit_code", 0) != 0 and (endings := [*_ENDING.finditer(text)]):
        last = endings[-1]
        mark = last[1].replace("Exit status", "exit")
        marks, notes = (mark[0].lower() + mark[1:],), text[last.end() :].strip()
        return replace(view, excerpt=last.start(), marks=marks, notes=notes)
    if text == "(no output)":
        return replace(view, excerpt=0, marks=("no output",))
    if result.changes and result.status == "ok":
        # The diff says more than one line can. A longer text has news, such as errors.
        return View(excerpt=0, notes=text if "\n" in text else "")
    return view
