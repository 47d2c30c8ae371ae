from dataclasses import dataclass

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard import Board, ConfigError
from pegboard._plugins.toml_lines import line_of


@dataclass(frozen=True)
class Spade:
    size: int
    headers: dict[str, str] | None = None


@dataclass(frozen=True)
class Settings:
    depth: int = 1
    names: tuple[str, ...] = ()
    spade: Spade | None = None


class Digger:
    def pegboard_settings(self):
        return Settings


@pytest.fixture
def load(rig):
    def load(user="", project=None, flags=None, trust=True, plugin=None, **environ):
        (rig.home / "config.toml").write_bytes(user if isinstance(user, bytes) else user.encode())
        if project is not None:
            rig.write(".pegboard/config.toml", project)
        environ = {"PEGBOARD_HOME": str(rig.home), **environ}
        plugins = {"digger": plugin or Digger()}
        return Board(
            rig.workspace, flags or {}, trust=trust, only=(), plugins=plugins, environ=environ
        )

    return load


def test_later_layers_win(load):
    user = 'model = "user"\n[profiles.quick]\nmodel = "profile"'
    project = 'model = "project"'
    chosen = {"PEGBOARD_PROFILE": "quick"}
    assert load(user).config.model == "user"
    assert load(user, project).config.model == "project"
    assert load(user, project, **chosen).config.model == "profile"
    assert load(user, project, **chosen, PEGBOARD_MODEL="env").config.model == "env"
    assert load(user, project, {"model": "flag"}, PEGBOARD_MODEL="env").config.model == "flag"


def test_tables_merge_and_arrays_replace(load):
    board = load('[plugins.digger]\ndepth = 3\nnames = ["a"]', 'plugins.digger.names = ["b"]')
    assert board.settings(Settings) == Settings(3, ("b",))


def test_settings_may_be_a_pydantic_model(load):
    class Model(pydantic.BaseModel):
        depth: pydantic.PositiveInt = 1

    plugin = type("Plugin", (), {"pegboard_settings": lambda self: Model})()
    assert load("plugins.digger.depth = 2", plugin=plugin).settings(Model).depth == 2
    with pytest.raises(ConfigError, match="greater than 0"):
        load("plugins.digger.depth = 0", plugin=plugin)


def test_an_untrusted_folders_config_is_ignored_and_the_user_is_told(load):
    board = load(project='sandbox = "danger-full-access"', trust=False)
    assert board.config.sandbox == "workspace-write"
    assert "trust" in board.warnings[0]


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load('\ufeffmodel = "é/模型"\r\n\r\nmax_steps=3\r\n').config.model == "é/模型"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('# modle = "x"\nmodle = "x"', "line 2: there is no key modle. Did you mean model?"),
        ('\ufeff\r\n\r\n  "模型"\t= 1\r\n', "line 3: there is no key 模型"),
        ('profile = "p"\n[profiles.p]\nmodle = 1', "line 3: there is no key modle"),
        ('\nprofile = "p"', "line 2: there is no profile p"),
        ("\n[plugins.digger.spade]", "line 2: plugins.digger.spade.size is missing"),
        (
            '[plugins.digger]\nnames = "a"',
            "line 2: plugins.digger.names cannot be 'a'. It must be a list",
        ),
        ('\nmodel = "x', "line 2"),
        ('sandbox = "readonly"', "Did you mean read-only?"),
        ('max_steps = "many"', "max_steps cannot be 'many'"),
        ("\nmax_steps = 0", "line 2: max_steps must be at least 1"),
        ("plugins = 3", "plugins cannot be 3"),
        ("plugins.digger.dpeth = 1", "no key plugins.digger.dpeth. Did you mean depth?"),
        ("plugins.digger.names = [1]", "plugins.digger.names.0 cannot be 1"),
        ('[plugins.digger]\nenabled = "no"', "line 2: plugins.digger.enabled is true or false"),
        ("\n[plugins.diger]", "line 2: the diger plugin is not installed. Did you mean digger?"),
        ("\nmodel = x", "line 2"),
        ("format = 2", "format 2"),
        ('model = "x"'.encode("utf-16"), "not UTF-8"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("#" * 2_000_000, "at most 1 MiB", id="huge"),
    ],
)
def test_a_mistake_gets_one_line_with_its_file_and_cause(rig, load, text, message):
    with pytest.raises(ConfigError) as raised:
        load(text, 'base_url = "innocent"')
    (line,) = str(raised.value).splitlines()
    assert line.startswith(str(rig.home / "config.toml"))
    assert message in line


def test_a_missing_profile_is_named_with_the_nearest(load):
    with pytest.raises(ConfigError, match=r"Did you mean quick\?"):
        load("[profiles.quick]", PEGBOARD_PROFILE="quik")


def test_a_table_for_a_plugin_that_is_not_here_is_only_a_warning(load):
    assert "elsewhere plugin is not installed" in load("plugins.elsewhere.a = 1").warnings[0]


@pytest.mark.parametrize(
    "text", ["spade = {size = 1, headers = 'hunter2'}", "depth = {a = 'hunter2'}"]
)
def test_a_mistake_quotes_nothing_that_may_be_secret(load, text):
    with pytest.raises(ConfigError, match="is wrong") as raised:
        load(f"[plugins.digger]\n{text}")
    assert "hunter2" not in str(raised.value)


DECOYS = ["", "# a.b.a = 1", 'x{} = "a = 1"', "x{} = '''\n[a.b]\na = 1\n'''", "x{}.a = [\n'a',\n]"]


@given(
    st.lists(st.sampled_from(DECOYS), max_size=6),
    st.sampled_from(
        [
            ("", "a . b . 'a' = 1"),
            ("[a.b]", '"a"=1'),
            ("[a]", "b = {a = 1}"),
            ("[z]", "[a.b.a]"),
            ("[z]", "[[a.b.a]]"),
        ]
    ),
)
def test_a_keys_line_is_found_however_it_is_written_and_whatever_looks_like_it(decoys, layout):
    header, setting = layout
    before = "\n".join([header, *(text.format(at) for at, text in enumerate(decoys)), ""])
    text = f"{before}{setting}\n[other]\na = 1"
    assert line_of(text, ("a", "b", "a")) == before.count("\n") + 1
