"""Folding a large paste to one line of the draft."""

import re

MAX_LINES = 8
MAX_CHARACTERS = 1000

_FOLDED = re.compile(r"\[(?:Paste \d+: [\d,]+ (?:lines|characters)|Image \d+)\]")


class Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, pasted: str) -> str:
        text = pasted.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= MAX_LINES and len(text) <= MAX_CHARACTERS:
            return text
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        label = f"[Paste {len(self._texts) + 1}: {size}]"
        self._texts[label] = text
        return label

    def fold_image(self, mention: str) -> str:
        label = f"[Image {len(self._texts) + 1}]"
        self._texts[label] = mention
        return label

    def expand(self, draft: str) -> str:
        text = _FOLDED.sub(lambda label: self._texts.get(label[0], label[0]), draft)
        # Only a ! that the user can see runs a command. Markdown often begins with `![logo]`.
        return f" {text}" if text.startswith("!") and not draft.startswith("!") else text
