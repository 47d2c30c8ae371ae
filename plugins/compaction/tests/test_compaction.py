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
    Reply,
    Text,
    Usage,
    estimate_tokens,
    hookimpl,
    tool,
)
from pegboard.testing import call
from pegboard_text import WindowParts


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


def test_a_cut_keeps_the_last_summary(rig):
    start(rig)
    rig.run("go", *talk(20), "done")
    rig.model.asides["summarizer"] = ""
    rig.run("more", *talk(40), "done")
    assert used(rig)[-1][-1] == "cut"
    assert "The story so far." in "".join(texts(requests(rig)[-1]))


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


def test_a_threshold_in_percent_is_refused(rig):
    with pytest.raises(ConfigError, match=r"from 0\.1 to 1"):
        start(rig, threshold=80)


@pytest.mark.parametrize(
    ("settings", "limit"),
    [({}, 244_800), ({"below_price_tier": False}, 737_600), ({"threshold": 0.1}, 92_200)],
)
def test_it_compacts_before_the_price_rises(rig, wire_server, settings, limit):
    rig.environ["OPENAI_API_KEY"] = "key"
    model = {"model": "openai/gpt-6.2-sol", "base_url": wire_server.url}
    session = rig.start("compaction", "openai", settings={"compaction": settings}, **model)
    assert f"Compacts past {limit:,}. The price rises past 272,000." in rig.command("/context")
    compacted = []
    for size in (limit - 2000, limit, 0):
        wire_server.script += [Reply((Text("Word. " * (size // 4 + 1)),), Usage(fresh=size))]
        wire_server.script += ["Words."] * 9
        rig.run("Go")
        wire_server.script.clear()
        compacted.append(any(entry.type == "compaction" for entry in session.log.entries))
    assert compacted == [False, False, True]


def test_an_old_pinned_note_goes_first_and_a_recent_one_keeps_its_place(rig):
    session = start(rig, 100_000)
    old, recent = Note("Carry out the plan.", "plan"), Note("The task list.", "todo")
    rig.run("Plan it", "Planned.")
    session.log.append(old)
    rig.run("Do it", *talk(30), "Done.")
    session.log.append(recent)
    rig.run("Something else", "Fine.")
    for _ in range(2):
        rig.command("/compact")
        texts = [message.text for message in session.messages]
        assert "The story so far." in "".join(texts)
        assert (texts[0], texts.count(texts[0])) == (old.message.text, 1)
        assert texts[-4:] == ["Done.", recent.message.text, "Something else", "Fine."]


def test_the_summarizer_sees_the_output_that_pruning_would_drop(rig):
    start(rig, 100_000)
    seen = []
    rig.model.asides["summarizer"] = lambda request: seen.append(request.messages[0].text) or "So."
    rig.run("Go", call("emit", size=20_000), *talk(60), "Done.")
    rig.command("/compact")
    assert "word word" in seen[0]
    assert "cut here to save context" in seen[0]
    assert "Old output was dropped" not in seen[0]


def test_a_pinned_note_is_counted_once_after_a_compaction(rig):
    session = start(rig, 100_000)
    rig.run("Plan it", "Planned.")
    session.log.append(Note("Warm the pot. " * 500, "skill tea"))
    rig.run("Do it", *talk(30), "Done.")
    rig.command("/compact")
    parts = WindowParts(session.log.path()).tokens
    assert parts["skill tea"] > 1000 > parts["notes, summaries and pinned text"]
