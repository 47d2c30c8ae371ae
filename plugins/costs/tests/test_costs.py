import re
from types import SimpleNamespace

import pytest

import pegboard_costs
from pegboard import (
    Call,
    Compactor,
    ConfigError,
    Message,
    Prices,
    PromptLayer,
    Reply,
    Text,
    Usage,
    open_session,
)
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded

PRICE = {"input": 10, "output": 100, "cache_read": 1, "cache_write": 20}
USAGE = Usage(fresh=10_000, cache_read=80_000, cache_write=10_000, output=1_200)  # 50 cents
STEP, ANSWER = Reply((Call("nothing"),), USAGE), Reply((Text("Done."),), USAGE)


def start(rig, *plugins, max_cost=None, prices=None, **config):
    table = {"prices": {"scripted/mod*": PRICE} if prices is None else prices, "max_cost": max_cost}
    return rig.start("costs", *plugins, settings={"costs": table}, **config)


def status(rig):
    (part,) = pegboard_costs.pegboard_repl(rig.session)
    return part.status()


def delegate(rig, *script):
    async def run():
        async with open_session(rig.session.board, parent=rig.session) as child:
            return await child.run("Help")

    rig.model.script += script
    return rig.wait(run())


def shortener():
    async def shorten(job):
        return [Message.user("S")]

    return SimpleNamespace(pegboard_compactors=lambda: [Compactor("shredder", shorten)])


def test_each_role_of_a_profile_has_its_model_and_all_are_counted_live(cli, wire_server):
    def answer(request):
        return steps.pop(0) if request.body["model"] == "coder" else ANSWER

    delegating = Call("task", {"agent": "explore", "prompt": "Look"})
    steps = [Reply((Text("Word. " * 20_000), delegating), USAGE), ANSWER]
    wire_server.script += [answer] * 9
    roles = ("coder", "task", "summarizer", "title")
    price = ", ".join(f"{kind} = {dollars}" for kind, dollars in PRICE.items())
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    (cli.home / "config.toml").write_text(
        f"""plugins.anthropic = {{ base_url = "{wire_server.url}", key_variable = "" }}
        plugins.costs.prices."anthropic/*" = {{ {price} }}
        [profiles.team]
        roles = {{ {", ".join(f'{role} = "anthropic/{role}"' for role in roles)} }}
        temperature = 0.5
        context_window = 200_000
        """
    )
    with Terminal(cli, "--profile", "team", "Go", columns=160) as terminal:
        terminal.wait_for("$2.00 · context 51% of 200,000 · cache 80%", 120)
        terminal.enter("/compact")
        terminal.wait_for("Enter accepts")
        terminal.send("\r")
        terminal.wait_for("Compacted from")
        terminal.wait_for("$2.50")
        terminal.enter("/cost")
        terminal.wait_for("Cache hit rate: 80%")
        shown = " ".join(terminal.text.split())
    assert "anthropic/coder turn 2 20,000 160,000 20,000 2,400 $1.00" in shown
    for role in roles[1:]:
        assert f"anthropic/{role} {role} 1 10,000 80,000 10,000 1,200 $0.50" in shown
    assert "total 5 50,000 400,000 50,000 6,000 $2.50" in shown
    warmth = {each.body["model"]: each.body.get("temperature") for each in wire_server.requests}
    assert (warmth["coder"], warmth["title"], warmth["summarizer"]) == (0.5, None, None)


def test_an_unknown_price_is_never_shown_as_zero(cli, server):
    server.script.append("Hi.")
    shown = cli(stdin="Go\n/cost\n").stdout
    assert re.search(r"total .* unknown\n", shown)
    assert "$" not in shown
    assert re.search(r"requests .* cost\n", shown)  # It fits 80 columns.


def test_every_request_is_in_the_breakdown_and_the_total_never_falls(rig):
    session = start(rig, shortener(), roles={"title": "scripted/other"})
    rig.run("Go on at length", STEP, ANSWER)
    rig.model.asides = {"title": ANSWER, "summarizer": ANSWER}
    for purpose in rig.model.asides:
        rig.wait(session.complete([Message.user("Hi")], purpose=purpose))
    delegate(rig, ANSWER)
    assert rig.wait(session.compact())
    session.log.rewind(session.log.entries[0].id)
    assert [" ".join(line.split()) for line in rig.command("/cost").splitlines()[1:8]] == [
        "scripted/model",
        "turn 2 20,000 160,000 20,000 2,400 $1.00",
        "summarizer 1 10,000 80,000 10,000 1,200 $0.50",
        "task 1 10,000 80,000 10,000 1,200 $0.50",
        "scripted/other",
        "title 1 10,000 80,000 10,000 1,200 unknown",
        "total 5 50,000 400,000 50,000 6,000 $2.00 + unknown",
    ]


def test_whatever_broke_the_cache_is_named(rig):
    texts = iter("ab")
    clock = SimpleNamespace(pegboard_prompt_layers=lambda: [PromptLayer("clock", next(texts))])
    clock.__name__ = "clock"
    session = start(rig, shortener(), clock)
    for _ in range(2):
        rig.wait(session.use_model())
        rig.run("Go on at length", ANSWER)
        rig.wait(session.compact())
    assert rig.command("/cost").splitlines()[-2:] == [
        "The cache started again 2 times because the history was rewritten by shredder.",
        "The cache started again once because the prompt layer clock changed.",
    ]


@pytest.mark.parametrize(("prices", "usage"), [({}, USAGE), (None, Usage())])
def test_without_a_price_or_counts_the_cost_is_unknown_and_no_limit_can_be_kept(rig, prices, usage):
    start(rig, prices=prices, max_cost=5)
    ended = rig.run("Go", Reply((Call("nothing"),), usage), ANSWER)
    assert (ended.status, len(rig.model.requests)) == ("stopped", 1)
    assert "scripted/model is unknown" in ended.reason
    assert status(rig).startswith("cost unknown")
    assert "$" not in rig.command("/cost")


def test_the_limit_stops_before_the_next_request_of_any_plugin_or_sub_agent(rig):
    consulted = []
    spender = SimpleNamespace(pegboard_before_request=lambda: consulted.append(1))
    spender.__name__ = "compaction"
    start(rig, spender, max_cost=1)
    rig.run("Go", ANSWER)
    assert (
        delegate(rig, STEP, ANSWER).reason == "Stopped at the cost limit of $1.00: $1.00 is spent."
    )
    assert rig.run("More").status == "stopped"
    assert len(rig.model.requests) == len(consulted) == 2


def test_max_cost_ends_exec_with_status_1(cli, server):
    (cli.home / "config.toml").write_text('[plugins.costs.prices."*"]\ninput = 1000\noutput = 0')
    server.script += [Call("read", {"path": "a"})] * 9
    done = cli("exec", "--no-plugin", "sessions", "--max-cost", "0.25", "Go")
    assert (done.returncode, len(server.requests)) == (1, 3)
    assert done.stderr.endswith("cost limit of $0.25: $0.30 is spent.\n")


@pytest.mark.parametrize("amount", [-1, "nan", "$5"])
def test_a_limit_that_is_no_amount_is_refused(rig, amount):
    with pytest.raises(ConfigError, match="max_cost"):
        start(rig, max_cost=amount)


def test_listed_prices_bill_cached_tokens_once_and_only_for_their_vendor(rig):
    prices = start(rig).board.service(Prices)
    usage = Usage(fresh=9, cache_read=17_102, cache_write=1000, output=100)
    expected = (9 * 1 + 17_102 * 0.1 + 1000 * 1.25 + 100 * 5) / 1e6
    for model in ("anthropic/claude-haiku-4-5", "litellm/anthropic/claude-haiku-4-5"):
        assert prices.cost(model, usage) == pytest.approx(expected)
    assert prices.cost("litellm/bedrock/us.anthropic.claude-sonnet-4-6", usage) > 0
    for model in ("openai-compatible/gpt-5", "openai/no-such-model", "ollama/gpt-oss-120b"):
        assert prices.cost(model, usage) is None
    assert prices.cost("local/any", usage) == 0


def test_the_price_and_window_of_every_default_model_are_known(rig):
    session = rig.start("costs", "openai", "anthropic")
    prices = session.board.service(Prices)
    for provider in session._models.providers.values():
        if hasattr(provider, "endpoint") and provider.endpoint.default_model:
            model = f"{provider.name}/{provider.endpoint.default_model}"
            assert prices.cost(model, Usage(fresh=1000)) > 0, model
            assert prices.context_window(model) > 100_000, model


def test_the_window_is_learnt_after_the_first_request(rig):
    rig.model.name = "anthropic"
    start(rig, model="anthropic/claude-haiku-4-5")
    rig.run("Go", STEP, ANSWER)
    assert [request.model.context_window for request in rig.model.requests] == [None, 200_000]


def test_cost_says_that_a_switch_of_model_broke_the_cache(cli, server):
    server.script += ["One.", "Two."]
    shown = cli(stdin="Go\n/model openai-compatible/other\nGo\n/cost\n").stdout
    assert "The cache started again once because the model became" in shown


def test_a_model_newer_than_the_list_is_counted_as_its_last_version_and_that_is_said(rig):
    rig.model.name = "anthropic"
    prices = start(rig, model="anthropic/claude-opus-99", max_cost=5).board.service(Prices)
    assert rig.run("Go", STEP, STEP, ANSWER).status == "done"
    (notice,) = rig.notices
    (counted_as,) = re.findall(r"counted as (anthropic/claude-opus-.*)\.$", notice)
    assert prices.cost("anthropic/claude-opus-99", USAGE) == prices.cost(counted_as, USAGE) > 0
    assert notice in rig.command("/cost")
    assert prices.cost("anthropic/claude-other-99", USAGE) is None
