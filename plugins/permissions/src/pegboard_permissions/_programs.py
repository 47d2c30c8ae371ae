"""What is known of common programs. Each function takes a command's words."""

import re
from collections.abc import Sequence

from pegboard_permissions._wrappers import SHELLS

Words = Sequence[str]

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
GIT_READS = frozenset(
    {"blame", "cat-file", "describe", "diff", "grep", "log", "ls-files", "ls-tree"}
    | {"merge-base", "rev-list", "rev-parse", "shortlog", "show", "show-ref", "status"}
)
GIT_LISTS = re.compile(
    r"(branch|tag|remote)( (-[alrv]+|--(all|list|show-current|verbose)))*"
    r"|stash (list|show)( .*)?|reflog( show.*)?|worktree list"
)
GIT_WRITES = frozenset(
    {"add", "am", "bisect", "branch", "checkout", "cherry-pick", "commit", "fetch", "gc"}
    | {"merge", "mv", "notes", "pull", "push", "rebase", "reset", "restore", "revert", "rm"}
    | {"stash", "switch", "tag", "update-index", "update-ref"}
)
DOWNLOADERS = frozenset({"curl", "wget", "fetch"})
INTERPRETERS = re.compile(r"(python|pypy|node|deno|bun|perl|ruby|php|lua|pwsh|fish|[gm]?awk)[\d.]*")
# An allowance for one use of these says nothing about the next.
EXACT_ONLY = SHELLS | frozenset(
    {"chmod", "chown", "cp", "curl", "dd", "docker", "eval", "find", "git", "install"}
    | {"kill", "killall", "ln", "make", "mv", "npx", "pipx", "pkill", "rm", "rmdir", "rsync"}
    | {"scp", "sed", "shred", "source", "ssh", "sudo", "tar", "tee", "truncate", "unlink"}
    | {"uvx", "wget", "xargs", "."}
)
GIT_WITH_ANY_ARGUMENTS = GIT_READS | {"add", "commit"}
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
        return not _has(arguments, READERS_UNLESS[program])
    if program == "git" and arguments:
        known = arguments[0] in GIT_READS or GIT_LISTS.fullmatch(" ".join(arguments))
        return bool(known) and not _has(arguments, r"--(ou|ext|textc|op|filt).*|-\w*O.*")
    return program == "uniq" and all(word.startswith("-") for word in arguments)


def _prints_lines(words: Words) -> bool:
    return bool(re.fullmatch(r"\d+(,(\d+|\$))?p", words[0])) and not _has(words[1:], r"[-*?[].*")


def writes_git(words: Words) -> bool:
    if _name(words) != "git" or len(words) < 2 or GIT_LISTS.fullmatch(" ".join(words[1:])):
        return False
    if words[1] in ("branch", "tag") and _has(
        words, r"-l|--(list|contains|(no-)?merged|points-at)"
    ):
        return False
    return words[1] in GIT_WRITES or (
        words[1] == "apply" and _has(words, "--index|--cached|--3way")
    )


def danger(words: Words) -> str:
    """How the command could lose work or lower a guard, if it is known to."""
    program, arguments = _name(words), words[1:]
    if program == "rm" and _has(arguments, r"-\w*[rR]\w*|--r\w*"):
        return "deletes folders with all that is in them"
    if program == "find" and "-delete" in arguments:
        return "deletes every file that it finds"
    if program == "chmod" and _has(arguments, r"[0-7]{2,4}[2367]|(.*,)?\w*[ao]\w*[+=]\w*w.*"):
        return "lets every user write"
    if program in ("sudo", "doas", "su"):
        return "runs as another user"
    if program == "shred" or program.startswith("mkfs"):
        return "destroys data"
    if program == "dd" and _has(arguments, "of=/dev/(?!null$).*"):
        return "writes to a device"
    return _git_danger(arguments[0], arguments[1:]) if program == "git" and arguments else ""


def _git_danger(verb: str, arguments: Words) -> str:
    forced = _has(arguments, r"-\w*f\w*|--f(o(r(c(e.*)?)?)?)?")
    if verb == "push" and (forced or _has(arguments, r"[+:].+|-d|--(de|mi|pru).*")):
        return "overwrites or deletes history on the remote"
    discards = {
        "reset": _has(arguments, "--h(a(rd?)?)?"),
        "clean": not _has(arguments, r"-\w*n\w*|--dry-run"),
        "checkout": forced or _has(arguments, r"--|\."),
        "switch": forced or "--discard-changes" in arguments,
        "restore": "--staged" not in arguments or _has(arguments, "-W|--worktree"),
        "stash": _has(arguments[:1], "drop|clear"),
        "branch": "-D" in arguments,
    }
    return "discards work that may be saved nowhere else" if discards.get(verb) else ""


def runs_download(commands: Sequence[Words]) -> bool:
    """Whether something is downloaded, and a later command runs whatever it is sent."""
    names = [_name(words) for words in commands]
    first = next((i for i, name in enumerate(names) if name in DOWNLOADERS), len(names))
    return any(
        (_name(words) in SHELLS or INTERPRETERS.fullmatch(_name(words)))
        and (words[1:2] == ("-",) or all(word.startswith("-") for word in words[1:]))
        for words in commands[first + 1 :]
    )


def general_form(words: Words) -> Words | None:
    """The leading words that an allowance may leave open, or None if it must be exact."""
    program, verb = _name(words), "".join(words[1:2])
    if program == "git" and verb in GIT_WITH_ANY_ARGUMENTS:
        return words[:2]
    if program in EXACT_ONLY or INTERPRETERS.fullmatch(program) or danger(words):
        return None
    if program in READERS or program in ("touch", "mkdir", "pytest"):
        return words[:1]
    if re.fullmatch(r"[a-z][a-z-]*", verb) and not SUBCOMMANDS_EXACT_ONLY.fullmatch(verb):
        return words[:2]
    return None


def _name(words: Words) -> str:
    return words[0].rpartition("/")[2]


def _has(words: Words, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word, re.DOTALL) for word in words)
