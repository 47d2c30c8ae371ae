"""Plain output: the answer on stdout, progress on stderr."""

import math
import sys

from pegboard import (
    CallStarted,
    Compaction,
    Entry,
    Event,
    Message,
    Notice,
    PegboardError,
    Progress,
    Result,
    Retrying,
    Session,
    TurnEnded,
    View,
    printable,
)


class TextOutput:
    def __init__(self) -> None:
        self._progress: tuple[str, int] | None = None
        self._announced: set[str] = set()

    def opened(self, session: Session) -> None:
        pass

    def could_not_start(self, error: PegboardError) -> None:
        pass  # The command line prints it.

    def show(self, event: Event) -> None:
        match event:
            case Entry(data=Message(role="assistant") as message) if message.calls:
                lines = [message.text.strip(), *(f"> {call.summary}" for call in message.calls)]
                say("\n".join(filter(None, lines)))
                self._announced = {call.id for call in message.calls}
            case CallStarted(action) if action.call.id not in self._announced:
                say(f"> {action.call.summary}")  # A plugin's own call, such as a check.
            case Entry(data=Result() as result) | (Result() as result) if result.status != "ok":
                say(f"  {result.status}: {result.text.strip().splitlines()[-1][:200]}")
            case Entry(data=Result(view=View(body, folded=False))) if body:
                say(body)
            case Entry(data=Result() as result) if "todos" in result.details:
                say(result.text)
            case Entry(data=Compaction()):
                say("The history was shortened.")
            case Notice():
                say(event.text)
            case Retrying():
                say(f"{event.reason} Trying again in {math.ceil(event.seconds)} s.")
            case Progress():
                tenths = 10 * event.done // event.total if event.total else 0
                if self._progress != (event.label, tenths) and event.total != 0:
                    self._progress = (event.label, tenths)
                    say(f"{event.label}: {tenths * 10}%" if event.total else f"{event.label}…")

    def finished(self, ended: TurnEnded) -> None:
        if ended.answer:
            answer = printable(ended.answer) if sys.stdout.isatty() else ended.answer
            sys.stdout.buffer.write(answer.removesuffix("\n").encode(errors="replace") + b"\n")
        if ended.reason:
            say(f"pegboard: {ended.reason}")


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)
