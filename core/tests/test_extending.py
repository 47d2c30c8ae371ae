from dataclasses import replace

import pytest

import pegboard
from pegboard import Effects, Gateway, Policy, Verdict, Wrap, hookimpl, tool
from support import plugin


def greeter(word):
    @tool(effects=Effects())
    def greet(name: str, times: int = 1) -> str:
        """Greet."""
        return f"{word} {name}" * times

    return greet


def test_wrappers_nest_and_leave_the_tool_as_the_model_saw_it(rig):
    def wrapper(name):
        async def around(context, proceed):
            result = await proceed()
            return replace(result, text=f"{name}({result.text})")

        return plugin(name, tools=lambda: [Wrap("greet", around), Wrap("absent", around)])

    owner = plugin("m", tools=lambda: [greeter("Hi")])
    plain = rig.start(owner).next_request().tools
    assert rig.start(wrapper("a"), owner, wrapper("z")).next_request().tools == plain
    assert rig.call("greet", name="you", times="2").text == "z(a(Hi youHi you))"
    assert rig.call("greet").status == "error"


def test_policies_judge_the_tool_behind_a_gateway(rig):
    def route(name: str):
        return greeter("Hi"), {"name": name}

    def judge(action):
        refused = (action.call.name, action.call.arguments) == ("greet", {"name": "foe"})
        return Verdict("deny") if refused else None

    gateway = Gateway(name="reach", description="", function=route)
    rig.start(plugin("a", tools=lambda: [gateway], policies=lambda: [Policy("p", judge)]))
    assert rig.call("reach", name="friend").text == "Hi friend"
    assert rig.call("reach", name="foe").status == "denied"


def pegboard_z_words(prefix):
    """A plugin's own hook."""


def test_a_plugin_declares_a_hook_that_others_implement(rig):
    async def later(prefix):
        return prefix + "b"

    owner = plugin("z", hooks=lambda: [pegboard_z_words])
    board = rig.start(owner).board
    assert rig.wait(board.call_hook(pegboard_z_words, prefix="-")) == []
    board = rig.start(plugin("a", z_words=lambda: "a"), plugin("b", z_words=later), owner).board
    assert rig.wait(board.call_hook(pegboard_z_words, prefix="-")) == ["a", "-b"]

    board = rig.start(plugin("a", z_words=lambda: 1 / 0), owner).board
    with pytest.raises(pegboard.PegboardError, match="The a plugin failed in pegboard_z_words"):
        rig.wait(board.call_hook(pegboard_z_words, prefix=""))


def test_a_hook_that_nobody_declares_is_an_error_unless_it_is_optional(rig):
    rig.start(plugin("a", z_words=hookimpl(optionalhook=True)(lambda: "a")))
    assert rig.notices == []
    rig.start(plugin("a", z_words=lambda: "a"))
    assert "no hook pegboard_z_words. The plugin may be built for a newer" in rig.notices[0]


def test_a_required_package_is_named_with_its_command_and_can_pass_no_option(rig):
    with pytest.raises(pegboard.ConfigError, match=r"run: pegboard plugins add pegboard-local$"):
        rig.start(required_plugins=["pegboard-local"])
    with pytest.raises(pegboard.ConfigError, match="NAME or NAME @ URL"):
        rig.start(required_plugins=["--index-url=x"])
