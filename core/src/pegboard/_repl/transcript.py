"""A session's events as text: what is finished is printed once, and the rest is a live area."""

import math
import re
import time
from collections.abc import Callable, Sequence

from pegboard._repl.blocks import Block, Blocks
from pegboard._repl.paint import Painter
from pegboard._repl.results import is_minor, paint_result, paint_run, paint_title
from pegboard._repl.tally import Tally, duration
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
from pegboard._types.messages import Call, Message, Result, Thinking
from pegboard._types.models import TextDelta, ThinkingDelta

OUTPUT_LINES = 5
BAR_CELLS = 20
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

_DIFF = re.compile(r"(?m)^--- .*\n\+\+\+ .*\n@@ ")


class Transcript:
    """Unless `tallies` is false, a line of figures closes each turn."""

    def __init__(
        self, paint: Painter, write: Callable[[Sequence[str]], None], tallies: bool = True
    ) -> None:
        self.paint = paint
        self.failed = False
        """Whether a turn has failed, or something could not be saved."""
        self._write_lines = write
        self._tally, self._tallies = Tally(), tallies
        self._answer = Blocks()
        self._streamed = False
        self._thinking: list[str] = []
        self._calls: dict[str, Call] = {}
        self._output: dict[str, str] = {}  # the tail of each running call
        self._run: list[tuple[Call, Result]] = []  # minor calls, which wait for more of their kind
        self._progress: Progress | None = None
        self._retry_at = 0.0
        self._after_command = False

    def say(self, text: str, style: str = "") -> None:
        is_diff = not style and _DIFF.search(text)
        self._write(["", *(self.paint.diff(text) if is_diff else self.paint.text(text, style))])

    def say_command(self, line: str) -> None:
        """The line stands for any message that the command sends, which may be pages long."""
        self.say_typed(line)
        self._after_command = True

    def say_typed(self, line: str) -> None:
        self._write(["", *self.paint.text(line, "bold cyan", "> ")])

    def detail(self, question: Question, margin: int = 0) -> list[str]:
        """All of what a question is about, however long it is, with `margin` columns to spare."""
        self._end_run()
        if not question.detail:
            return []
        # Not even colour is dropped here: to a shell, the `;` in such a code begins a command.
        detail = question.detail.replace("\x1b", "\\x1b").rstrip("\n")
        return self.paint.narrowed(margin).view(detail, question.syntax)

    def show(self, event: Event) -> None:
        if isinstance(event, Entry):
            self._tally.add(event)
        match event:
            case TextDelta(text):
                self._end_thinking()
                self._streamed = True
                self._print(self._answer.feed(text))
            case ThinkingDelta(text):
                self._thinking.append(text)
            case Entry(data=Message(origin="attachment")):
                pass  # The call that read it has been shown.
            case Entry(data=Message(role="user") as message):
                self._user_message(message)
            case Entry(data=Message() as message):
                self._reply(message)
            case CallStarted(action):
                self._calls[action.call.id] = action.call
                self._output[action.call.id] = ""
            case CallOutput(call_id, text) if call_id in self._output:
                self._output[call_id] = (self._output[call_id] + text)[-2000:]
            case Entry(data=Result() as result) | (Result() as result):
                self._result(result)
            case Entry(data=Compaction()):
                self.say("The history was shortened.", "dim")
            case Entry(data=TurnEnded() as ended):
                self._end_turn(ended, event.time)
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
        self._end_run()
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
            lines += paint_title(self.paint, self._calls[call_id], "dim")
            for line in output.splitlines()[-OUTPUT_LINES:]:
                lines += self.paint.text(line, "dim", "  ", one_line=True)
        if self._run:
            lines = [*paint_run(self.paint, self._run), *([""] if lines else []), *lines]
        frame = SPINNER[int(seconds * 10) % len(SPINNER)]
        doing = f"{frame} {self._doing()} · {duration(seconds)} · Esc stops"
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

    def _user_message(self, message: Message) -> None:
        if not self._after_command:
            self.say_typed(message.title or message.text)
        if self._after_command or message.title:
            first, *others = message.text.strip().splitlines() or [""]
            more = f" … ({len(others) + 1} lines)" if others else ""
            self._write(self.paint.text(first + more, "dim", "  "))
        self._after_command = False

    def _reply(self, message: Message) -> None:
        if not self._streamed:
            thoughts = [block.text for block in message.blocks if isinstance(block, Thinking)]
            self._thinking = self._thinking or thoughts
            self._end_thinking()
            self._print(self._answer.feed(message.text))
        self._end_reply()
        self._calls |= {call.id: call for call in message.calls}

    def _result(self, result: Result) -> None:
        self._output.pop(result.call_id, None)
        call = self._calls.pop(result.call_id, Call("call"))
        if is_minor(result):
            self._run.append((call, result))
        else:
            self._write(["", *paint_result(self.paint, call, result)])

    def _end_turn(self, ended: TurnEnded, time: float) -> None:
        self.settle()
        self.failed |= ended.status == "failed"
        if ended.reason:
            self.say(ended.reason, "red" if ended.status == "failed" else "yellow")
        if (tally := self._tally.close(ended, time)) and self._tallies:
            self._write(["", *self.paint.text(tally, "dim", "── ")])

    def _end_run(self) -> None:
        if self._run:
            run, self._run = self._run, []
            self._write_lines(["", *paint_run(self.paint, run)])

    def _write(self, lines: Sequence[str]) -> None:
        self._end_run()
        self._write_lines(lines)
