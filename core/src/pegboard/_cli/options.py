"""The options that every command takes, and the config layers that they stand for."""

import argparse
import os.path
import tomllib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NoReturn

from pegboard._plugins.config import Layer, nest
from pegboard._types.errors import ConfigError
from pegboard._types.messages import Json
from pegboard._types.supplies import Flag
from pegboard._types.text import nearest

CORE_FLAGS = (
    Flag("--model", "model", "the model to use", "PROVIDER/MODEL"),
    Flag("--base-url", "base_url", "where that model's server is", "URL"),
    Flag("--profile", "profile", "a profile from the config", "NAME"),
    Flag("--approval", "approval", "always, untrusted, on-request or never", "MODE"),
    Flag("--sandbox", "sandbox", "read-only, workspace-write or danger-full-access", "MODE"),
    Flag("--yes", "yes", "grant what would be asked, except leaving the sandbox"),
    Flag("--max-steps", "max_steps", "stop a turn after this many model requests", "N"),
)


class Parser(argparse.ArgumentParser):
    """A mistake gets one line, with the nearest valid name."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **options})

    @property
    def option_names(self) -> Collection[str]:
        return self._option_string_actions

    @property
    def has_verbs(self) -> bool:
        return self._subparsers is not None

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. See {self.prog} --help.")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Done here so that it holds in sub-parsers, which alone know their own options.
        for word in _before_dashes(args or ()) if self.add_help and not self._subparsers else ():
            option = word.partition("=")[0]
            known = self._option_string_actions
            if option.startswith("--") and " " not in option and option not in known:
                close = nearest(option, known)
                hint = f"Did you mean {close}?" if close else f"See {self.prog} --help."
                raise ConfigError(f"There is no option {option}. {hint}")
        return super().parse_known_args(args, namespace)


def common_options(flags: Iterable[Flag]) -> Parser:
    parser = Parser(prog="pegboard", add_help=False)
    add = parser.add_argument_group("common options").add_argument
    for flag in flags:
        if flag.metavar:
            add(flag.name, dest=flag.name, metavar=flag.metavar, help=flag.help)
        else:
            add(flag.name, dest=flag.name, action="store_const", const=True, help=flag.help)
    many: Json = {"action": "append", "default": []}
    add("--cd", default=".", metavar="DIR", help="work in this folder")
    add("--add-dir", **many, metavar="DIR", help="let the agent write here too")
    add("--config", **many, metavar="KEY=VALUE", help="set a config key for this run")
    add("--no-plugin", **many, metavar="NAME", help="leave a plugin out")
    add("--trust", action="store_true", help="trust this folder's config for this run")
    add("--debug", action="store_true", help="show tracebacks and hook calls")
    return parser


def take_common(argv: Sequence[str], flags: Iterable[Flag]) -> tuple[argparse.Namespace, list[str]]:
    """Take the common options from wherever they stand before `--`, and leave the rest."""
    head = _before_dashes(argv)
    options, rest = common_options(flags).parse_known_args(head)
    return options, [*rest, *argv[len(head) :]]


def take_one(argv: Sequence[str], flag: Flag) -> tuple[str, list[str]] | None:
    """A flag's value and all the other arguments, if it is among those before `--`."""
    head = _before_dashes(argv)
    if not any(word.partition("=")[0] == flag.name for word in head):
        return None
    parser = Parser(prog="pegboard", add_help=False)
    parser.add_argument(flag.name, dest="value", action="store" if flag.metavar else "store_true")
    options, rest = parser.parse_known_args(head)
    return str(options.value), [*rest, *argv[len(head) :]]


def as_layers(options: argparse.Namespace, flags: Iterable[Flag]) -> list[Layer]:
    layers = [Layer("--config", _assignment(text)) for text in options.config]
    for flag in flags:
        if flag.key and (value := getattr(options, flag.name)) is not None:
            layers.append(Layer(flag.name, nest(flag.key, value)))
    if options.add_dir:
        folders = [os.path.abspath(os.path.expanduser(name)) for name in options.add_dir]
        layers.append(Layer("--add-dir", {"add_dirs": folders}))
    if options.no_plugin:
        off = {name: {"enabled": False} for name in options.no_plugin}
        layers.append(Layer("--no-plugin", {"plugins": off}))
    return layers


def _assignment(text: str) -> Json:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise ConfigError(f"--config takes KEY=VALUE, not {text!r}.")
    return nest(key, as_value(value))


def as_value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text  # A shell has usually eaten the quotes of a string.


def _before_dashes(argv: Sequence[str]) -> list[str]:
    return list(argv[: argv.index("--")] if "--" in argv else argv)
