"""Compaction through the real command, against a server that has a window and checks requests."""

import json
import random
import re
from collections import deque
from pathlib import Path

import pytest

from pegboard import Reply, Text, Thinking, Usage
from pegboard.testing import Refusal, WireServer, call

pytestmark = pytest.mark.preloaded

WINDOW, SMALL_WINDOW = 16_000, 2500
SUMMARY = "The story so far."
DOCS = Path(__file__).parents[3] / "docs/context.md"


def size(request):
    return len(request.raw) // 4


class Model:
    """Takes `steps` in `turns`, and answers the requests for `summaries` with `summary`."""

    def __init__(self, server):
        self.steps, self.summary = deque(), SUMMARY
        self.turns, self.summaries, self.refused = [], [], []
        self._server = server
        server.script.append(self._answer)

    @property
    def last(self):
        return self.turns[-1].raw.decode()

    def _answer(self, request):
        self._server.script.append(self._answer)
        if size(request) > (SMALL_WINDOW if request.body["model"] == "little" else WINDOW):
            self.refused.append(request)
            return Refusal(400, "This is over the model's maximum context length.")
        if "tools" not in request.body:
            self.summaries.append(request.raw.decode())
            return self.summary
        self.turns.append(request)
        blocks = self.steps.popleft() if self.steps else [Text("Done.")]
        return Reply(tuple(blocks), Usage(fresh=size(request), output=len(str(blocks)) // 4))


@pytest.fixture
def model(cli):
    cli.write("long", "".join(f"{number} {'word ' * 9}\n" for number in range(2000)))
    (cli.home / "config.toml").write_text(
        f"context_window = {WINDOW}\nplugins.sessions.titles = false\n"
    )
    with WireServer() as server:
        cli.use(server)
        yield Model(server)
    assert not server.invalid


def reading(steps, lines=100):
    return [[call("read", path="long", offset=n + 1, limit=lines)] for n in range(steps)]


def talking(steps):
    """Steps that dropping output does not shorten."""
    return [
        [Text(f"Thought {n}. {'hmm ' * 500}"), *each] for n, each in enumerate(reading(steps, 1))
    ]


def logged(cli, type):
    (session,) = json.loads(cli("sessions", "list", "--json").stdout)
    entries = json.loads(cli("sessions", "show", session["id"], "--json").stdout)["entries"]
    return [entry["data"] for entry in entries if entry["type"] == type]


def test_old_output_goes_first_after_a_warning_and_the_log_keeps_it(cli, model):
    model.steps += reading(14)
    assert cli("exec", "Go.").stdout == "Done.\n"
    assert (model.summaries, model.refused) == ([], [])
    warned, pruned = (
        next(n for n, request in enumerate(model.turns) if sign in request.raw)
        for sign in (b"tokens of context are left", b"Old output was dropped")
    )
    assert warned < pruned
    assert "word" in model.turns[-1].messages[-1].results[0].text
    assert [len(result["text"]) > 4000 for result in logged(cli, "result")] == [True] * 14


def test_a_thousand_steps_fit_in_a_small_window(cli, model):
    chance = random.Random(1)
    for step in range(1000):
        offsets = range(step + 1, 2000, 300)[: chance.choice([1, 1, 3])]
        sizes = {offset: chance.choice([1, 10, 60, 300]) for offset in offsets}
        model.steps.append([call("read", path="long", offset=o, limit=n) for o, n in sizes.items()])
    ran = cli("exec", "Do the long job.")
    assert (ran.stdout, "failed" in ran.stderr) == ("Done.\n", False)
    assert (len(model.turns), model.refused) == (1001, [])
    assert all(request.messages[0].text == "Do the long job." for request in model.turns)


def test_requests_instructions_the_todo_list_and_skills_survive_summaries(cli, model):
    cli.write("AGENTS.md", "Never touch vendor/.")
    cli.write("../home/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ships\n---\nTag it.")
    model.steps += [[call("todo", items=[item])] for item in ("a stale task", "a fresh task")]
    model.steps += [[call("skill", name="ship")], [Text("Ready.")], *talking(45)]
    prompt = "plugins.compaction.prompt=Write a haiku."
    cli("--config", prompt, stdin="Use tabs, always.\nNow port it.\n")
    assert len(model.summaries) > 1
    assert all("Write a haiku." in request for request in model.summaries)
    assert SUMMARY in model.summaries[-1]
    kept = ("Use tabs, always.", "Now port it.", "Never touch", "a fresh task", "Tag it.", SUMMARY)
    assert {text: model.last.count(text) for text in kept} == dict.fromkeys(kept, 1)
    assert "a stale task" not in model.last
    assert (list(model.steps), model.refused) == ([], [])


@pytest.mark.parametrize("summary", [" ", Refusal(400, "Not today.")], ids=["empty", "refused"])
def test_without_a_summary_the_history_is_cut(cli, model, summary):
    model.summary = summary
    model.steps += talking(25)
    ran = cli("exec", "Go.")
    assert (ran.stdout, model.refused) == ("Done.\n", [])
    assert "summary compactor failed" in ran.stderr
    assert "Earlier steps were dropped" in model.last
    assert model.turns[-1].messages[0].text == "Go."


def test_parallel_results_larger_than_the_window_are_clipped_together(cli, model):
    model.steps.append([each for (each,) in reading(6, lines=280)])
    assert (cli("exec", "Go.").stdout, model.refused) == ("Done.\n", [])
    results = [result.text for each in model.turns[-1].messages for result in each.results]
    assert ["word" in text and "cut here" in text for text in results] == [True] * 6


def test_a_smaller_summarizer_gets_pieces_that_fit_it_and_no_thinking(cli, model):
    first, *rest = talking(12)
    model.steps += [[Thinking("private musing"), *first], *rest]
    cli("--config", "roles.summarizer=openai-compatible/little", stdin="Go.\n/compact ports\n")
    assert {request.body["model"] for request in model.refused} == {"little"}
    assert "private musing" in json.dumps(logged(cli, "message"))
    assert len(model.summaries) > 2
    assert all("ports" in each and "private musing" not in each for each in model.summaries)
    assert all(SUMMARY in each for each in model.summaries[1:])
    assert all(f"Thought {n}." in "".join(model.summaries) for n in range(8))


def test_an_overflow_compacts_when_the_window_is_unknown(cli, model):
    (cli.home / "config.toml").write_text("plugins.sessions.titles = false\n")
    model.steps += reading(14)
    assert cli("exec", "Go.").stdout == "Done.\n"
    assert len(model.refused) == 1
    assert "Old output was dropped" in model.last


def test_a_prompt_that_cannot_fit_is_named(cli, model):
    cli.write("AGENTS.md", "A rule.\n" * 3000)
    ran = cli("exec", "--config", "context_window=6000", "Go.")
    assert (ran.returncode, model.turns) == (1, [])
    assert re.search(r"largest parts: prompt: \S*(instructions|AGENTS)", ran.stderr)


def test_context_shows_what_fills_the_window_and_compact_heeds_a_focus(cli, model):
    model.steps += reading(5)
    lines = ["/compact", "Go.", "/context", "/compact the port numbers", "/context"]
    shown = cli(stdin="\n".join([*lines, ""])).stdout
    assert "There is nothing to compact." in shown
    before, after = (int(n.replace(",", "")) for n in re.findall(r"([\d,]+) of 16,000", shown))
    assert abs(before - size(model.turns[-1])) < 50
    assert after < before * 0.7
    assert re.search(r"Compacts past 12,800\.\n\n.*\n█+.? +\d+% +[\d,]+  output of read\n", shown)
    assert f"Compacted from about {before:,} to {after:,} tokens." in shown
    assert "kept above all: the port numbers" in model.summaries[0]
    cli("--continue", stdin="And now?\n")
    assert SUMMARY in model.last


def test_the_compactor_in_the_docs_replaces_the_built_in_ones(cli, model):
    example = re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    cli.environ["PYTHONPATH"] = str(cli.write("../site/mine.py", example).parent)
    cli.write("../site/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    cli.write("../site/mine-1.dist-info/entry_points.txt", "[pegboard]\nmine = mine\n")
    model.steps += reading(12)
    assert cli("exec", "--config", "plugins.compaction.compactors=[]", "Go.").stdout == "Done.\n"
    assert [each["compactors"] for each in logged(cli, "compaction")] == [["requests-only"]]
