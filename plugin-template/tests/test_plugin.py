"""`rig` comes with Pegboard. It is a real session, in which only the model is scripted."""

from pathlib import Path

import pegboard_example as plugin
from pegboard import Effects, tool
from pegboard.testing import call


class Editor:
    def pegboard_tools(self):
        @tool(effects=lambda path: Effects(writes=[path]))
        def touch(path: Path) -> None:
            """Make an empty file."""
            path.touch()

        return [touch]


def test_the_model_can_count_words(rig):
    rig.write("poem.txt", "so much depends")
    rig.start(plugin)
    rig.run("How long is the poem?", call("example_count", path="poem.txt"), "Three words.")
    assert rig.results[0].text == "3 words"


def test_a_frozen_file_cannot_be_written(rig):
    rig.start(plugin, Editor())
    assert rig.call("touch", path="a.frozen").status == "denied"
    assert rig.call("touch", path="a.txt").status == "ok"


def test_the_settings_reach_the_prompt_and_the_command(rig):
    name = plugin.__name__.removeprefix("pegboard_")
    rig.start(plugin, settings={name: {"frozen": ["*.lock"]}})
    rig.run("Hello", "Hi")
    assert "*.lock" in rig.model.requests[0].system
    assert rig.command("/example") == "*.lock"
