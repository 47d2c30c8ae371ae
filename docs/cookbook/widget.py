"""A widget and a status item.

The files that the agent has changed stay in sight above the prompt, and the status line turns red
while its last command has failed. Both functions run at every redraw, so they only format what the
hook has kept.
"""

from pegboard import ReplPart, Styled


class Seen:
    def __init__(self):
        self.files = {}
        self.failing = False


def pegboard_after_call(session, action, result):
    seen = session.state(Seen)
    seen.files |= {session.files.label(change.path): change.kind for change in result.changes}
    if action.effects.command is not None:
        seen.failing = result.status != "ok"


def pegboard_repl(session):
    seen = session.state(Seen)

    def widget():
        return [Styled(f"{kind} {name}", "green") for name, kind in seen.files.items()]

    def status():
        return Styled("failing", "bold red") if seen.failing else ""

    return [ReplPart(widget=widget, status=status)]
