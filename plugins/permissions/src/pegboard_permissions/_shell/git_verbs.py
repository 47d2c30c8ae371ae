"""What git's subcommands do. Each function takes a command's words, with `git -C` unwrapped."""

from collections.abc import Sequence

from pegboard_permissions._rules import UNKNOWN
from pegboard_permissions._shell.words import Words, has, operands, program_name

LOCAL_GIT = "local git"
"""The name of the rule for every command of which `is_local` holds."""

READS = frozenset(
    {"blame", "cat-file", "check-ignore", "describe", "diff", "for-each-ref", "grep", "log"}
    | {"ls-files", "ls-tree", "merge-base", "rev-list", "rev-parse", "shortlog", "show"}
    | {"show-ref", "status"}
)
EVERYDAY_WRITES = frozenset(
    {"add", "am", "apply", "bisect", "branch", "checkout", "cherry-pick", "commit", "commit-tree"}
    | {"config", "fetch", "gc", "lfs", "merge", "merge-tree", "mv", "notes", "pull", "rebase"}
    | {"remote", "rerere", "reset", "restore", "revert", "rm", "sparse-checkout", "stage", "stash"}
    | {"submodule", "switch", "tag", "update-index", "worktree", "write-tree"}
)
OTHER_WRITES = frozenset(
    {"filter-branch", "filter-repo", "maintenance", "pack-refs", "prune", "push", "read-tree"}
    | {"reflog", "repack", "replace", "subtree", "symbolic-ref", "update-ref"}
)
SWITCHING = frozenset(
    {"am", "bisect", "checkout", "cherry-pick", "merge", "pull", "read-tree", "rebase", "reset"}
    | {"revert", "switch"}
)
# With one of these as its first operand, a verb changes nothing. "" stands for no operand.
LISTINGS = {
    "bisect": ("log",),
    "lfs": ("", "env", "ls-files", "status", "version"),
    "notes": ("", "list", "show"),
    "reflog": ("", "show", "HEAD"),
    "remote": ("", "get-url"),
    "sparse-checkout": ("list",),
    "submodule": ("", "status", "summary"),
    "worktree": ("list",),
}
# With such an argument, an everyday verb runs any command, loses history or redirects pushes.
BEYOND_EVERYDAY = {
    "bisect": "run",
    "config": r"(?i)remote\..*url",
    "gc": "--prune=.*",
    "lfs": "migrate|prune|lock|unlock",
    "rebase": r"-[a-z]*x.*|--ex.*",
    "remote": "set-url|remove|rm",
    "submodule": "foreach|set-url",
}


def _split(words: Words) -> tuple[str, Words]:
    return (words[1], words[2:]) if program_name(words) == "git" and words[1:] else ("", ())


def reads_only(words: Words) -> bool:
    verb, arguments = _split(words)
    known = verb in READS or _only_lists(verb, arguments)
    return known and not has(arguments, r"--(ou|ext|textc|op|filt).*|-\w*O.*")


def _only_lists(verb: str, arguments: Words) -> bool:
    named = operands(arguments)
    if verb in ("branch", "tag"):
        if has(arguments, r"-[a-z]*[dDmMcCuf].*|--(del|mov|cop|set|unset|edit).*"):
            return False
        filters = r"-l|--(list|(no-)?contains|(no-)?merged|points-at|sort|format)(=.*)?"
        return not named or has(arguments, filters)
    if verb == "config":
        if has(arguments, r"-e|--(unset|re|add|edit).*") or named[:1] == ["edit"]:
            return False
        return len(named) < 2 or named[0] == "get" or has(arguments, "--get.*")
    if verb == "symbolic-ref":
        return len(named) < 2 and not has(arguments, "-d|--delete")
    if verb == "stash":
        return has(arguments[:1], "list|show")
    return "".join(named[:1]) in LISTINGS.get(verb, ())


def writes(words: Words) -> bool:
    """Whether it needs to write `.git`."""
    verb, arguments = _split(words)
    if verb == "apply":
        return has(arguments, "--index|--cached|--3way|-3|--intent-to-add")
    if (verb, *arguments[:1]) == ("remote", "show") or _only_lists(verb, arguments):
        return False
    if verb == "config" and has(arguments, "--global|--system"):
        return False
    return verb in EVERYDAY_WRITES or verb in OTHER_WRITES


def pushes(words: Words) -> bool:
    verb, arguments = _split(words)
    return verb == "push" or (verb in ("lfs", "subtree") and "push" in arguments)


def is_local(words: Words) -> bool:
    """Whether it is everyday work on the repository, which neither discards nor publishes."""
    verb, arguments = _split(words)
    if verb not in EVERYDAY_WRITES or not writes(words) or pushes(words) or danger(words):
        return False
    return not has(arguments, BEYOND_EVERYDAY.get(verb, "(?!)")) and not _could_discard(words)


def _could_discard(words: Words) -> bool:
    """A word such as `$FLAG` may turn out to be `--hard`, unless it is an option's value."""
    takes_a_value = ("-m", "--message", "-b", "-c", "--create", "--soft", "--mixed", "--")
    return any(
        danger([*words[:place], guess, *words[place + 1 :]])
        for place, word in enumerate(words)
        if word.startswith(UNKNOWN) and words[place - 1] not in takes_a_value
        for guess in ("--hard", "--force", "-D", "drop")
    )


def danger(words: Words) -> str:
    verb, arguments = _split(words)
    forced = has(arguments, r"-\w*f\w*|--f(o(r(c(e.*)?)?)?)?")
    if verb == "push" and (forced or has(arguments, r"[+:].+|-d|--(de|mi|pru).*")):
        return "overwrites or deletes history on the remote"
    discards = {
        "reset": has(arguments, "--h(a(rd?)?)?"),
        "clean": not has(arguments, r"-\w*n\w*|--dry-run"),
        "checkout": forced or has(arguments, r"--|\.|--pathspec-from-file.*"),
        "switch": forced or "--discard-changes" in arguments,
        "restore": not has(arguments, "--staged|-S") or has(arguments, r"-\w*W\w*|--worktree"),
        "stash": has(arguments[:1], "drop|clear"),
        "branch": has(arguments, r"-\w*D\w*") or (forced and has(arguments, r"-\w*d\w*|--del.*")),
        "rm": forced and "--cached" not in arguments,
        "mv": forced,
        "submodule": forced and "add" not in arguments,
        "worktree": forced and "remove" in arguments,
    }
    return "discards work that may be saved nowhere else" if discards.get(verb) else ""


def stages_after_switching(commands: Sequence[Words]) -> bool:
    """Whether one command brings in another commit's files, and a later one stages unnamed ones."""
    switched = False
    for verb, arguments in map(_split, commands):
        stages_all = verb == "commit" and has(arguments, r"-[a-z]*a.*|--all")
        if switched and (stages_all or verb in ("add", "stage", "stash")):
            return True
        only_branches = has(arguments, "-[a-z]*[bc]|--create") and len(operands(arguments)) == 1
        switched = switched or (verb in SWITCHING and not only_branches)
    return False


def checked_out(words: Words) -> Words:
    """The operands of a `git checkout` that it would overwrite, if they are files."""
    verb, arguments = _split(words)
    if verb != "checkout" or has(arguments, r"-[a-z]*[bBt]|--(orphan|track|detach|ours|theirs)"):
        return ()
    return operands(arguments)


def from_history(words: Words) -> list[str]:
    """The files whose committed text it asks for by name, as `git show HEAD:notes.txt` does."""
    verb, arguments = _split(words)
    if verb in ("blame", "annotate"):
        return operands(arguments)
    if verb not in ("show", "cat-file", "diff", "grep", "log", "archive"):
        return []
    # `:!name` and `:(exclude)name` are no revisions.
    named = (word for word in arguments if not word.startswith(("--", ":!", ":^", ":(")))
    return [word.rpartition(":")[2] for word in named if ":" in word]
