"""What is known of common programs. Each function takes a command's words."""

import re
from collections.abc import Sequence

from pegboard_permissions._shell import git_verbs as git
from pegboard_permissions._shell.words import Words, has, program_name
from pegboard_permissions._shell.wrappers import SHELLS

READERS = frozenset(
    {"basename", "cat", "cd", "cmp", "comm", "cut", "df", "diff", "dirname", "du", "echo"}
    | {"egrep", "false", "fgrep", "grep", "head", "id", "ls", "md5sum", "nl", "nproc", "od"}
    | {"paste", "pwd", "readlink", "realpath", "rev", "seq", "sha1sum", "sha256sum", "sleep"}
    | {"stat", "tac", "tail", "tr", "true", "type", "uname", "wc", "which", "whoami"}
)
# These only read unless given one of the options, which may be cut short or bundled.
READERS_UNLESS = {
    "file": r"-\w*C.*|--co.*",
    "find": r"-(delete|exec|ok|fls|fprint).*",
    "rg": r"--(pre|hostname-bin|search-zip).*|-\w*z.*",
    "sort": r"-\w*o.*|--(o|co).*",
    "tree": r"-\w*[oR].*",
}
DOWNLOADERS = frozenset({"curl", "wget", "fetch"})
INTERPRETERS = re.compile(r"(python|pypy|node|deno|bun|perl|ruby|php|lua|pwsh|fish|[gm]?awk)[\d.]*")
# An allowance for one use of these says nothing about the next.
EXACT_ONLY = SHELLS | frozenset(
    {"chmod", "chown", "cp", "curl", "dd", "docker", "eval", "find", "git", "install"}
    | {"kill", "killall", "ln", "make", "mv", "npx", "pipx", "pkill", "rm", "rmdir", "rsync"}
    | {"scp", "sed", "shred", "source", "ssh", "sudo", "tar", "tee", "truncate", "unlink"}
    | {"uvx", "wget", "xargs", "."}
)
GIT_WITH_ANY_ARGUMENTS = git.READS | {"add", "commit"}
SUBCOMMANDS_EXACT_ONLY = re.compile(r"run|exec|x|dlx|eval|rm|remove|delete|destroy|uninstall|apply")


def reads_only(words: Words) -> bool:
    program, arguments = words[0], words[1:]
    if program in READERS:
        return True
    if program == "sed":
        return len(words) > 2 and words[1] == "-n" and _prints_lines(words[2:])
    # A glob could match a file whose name is an option.
    if any(word.startswith(("*", "?", "[")) for word in arguments) and program != "find":
        return False
    if program in READERS_UNLESS:
        return not has(arguments, READERS_UNLESS[program])
    if program == "git":
        return git.reads_only(words)
    return program == "uniq" and all(word.startswith("-") for word in arguments)


def _prints_lines(words: Words) -> bool:
    return bool(re.fullmatch(r"\d+(,(\d+|\$))?p", words[0])) and not has(words[1:], r"[-*?[].*")


def danger(words: Words) -> str:
    """How the command could lose work or lower a guard, if it is known to."""
    program, arguments = program_name(words), words[1:]
    if program == "rm" and has(arguments, r"-\w*[rR]\w*|--r\w*"):
        return "deletes folders with all that is in them"
    if program == "find" and "-delete" in arguments:
        return "deletes every file that it finds"
    if program == "chmod" and has(arguments, r"[0-7]{2,4}[2367]|(.*,)?\w*[ao]\w*[+=]\w*w.*"):
        return "lets every user write"
    if program in ("sudo", "doas", "su"):
        return "runs as another user"
    if program == "shred" or program.startswith("mkfs"):
        return "destroys data"
    if program == "dd" and has(arguments, "of=/dev/(?!null$).*"):
        return "writes to a device"
    return git.danger(words)


def runs_download(commands: Sequence[Words]) -> bool:
    """Whether something is downloaded, and a later command runs whatever it is sent."""
    names = [program_name(words) for words in commands]
    first = next((i for i, name in enumerate(names) if name in DOWNLOADERS), len(names))
    return any(
        (program_name(words) in SHELLS or INTERPRETERS.fullmatch(program_name(words)))
        and (words[1:2] == ("-",) or all(word.startswith("-") for word in words[1:]))
        for words in commands[first + 1 :]
    )


def general_form(words: Words) -> Words | None:
    """The leading words that an allowance may leave open, or None if it must be exact."""
    program, verb = program_name(words), "".join(words[1:2])
    if program == "git" and verb in GIT_WITH_ANY_ARGUMENTS:
        return words[:2]
    if program in EXACT_ONLY or INTERPRETERS.fullmatch(program) or danger(words):
        return None
    if program in READERS or program in ("touch", "mkdir", "pytest"):
        return words[:1]
    if re.fullmatch(r"[a-z][a-z-]*", verb) and not SUBCOMMANDS_EXACT_ONLY.fullmatch(verb):
        return words[:2]
    return None
