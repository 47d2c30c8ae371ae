"""Thinking that a server passes on as the model wrote it: in `<think>` tags, before the answer."""

import re
from dataclasses import replace
from typing import Literal

from pegboard import Message, Reply, Text, TextDelta, Thinking, ThinkingDelta

OPEN, CLOSE = "<think>", "</think>"
_TAGGED = re.compile(rf"\s*{OPEN}(.*?)(?:{CLOSE}|\Z)(.*)", re.DOTALL)
# Some chat templates end the prompt with the opening tag, so only the closing one is written.
_OPENED_BY_PROMPT = re.compile(rf"((?:(?!{OPEN}|```).)*?)^{CLOSE}[ \t]*$(.*)", re.DOTALL | re.M)


class ThinkTags:
    """Sorts streamed text into thinking and answer. A tag may be cut anywhere."""

    def __init__(self) -> None:
        self._part: Literal["start", "thinking", "gap", "answer"] = "start"
        self._held = ""

    def feed(self, delta: TextDelta) -> list[TextDelta | ThinkingDelta]:
        if self._part == "answer":
            return [delta]
        text, self._held, thought = self._held + delta.text, "", ""
        if self._part == "start" and text.lstrip().startswith(OPEN):
            self._part, text = "thinking", text.lstrip().removeprefix(OPEN)
        elif self._part == "start" and OPEN.startswith(text.lstrip()):
            self._held, text = text, ""
        elif self._part == "start":
            self._part = "answer"
        if self._part == "thinking":
            thought, closed, text = text.partition(CLOSE)
            if closed:
                self._part = "gap"
            elif (cut := thought.rfind("<")) >= 0 and CLOSE.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
        if self._part == "gap" and (text := text.lstrip()):
            self._part = "answer"
        return [ThinkingDelta(thought), TextDelta(text)] if thought else [TextDelta(text)]


def without_think_tags(reply: Reply) -> Reply:
    said = Message("assistant", reply.blocks).text
    if "think>" not in said or not (found := _TAGGED.match(said) or _OPENED_BY_PROMPT.match(said)):
        return reply
    thought, answer = found[1].strip(), found[2].lstrip()
    thinking = [block for block in reply.blocks if isinstance(block, Thinking)]
    others = [block for block in reply.blocks if not isinstance(block, Text | Thinking)]
    thinking += [Thinking(thought)] if thought else []
    return replace(reply, blocks=(*thinking, *([Text(answer)] if answer else []), *others))
