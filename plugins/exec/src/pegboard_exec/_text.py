"""Plain output: the answer on stdout, progress on stderr."""

import math
import sys

from pegboard import (
    Call,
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
    printable,
)

ERROR_HEAD, ERROR_TAIL = 3, 5
MAX_ERROR_WIDTH = 400


class TextOutput:
    def __init__(self) -> None:
        self._progress: tuple[str, int] | None = None
        self._summaries: dict[str, str] = {}  # of the calls that are announced, by id
        self._last_announced = ""

    def opened(self, session: Session) -> None:
        pass

    def could_not_start(self, error: PegboardError) -> None:
        pass  # The command line prints it.

    def show(self, event: Event) -> None:
        match event:
            case Entry(data=Message(role="assistant") as message) if message.calls:
                if text := message.text.strip():
                    say(text)
                for call in message.calls:
                    self._announce(call)
            case CallStarted(action) if action.call.id not in self._summaries:
                self._announce(action.call)  # A plugin's own call, such as a check.
            case Entry(data=Result() as result) | (Result() as result):
                self._report(result)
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
            sys.stdout.flush()  # Where both streams go to one file, the summary comes after it.

    def _announce(self, call: Call) -> None:
        self._summaries[call.id], self._last_announced = call.summary, call.id
        say(f"> {call.summary}")

    def _report(self, result: Result) -> None:
        """A step's calls are announced together, so what follows may have to name its own."""
        summary = self._summaries.pop(result.call_id, "")
        name = "" if result.call_id == self._last_announced else summary
        if result.status != "ok":
            where = f" in {name}" if name else ""
            say(f"  {result.status}{where}: {_why(result)}")
        elif body := _body(result):
            say(f"  from {name}:\n{body}" if name else body)
        else:
            return
        self._last_announced = ""


def _why(result: Result) -> str:
    """A refusal is shown whole. An error may be long, and has its cause at one end or the other."""
    lines = [line for line in result.text.strip().splitlines() if line.strip()]
    if result.status != "denied":
        lines = [line[:MAX_ERROR_WIDTH] for line in lines]
        if (hidden := len(lines) - ERROR_HEAD - ERROR_TAIL) > 1:
            lines[ERROR_HEAD:-ERROR_TAIL] = [f"… {hidden:,} more lines"]
    return "\n    ".join(lines)


def _body(result: Result) -> str:
    """What is shown of a call that went well."""
    if result.view and result.view.body and not result.view.folded:
        return result.view.body
    return result.text if "todos" in result.details else ""


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)
