"""A conversation for people to read: as Markdown, or as one page to share."""

import html
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from pegboard import (
    Call,
    Compaction,
    Entry,
    Image,
    Message,
    Redactor,
    Result,
    SessionInfo,
    printable,
)
from pegboard_text import dollars


@dataclass(frozen=True)
class Part:
    kind: str
    heading: str
    text: str


def markdown(info: SessionInfo, path: Sequence[Entry]) -> str:
    title = re.sub(r"[\\`*_<>\[\]&]", r"\\\g<0>", info.title)
    blocks = [f"# {title}", _facts(info)]
    for part in _parts(path):
        if part.kind in ("user", "assistant"):
            blocks += [f"## {part.heading}", part.text]
        else:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", part.text))])
            language = "diff" if part.kind == "diff" else ""
            blocks += [f"**{part.heading}**", f"{fence}{language}\n{part.text.rstrip()}\n{fence}"]
    return "\n\n".join(blocks) + "\n"


def page(info: SessionInfo, path: Sequence[Entry], environ: Mapping[str, str]) -> str:
    redact = Redactor(environ)

    def safe(text: str) -> str:
        return html.escape(redact(printable(text)))

    sections = []
    for part in _parts(path):
        heading, text = safe(part.heading), f"<pre>\n{safe(part.text)}</pre>"
        if part.kind in ("user", "assistant"):
            sections.append(f'<section class="{part.kind}"><h2>{heading}</h2>{text}</section>')
        else:
            shown = " open" if part.kind in ("call", "diff") else ""
            sections.append(f"<details{shown}><summary>{heading}</summary>{text}</details>")
    # A title may have been cut in the middle of a secret, where no pattern would find it.
    title = info.title.rpartition(" ")[0] + "…" if info.title.endswith("…") else info.title
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=safe(title), facts=safe(_facts(info)), body="\n".join(sections)
    )


def _facts(info: SessionInfo) -> str:
    created = time.strftime("%Y-%m-%d %H:%M", time.localtime(info.created))
    return f"Pegboard session {info.id}, {created}, cost {dollars(info.cost)}"


def _parts(path: Sequence[Entry]) -> Iterator[Part]:
    for entry in path:
        match entry.data:
            case Message() as message:
                images = ["[an image]" for block in message.blocks if isinstance(block, Image)]
                if text := "\n".join([message.text, *images]).strip():
                    yield Part(message.role, str(message.origin).capitalize(), text)
                for call in message.calls:
                    yield Part("call", f"Call: {call.name}", _arguments(call))
            case Result() as result:
                yield Part("result", f"Result: {result.status}", result.text)
                for change in result.changes:
                    yield Part("diff", f"Change: {change.kind}", change.diff)
            case Compaction():
                yield Part("result", "Compacted", "The model's history was shortened here.")


def _arguments(call: Call) -> str:
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in call.arguments.items()
    )
