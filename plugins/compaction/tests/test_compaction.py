import random
from types import SimpleNamespace

import pytest

from pegboard import (
    Compaction,
    Compactor,
    ConfigError,
    Effects,
    Message,
    Note,
    PromptLayer,
    ProviderError,
    Reply,
    Result,
    Text,
    Thinking,
    Usage,
    estimate_tokens,
    hookimpl,
    tool,
)
from pegboard.testing import call


@tool(effects=Effects())
async def emit(size: int, padding: str = "") -> str:
    """Return text."""
    return "\n".join(["word " * 9] * (size // 46 + 1))


class Extras:
    def __init__(self, rules="Never touch vendor/."):
        self.rules = rules

    @hookimpl
    def pegboard_tools(self):
        return [emit]

    @hookimpl
    def pegboard_prompt_layers(self):
        return [PromptLayer("AGENTS.md", self.rules)]


def start(rig, window=4000, *plugins, **settings):
    rig.model.asides["summarizer"] = "The story so far."
    config = {"context_window": window, "settings": {"compaction": settings}}
    return rig.start("compaction", *(plugins or [Extras()]), **config)


def talk(steps, size=600):
    """Steps that dropping output does not shorten."""
    return [call("emit", size=1, padding=f"{n} " + "p" * size) for n in range(steps)]


def size_of(request):
    fixed = Message.user(f"{request.system}{request.tools}")
    return estimate_tokens([fixed, *request.messages])


def requests(rig, purpose="turn"):
    return [request for request in rig.model.requests if request.purpose == purpose]


def used(rig):
    entries = rig.session.log.entries
    return [entry.data.compactors for entry in entries if isinstance(entry.data, Compaction)]


def assert_valid(rig, window):
    for request in rig.model.requests:
        assert size_of(request) <= window
        assert request.messages[0].role == "user"
        calls = [[each.id for each in message.calls] for message in request.messages]
        results = [[each.call_id for each in message.results] for message in request.messages]
        assert [[], *calls] == [*results, []]


def texts(request):
    return [message.text for message in request.messages]


def test_old_output_goes_first_and_the_log_keeps_it(rig):
    start(rig)
    assert rig.run("go", *[call("emit", size=2000)] * 8, "done").status == "done"
    assert set(used(rig)) == {("prune",)}
    assert not requests(rig, "summarizer")
    assert "dropped" in rig.results[0].text
    assert "word" in rig.results[-1].text
    logged = [e.data for e in rig.session.log.entries if isinstance(e.data, Result)]
    assert [len(result.text) > 1900 for result in logged] == [True] * 8
    assert_valid(rig, 4000)


def test_a_thousand_steps_fit_in_a_small_window(rig):
    start(rig, 16_000)
    chance = random.Random(1)
    steps = [
        [call("emit", size=chance.choice([10, 400, 3000, 15_000]), padding="p" * 200)]
        * chance.choice([1, 1, 3])
        for _ in range(1000)
    ]
    assert rig.run("Do the long job.", *steps, "done").status == "done"
    assert len(requests(rig)) == 1001
    assert all("Do the long job." in texts(request) for request in requests(rig))
    assert not rig.notices
    assert_valid(rig, 16_000)


def test_requests_instructions_and_pinned_notes_survive(rig):
    session = start(rig)
    rig.run("Use tabs, always.", "ok")
    session.log.append(Note("todo: stale", pin="todo"))
    session.log.append(Note("todo: ship it", pin="todo"))
    session.log.append(Note("The deploy skill.", pin="skill"))
    rig.run("Now port it.", *talk(60), "done")
    assert sum("summary" in names for names in used(rig)) > 1
    last = requests(rig)[-1]
    assert texts(last)[:2] == ["Use tabs, always.", "Now port it."]
    assert "Never touch vendor/." in last.system
    whole = "\n".join(texts(last))
    for kept in ("todo: ship it", "The deploy skill.", "The story so far."):
        assert whole.count(kept) == 1
    assert "stale" not in whole
    assert "The story so far." in requests(rig, "summarizer")[-1].messages[0].text
    assert_valid(rig, 4000)


def test_parallel_results_larger_than_the_window_are_clipped_together(rig):
    start(rig)
    assert rig.run("go", *[[call("emit", size=3900)] * 5] * 3, "done").status == "done"
    results = requests(rig)[-1].messages[-1].results
    assert len(results) == 5
    assert all("word" in result.text and "cut here" in result.text for result in results)
    assert_valid(rig, 4000)


@pytest.mark.parametrize("summary", [" ", ProviderError("The server is down.")])
def test_without_a_summary_the_history_is_cut(rig, summary):
    start(rig)
    rig.model.asides["summarizer"] = summary
    assert rig.run("go", *talk(30), "done").status == "done"
    assert all(names[-1] == "cut" and "summary" not in names for names in used(rig))
    assert "summary compactor failed" in rig.notices[0]
    assert texts(requests(rig)[-1])[0] == "go"
    assert_valid(rig, 4000)


def test_a_cut_keeps_the_last_summary(rig):
    start(rig)
    rig.run("go", *talk(20), "done")
    rig.model.asides["summarizer"] = ""
    rig.run("more", *talk(40), "done")
    assert used(rig)[-1][-1] == "cut"
    assert "The story so far." in "".join(texts(requests(rig)[-1]))


def test_a_prompt_that_cannot_fit_is_named(rig):
    start(rig, 4000, Extras("rule " * 4000))
    ended = rig.run("go", "never sent")
    assert ended.status == "stopped"
    assert "largest parts: prompt: AGENTS.md" in ended.reason
    assert not rig.model.requests


def test_a_message_that_cannot_fit_does_not_spoil_the_session(rig):
    start(rig)
    assert "your messages" in rig.run("log " * 9000).reason
    assert rig.run("Never mind.", "fine").answer == "fine"
    assert_valid(rig, 4000)


def test_a_nearly_full_window_is_not_summarized_at_every_step(rig):
    start(rig, 4000, Extras("rule " * 2200))
    assert rig.run("go", *talk(30, size=50), "done").status == "done"
    assert 0 < len(used(rig)) < 10
    assert_valid(rig, 4000)


def test_the_summarizer_gets_pieces_that_fit_it_and_no_thinking(rig):
    start(rig, 100_000)
    seen = []

    def small_summarizer(request):
        if size_of(request) > 2500:
            return ProviderError("too long", "overflow")
        seen.append(request.messages[0].text)
        return f"summary {len(seen)}"

    rig.model.asides["summarizer"] = small_summarizer
    rig.run("go", Reply((Thinking("private musing"), Text("hm"), *talk(1))), *talk(60), "done")
    assert "Compacted" in rig.command("/compact the port numbers")
    assert len(seen) > 2
    assert all("the port numbers" in text and "private musing" not in text for text in seen)
    assert all(f"summary {n}" in text for n, text in enumerate(seen[1:], 1))
    assert all(f'"{n} ppp' in "".join(seen) for n in range(40))
    assert f"summary {len(seen)}" in rig.session.messages[1].text


def test_an_overflow_compacts_when_the_window_is_unknown(rig):
    start(rig, None)
    overflow = ProviderError("too long", "overflow")
    assert rig.run("go", *talk(20), overflow, "done").answer == "done"
    refused, accepted = requests(rig)[-2:]
    assert size_of(accepted) < size_of(refused) * 0.6


def test_reported_usage_counts_for_more_than_the_estimate(rig):
    start(rig, 10_000)
    dense = Reply((call("emit", size=1),), Usage(fresh=9000))
    rig.run("go", *[call("emit", size=2000)] * 6, dense, "done")
    assert len(used(rig)) == 1


def test_the_model_is_warned_once_before_each_compaction(rig):
    start(rig)
    rig.run("go", *talk(50, size=400), "done")
    records = [entry.data for entry in rig.session.log.entries]
    order = [type(record) for record in records if isinstance(record, Note | Compaction)]
    assert order[:4] == [Note, Compaction, Note, Compaction]
    assert any("tokens of context are left" in "".join(texts(each)) for each in requests(rig))


def test_the_prompt_can_be_overridden(rig):
    start(rig, prompt="Write a haiku.")
    rig.run("go", *talk(20), "done")
    assert requests(rig, "summarizer")[0].system == "Write a haiku."


def test_another_compactor_can_take_over_but_not_part_a_call_from_its_result(rig):
    async def broken(job):
        return job.messages[:2]

    async def forget(job):
        return job.messages[:1]

    compactors = [Compactor("broken", broken, 1), Compactor("forget", forget, 90)]
    start(
        rig, 4000, Extras(), SimpleNamespace(pegboard_compactors=lambda: compactors), compactors=[]
    )
    rig.run("go", *talk(20), "done")
    assert set(used(rig)) == {("forget",)}
    assert "parted a call from its result" in rig.notices[0]


def test_context_shows_what_fills_the_window(rig):
    start(rig)
    assert rig.command("/compact") == "There is nothing to compact."
    rig.run("go", call("emit", size=2000), "done")
    head, _, largest, *rest = rig.command("/context").splitlines()
    assert f"{rig.session.context_size:,} of 4,000 tokens" in head
    assert largest.endswith("output of emit")
    assert any(line.endswith("prompt: AGENTS.md") for line in rest)


def test_a_threshold_in_percent_is_refused(rig):
    with pytest.raises(ConfigError, match=r"from 0\.1 to 1"):
        start(rig, threshold=80)
