"""A session's events as text: what is finished is printed once, and the rest is a live area."""

import math
import time
from collections.abc import Callable, Sequence

from pegboard._repl.blocks import Block, Blocks
from pegboard._repl.paint import Painter
from pegboard._types.entries import Compaction, Entry, TurnEnded
from pegboard._types.events import (
    CallOutput,
    CallStarted,
    Event,
    Notice,
    Progress,
    Question,
    Retrying,
)
from pegboard._types.messages import Call, Message, Result, View
from pegboard._types.models import TextDelta, ThinkingDelta

RESULT_LINES = 3
COMMAND_START_LINES = 2
END_LINES = 5
CHANGE_RESULT_LINES = 30
DIFF_LINES = 40
VIEW_LINES = 200
OUTPUT_LINES = 5
BAR_CELLS = 20
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

_STATUS_STYLES = {"ok": "", "error": "red", "denied": "yellow", "interrupted": "yellow"}


class Transcript:
    def __init__(self, paint: Painter, write: Callable[[Sequence[str]], None]) -> None:
        self.paint = paint
        self.failed = False
        """Whether a turn has failed, or something could not be saved."""
        self._write = write
        self._answer = Blocks()
        self._streamed = False
        self._thinking: list[str] = []
        self._calls: dict[str, Call] = {}
        self._output: dict[str, str] = {}  # the tail of each running call
        self._previewed = ""
        self._progress: Progress | None = None
        self._retry_at = 0.0
        self._after_command = False

    def say(self, text: str, style: str = "") -> None:
        is_diff = text.startswith("--- ") and "\n+++ " in text
        self._write(["", *(self.paint.diff(text) if is_diff else self.paint.text(text, style))])

    def say_command(self, line: str) -> None:
        """The line stands for any message that the command sends, which may be pages long."""
        self.say(f"> {line}", "bold")
        self._after_command = True

    def detail(self, question: Question) -> list[str]:
        """All of what a question is about, however long it is."""
        if not question.detail:
            return []
        # Not even colour is dropped here: to a shell, the `;` in such a code begins a command.
        detail = question.detail.replace("\x1b", "\\x1b")
        if question.syntax == "diff":
            self._previewed = question.detail
            return self.paint.diff(detail, "  ")
        if question.syntax == "bash":
            return self.paint.block(Block(detail, "bash"))
        return self.paint.text(detail.rstrip("\n"), lead="  ")

    def show(self, event: Event) -> None:
        match event:
            case TextDelta(text):
                self._end_thinking()
                self._streamed = True
                self._print(self._answer.feed(text))
            case ThinkingDelta(text):
                self._thinking.append(text)
            case Entry(data=Message(origin="attachment")):
                pass  # The call that read it has been shown.
            case Entry(data=Message(role="user") as message) if self._after_command:
                self._after_command = False
                first, *others = message.text.strip().splitlines() or [""]
                more = f" … ({len(others) + 1} lines)" if others else ""
                self._write(self.paint.text(first + more, "dim", "  "))
            case Entry(data=Message(role="user") as message):
                self._write(["", *self.paint.text(message.text, "bold", "> ")])
            case Entry(data=Message() as message):
                self._print([] if self._streamed else self._answer.feed(message.text))
                self._end_reply()
                self._calls |= {call.id: call for call in message.calls}
            case CallStarted(action):
                self._calls[action.call.id] = action.call
                self._output[action.call.id] = ""
            case CallOutput(call_id, text) if call_id in self._output:
                self._output[call_id] = (self._output[call_id] + text)[-2000:]
            case Entry(data=Result() as result) | (Result() as result):
                self._result(result)
            case Entry(data=Compaction()):
                self.say("The history was shortened to fit the model's window.", "dim")
            case Entry(data=TurnEnded() as ended):
                self.settle()
                self.failed |= ended.status == "failed"
                if ended.reason:
                    self.say(ended.reason, "red" if ended.status == "failed" else "yellow")
            case Retrying(reason, seconds):
                self._end_reply()
                self._retry_at = time.monotonic() + seconds
                self.say(f"{reason} The reply will start again.", "yellow")
            case Progress():
                self._progress = None if event.done == event.total else event
            case Notice(text, level):
                self.say(text, "yellow" if level == "warning" else "dim")

    def settle(self) -> None:
        """Nothing is running any more."""
        self._end_reply()
        self._output.clear()
        self._progress, self._retry_at, self._after_command = None, 0, False

    def live(self, height: int, seconds: float) -> list[str]:
        """What is going on, after `seconds` of work, in at most `height` lines."""
        room = height * self.paint.columns()
        lines = []
        if self._thinking:
            lines = self.paint.text("".join(self._thinking[-room:])[-room:].strip(), "dim italic")
        elif (block := self._answer.unfinished(height, room)).text:
            lines = self.paint.block(block)
        for call_id, output in self._output.items():
            lines += self.paint.text(self._calls[call_id].summary, "bold", "• ", one_line=True)
            for line in output.splitlines()[-OUTPUT_LINES:]:
                lines += self.paint.text(line, "dim", "  ", one_line=True)
        frame = SPINNER[int(seconds * 10) % len(SPINNER)]
        doing = f"{frame} {self._doing()} · {seconds:.0f} s · Esc stops"
        spinner = self.paint.text(doing, "dim", one_line=True)
        return ["", *lines[-max(height - 3, 1) :], "", *spinner] if lines else ["", *spinner]

    def _doing(self) -> str:
        if (wait := self._retry_at - time.monotonic()) > 0:
            return f"Trying again in {math.ceil(wait)} s"
        if self._progress is None:
            return "Running" if self._output else "Working"
        if not self._progress.total:
            return self._progress.label
        share = self._progress.done / self._progress.total
        bar = ("█" * int(share * BAR_CELLS)).ljust(BAR_CELLS, "░")
        return f"{self._progress.label} {bar} {share:.0%}"

    def _print(self, blocks: list[Block]) -> None:
        for block in blocks:
            gap = [] if block.continued else [""]
            self._write(gap + self.paint.block(block))

    def _end_thinking(self) -> None:
        if thought := "".join(self._thinking).strip():
            self.say(thought, "dim italic")
        self._thinking.clear()

    def _end_reply(self) -> None:
        self._end_thinking()
        self._print(self._answer.close())
        self._streamed = False

    def _result(self, result: Result) -> None:
        self._output.pop(result.call_id, None)
        call = self._calls.pop(result.call_id, Call("call"))
        style = _STATUS_STYLES[result.status]
        lines = ["", *self.paint.text(call.summary, f"bold {style}", "• ", one_line=True)]
        diff = "".join(change.diff for change in result.changes)
        if diff and diff != self._previewed:
            body = diff.removesuffix("\n").split("\n")[2 if len(result.changes) == 1 else 0 :]
            shown = "\n".join(line[:500] for line in body[:DIFF_LINES])
            lines += self.paint.diff(shown, "  ") + self._more(len(body) - DIFF_LINES)
        if result.view:
            lines += self._view(result.view)
        elif not diff or diff == self._previewed or "\n" in result.text:
            lines += self._excerpt(result)
        self._write(lines)

    def _view(self, view: View) -> list[str]:
        body = view.body.strip("\n").split("\n") if view.body.strip() else []
        room = RESULT_LINES if view.folded else VIEW_LINES
        painted = self.paint.view("\n".join(line[:2000] for line in body[:room]), view.syntax)
        return painted + self._more(len(body) - room) if body else []

    def _excerpt(self, result: Result) -> list[str]:
        """The start of a result. A command's summary and a failure's cause are at the end."""
        body = result.text.strip("\n").split("\n")
        if result.details.get("show_all"):
            return self.paint.text(result.text, lead="  ")
        if result.status != "ok" and len(body) == 1:
            return self.paint.text(body[0][:1000], "dim", "  ")
        if result.changes and result.status == "ok":
            # What follows an edit is news for the user too, such as the errors that it brought.
            shown = "\n".join(line[:500] for line in body[:CHANGE_RESULT_LINES] if line)
            return self.paint.text(shown, "dim", "  ") + self._more(len(body) - CHANGE_RESULT_LINES)
        if result.status != "ok":
            start, end = 0, END_LINES
        elif result.details.keys() & {"exit_code", "job"}:
            start, end = COMMAND_START_LINES, END_LINES
        else:
            start, end = RESULT_LINES, 0
        hidden = max(len(body) - start - end, 0)
        first, last = self._clipped(body[:start]), self._clipped(body[start + hidden :])
        return first + self._more(hidden) + last

    def _clipped(self, lines: list[str]) -> list[str]:
        return [self.paint.text(line[:500], "dim", "  ", one_line=True)[0] for line in lines]

    def _more(self, count: int) -> list[str]:
        plural = "s" if count > 1 else ""
        return self.paint.text(f"… {count} more line{plural}", "dim", "  ") if count > 0 else []
