"""Programs that run other commands, and how to find those among their arguments."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pegboard_permissions._rules import UNKNOWN

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash"})
STANDARD_INPUT = re.compile(r"-|/dev/stdin|/dev/fd/\d+|/proc/\w+/fd/\d+")


class Unclear(Exception):
    """What a command runs cannot be told from its words."""


@dataclass(frozen=True)
class Inner:
    """What a wrapper runs. If it is `transparent`, an allowance for that is enough for both."""

    commands: Sequence[Sequence[str]] = ()
    scripts: Sequence[str] = ()
    variables: Sequence[str] = ()
    transparent: bool = False


@dataclass(frozen=True)
class Syntax:
    """A wrapper's options: those alone, those with a value, and how many operands come first."""

    flags: str = ""
    valued: str = ""
    operands: int = 0
    transparent: bool = True


PREFIXES = {
    "builtin": Syntax(),
    "busybox": Syntax(),
    "command": Syntax("-p"),
    "doas": Syntax("-n", "-u", transparent=False),
    "env": Syntax("- -i -0 -v --ignore-environment", "-u -C --unset --chdir"),
    "exec": Syntax("-c -l", "-a"),
    "flock": Syntax("-n -s -x -u -o", "-w -E", operands=1, transparent=False),
    "ionice": Syntax("-t", "-c -n --class --classdata"),
    "nice": Syntax("", "-n --adjustment"),
    "nohup": Syntax(transparent=False),
    "setsid": Syntax("-c -f -w --ctty --fork --wait"),
    "stdbuf": Syntax("", "-i -o -e --input --output --error"),
    "sudo": Syntax("-E -H -n -S -k -b -A", "-u -g -D -p --user --group", transparent=False),
    "taskset": Syntax("-a -c", operands=1),
    "time": Syntax("-p -v --verbose", "-f --format"),
    "timeout": Syntax("-v --foreground --preserve-status", "-k -s --kill-after --signal", 1),
    "watch": Syntax("-d -t -e -g -c -x", "-n --interval", transparent=False),
    "xargs": Syntax(
        "-0 -r -t -x --null --no-run-if-empty --verbose",
        "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs",
        transparent=False,
    ),
}
GIT = Syntax(
    "-p -P --paginate --no-pager --bare --no-optional-locks --no-replace-objects --no-advice "
    "--literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs --version -v "
    "--help -h --exec-path --html-path --man-path --info-path --no-lazy-fetch",
    "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
)
HARMLESS_GIT = frozenset({"-C", "-P", "--no-pager", "--no-optional-locks"})


def unwrap(words: Sequence[str]) -> Inner | None:
    """What a command runs in turn, or None if it is no wrapper."""
    folder, _, name = words[0].rpartition("/")
    arguments = list(words[1:])
    genuine = "/" not in words[0] or folder in ("/bin", "/usr/bin")
    if name in SHELLS:
        return _shell(name, arguments, genuine)
    if name == "git":
        return _git(words[0], arguments)
    if name == "find":
        return _find(arguments)
    if name in ("source", "."):
        _check_script(name, arguments)
    elif name == "eval":
        return Inner(scripts=[" ".join(arguments[arguments[:1] == ["--"] :])])
    elif name == "trap":
        return Inner(scripts=[word for word in arguments if not word.startswith("-")][:1])
    elif name == "alias":
        raise Unclear("an alias can change what any later word means")
    elif name in PREFIXES and not (name == "command" and arguments[:1] in (["-v"], ["-V"])):
        return _prefix(name, arguments, genuine)
    return None


def _options(
    name: str, words: list[str], syntax: Syntax
) -> tuple[list[tuple[str, str]], list[str]]:
    """The leading options with their values, and the words after them."""
    flags, valued = syntax.flags.split(), syntax.valued.split()
    options, rest = [], words[::-1]
    while rest and rest[-1].startswith("-") and (word := rest.pop()) != "--":
        long = word.startswith("--")
        option, joined = word.partition("=")[::2] if long else (word[:2], word[2:])
        if option in valued:
            options.append((option, joined if joined or "=" in word or not rest else rest.pop()))
        elif option in flags:
            options.append((option, ""))
            rest += [f"-{joined}"] if joined and not long else []
        elif not (name == "nice" and word[1:].isdigit()):
            raise Unclear(f"the option {option} of {name} is not understood")
    if any(value == UNKNOWN for _, value in options):
        raise Unclear(f"the options of {name} are not written out")
    return options, rest[::-1]


def _prefix(name: str, arguments: list[str], genuine: bool) -> Inner | None:
    syntax = PREFIXES[name]
    options, rest = _options(name, arguments, syntax)
    if UNKNOWN in rest[: syntax.operands]:
        raise Unclear(f"the arguments of {name} are not written out")
    rest = rest[syntax.operands :]
    variables = []
    while rest and "=" in rest[0] and name in ("env", "sudo", "time"):
        variables.append(rest.pop(0).partition("=")[0])
    if not rest:
        return None
    if name == "watch" or (name == "flock" and rest[0] in ("-c", "--command")):
        return Inner(scripts=[" ".join(rest[name == "flock" :])])
    if name == "xargs":  # Its input becomes arguments.
        mark = dict(options).get("-I")
        rest = [word.replace(mark, UNKNOWN * 2) for word in rest] if mark else [*rest, UNKNOWN]
    return Inner([rest], variables=variables, transparent=syntax.transparent and genuine)


def _shell(name: str, arguments: list[str], genuine: bool) -> Inner | None:
    letters, rest = "", list(arguments)
    while rest and re.match(r"[-+].", rest[0]) and (option := rest.pop(0)) != "--":
        if option in ("--version", "--help"):
            return None
        if not re.fullmatch(r"[-+][a-zA-Z]+|--(login|norc|noprofile|posix)", option):
            raise Unclear(f"the option {option} of {name} is not understood")
        if not option.startswith("--"):
            letters += option[1:]
            del rest[: option.lower().count("o")]
    if "c" in letters:
        return Inner(scripts=rest[rest[:1] == ["-"] :][:1], transparent=genuine)
    _check_script(name, [] if "s" in letters else rest)
    return None


def _check_script(name: str, arguments: list[str]) -> None:
    script = next((word for word in arguments if word != "--"), "-")
    if script == UNKNOWN or STANDARD_INPUT.fullmatch(os.path.normpath(script)):
        raise Unclear(f"{name} would run whatever it is sent")


def _git(program: str, arguments: list[str]) -> Inner | None:
    options, rest = _options("git", arguments, GIT)
    if any(value.lower().startswith(("alias.", UNKNOWN)) for key, value in options if key != "-C"):
        raise Unclear("it may define a git alias")
    if not (options and rest):
        return None
    return Inner([[program, *rest]], transparent=all(key in HARMLESS_GIT for key, _ in options))


def _find(arguments: list[str]) -> Inner | None:
    commands: list[list[str]] = []
    inside = False
    for word in arguments:
        if inside and (word == ";" or (word == "+" and commands[-1][-1:] == [UNKNOWN * 2])):
            inside = False
        elif inside:
            commands[-1].append(word.replace("{}", UNKNOWN * 2))
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            inside = True
            commands.append([])
    return Inner(commands) if commands else None
