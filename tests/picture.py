"""Plays a short session, and draws the screen as SVG."""

import html
import itertools
import re
import sys
import tempfile
from pathlib import Path

import pyte

from pegboard.testing import call
from support.chat_server import ChatServer
from support.command import Command
from support.terminal import Terminal

COLUMNS, ROWS = 100, 50
DARK = {
    "background": "#1b1e24",
    "default": "#d8dee9",
    "red": "#f0717a",
    "green": "#98c379",
    "brown": "#e5c07b",
    "blue": "#61afef",
    "magenta": "#c678dd",
    "cyan": "#56b6c2",
}
SOURCE = "def page_count(items, per_page):\n    return len(items) // per_page\n"
TEST = "from paging import page_count\n\nassert page_count(range(25), 10) == 3\nprint('1 passed')\n"
ANSWER = (
    "`page_count` rounded down, so the **last partial page** was lost. It now rounds up, "
    "and the test passes."
)


def play(folder):
    server, cli = ChatServer(), Command(folder)
    cli.use(server)
    cli.environ["PEGBOARD_CONTEXT_WINDOW"] = "32000"
    cli.write("paging.py", SOURCE)
    cli.write("test_paging.py", TEST)
    prices = '[plugins.costs.prices."openai-compatible/*"]\ninput = 30\noutput = 150\n'
    (cli.home / "config.toml").write_text(f'{prices}[plugins.memory]\nmodel = ""\n')
    (cli.home / "data").mkdir()
    (cli.home / "data/welcomed").touch()
    rounded_up = "(len(items) + per_page - 1) //"
    server.script += [
        call("grep", pattern="page_count"),
        call("read", path="paging.py"),
        call("read", path="test_paging.py"),
        call("edit", path="paging.py", old_string="len(items) //", new_string=rounded_up),
        call("bash", command="python3 test_paging.py"),
        ANSWER,
        call("bash", command="git push --force"),
    ]
    with Terminal(cli, "The last page is missing. Fix it.", columns=COLUMNS, rows=ROWS) as terminal:
        terminal.wait_for("passes.")
        terminal.wait_until_idle()
        terminal.enter("Push it.")
        terminal.wait_for("with a message to the model")
        return terminal.raw


def draw(raw, columns=COLUMNS, palette=DARK):
    screen = pyte.Screen(columns, ROWS)
    # The emulator knows no dim text, so that is passed to it as struck through.
    pyte.ByteStream(screen).feed(re.sub(rb"(\x1b\[(?:\d+;)*)2(?=[;m])", rb"\g<1>9", raw))
    count = "\n".join(screen.display).rstrip().count("\n") + 1
    size = f'width="{columns * 8.5 + 32:.0f}" height="{count * 19 + 16}"'
    font = 'font-family="Menlo, DejaVu Sans Mono, Consolas, monospace" font-size="14"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} xml:space="preserve">',
        f'<rect {size} rx="8" fill="{palette["background"]}"/>',
    ]
    for row in range(count):
        cells = [screen.buffer[row][column] for column in range(columns)]
        column, spans = 0, ""
        for style, group in itertools.groupby(cells, lambda cell: style_of(cell, palette)):
            run = list(group)
            # Each run has its own place and width, so that any font keeps to the grid.
            x, text = 16 + column * 8.5, "".join(cell.data for cell in run).rstrip()
            if fill := colours_of(run[0], palette)[1]:
                box = f'x="{x}" y="{row * 19 + 2}" width="{len(run) * 8.5}" height="19"'
                parts.append(f'<rect {box} fill="{fill}"/>')
            if text:
                place = f'x="{x}" textLength="{len(text) * 8.5}"'
                spans += f"<tspan {place} {style[0]}>{html.escape(text)}</tspan>"
            column += len(run)
        parts.append(f'<text y="{row * 19 + 16}" style="white-space: pre">{spans}</text>')
    return "\n".join([*parts, "</svg>\n"])


def colours_of(cell, palette):
    """The text's colour, and that behind it if it is not the terminal's own."""
    ink = palette.get(cell.fg.removeprefix("bright"), palette["default"])
    return (palette["background"], ink) if cell.reverse else (ink, None)


def style_of(cell, palette):
    ink, behind = colours_of(cell, palette)
    weight = ' font-weight="bold"' if cell.bold else ""
    opacity = ' fill-opacity=".6"' if cell.strikethrough else ""
    return f'fill="{ink}"{weight}{opacity}', behind


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(sys.argv[1]).write_text(draw(play(Path(scratch))), encoding="utf-8")
