"""Judging a command line, a part at a time."""

import glob
import os
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

from pegboard import Session, Verdict
from pegboard_permissions import _programs as programs
from pegboard_permissions._git import judging
from pegboard_permissions._git.verbs import LOCAL_GIT, is_local
from pegboard_permissions._rules import ANY_WORDS, UNKNOWN, Decision, Kind, Rule, program_path
from pegboard_permissions._shell import Part, Script
from pegboard_permissions._state import rules_of
from pegboard_permissions._temporary import only_cleans_up


def objections(session: Session, decision: Decision, script: Script) -> Iterator[str]:
    """Why rules with this decision apply, the certain reasons first."""
    rules = list(rules_of(session, decision, "execute"))
    for perhaps, verb in ((False, "matches"), (True, "could match")):
        for part in script.parts:
            for rule in rules:
                if _matches(rule, part, perhaps=perhaps):
                    yield f"`{part}` {verb} {rule}"
    if rules and script.unclear:
        yield f"{script.unclear}, so it could match {rules[0]}. Write it more plainly"

    words = [*script.sources, *(word for part in script.parts for word in part.words[1:])]
    named: dict[Kind, list[str]] = {"write": script.targets, "read": words}
    if decision == "ask":  # The sandbox enforces a denial, but it cannot stop to ask.
        changing = (part for part in script.parts if not (part.wraps or only_reads(part)))
        named["write"] = [*script.targets, *(word for part in changing for word in part.words[1:])]
    for kind, names in named.items():
        for rule in rules_of(session, decision, kind):
            for path in (session.files.resolve(name.replace(UNKNOWN, "_")) for name in names):
                if rule.matches_path(path) and (kind == "write" or os.path.exists(path)):
                    yield f"{session.files.label(path)} matches {rule}"
    if decision == "deny":
        yield from judging.hidden_in_history(session, script)


def judge_script(session: Session, script: Script, tool_allowed: bool, git: bool) -> Verdict:
    """The verdict where no rule objects. With `git`, the command would get to write `.git`."""
    if programs.runs_download([part.words for part in script.parts]):
        return Verdict("ask", "it runs a script straight from the network")
    if script.unclear:
        return Verdict("ask", f"what it runs is unclear: {script.unclear}")
    unruled = unallowed(session, script)
    for part in unruled:
        if (harm := programs.danger(part.words)) and not only_cleans_up(session, part):
            return Verdict("ask", f"`{part}` {harm}")
    if not unruled and ruleable(script):
        return Verdict("allow", "rules allow every part")
    if git and (reason := judging.doubt(session, script, unruled)):
        return Verdict("ask", reason)
    harmless = script.plain and not script.targets and all(map(only_reads, unruled))
    if tool_allowed:
        return Verdict("allow", "a rule allows the tool")
    if session.approval == "always":
        return Verdict("ask", "the approval mode is always")
    if session.approval == "untrusted" and not harmless:
        return Verdict("ask", "it is not known to be read-only")
    return Verdict("allow", "it only reads" if harmless else "it is not known to be dangerous")


def ruleable(script: Script) -> bool:
    return script.plain and not script.redirects


def only_reads(part: Part) -> bool:
    return programs.reads_only(part.words)


def unallowed(session: Session, script: Script) -> list[Part]:
    real = [part for part in script.parts if not part.transparent]
    if not ruleable(script):
        return real
    return [part for part in real if not allowance(session, script, part)]


def allowance(session: Session, script: Script, part: Part) -> Rule | None:
    """The rule that allows a part. One for a dangerous command has to spell out the danger."""
    harm = programs.danger(part.words)
    for rule in rules_of(session, "allow", "execute"):
        if rule.text == LOCAL_GIT:
            if part.words[0] == "git" and judging.is_local(session, script, part):
                return rule
        elif _matches(rule, part):
            named = len(list(takewhile(lambda globs: globs != ANY_WORDS, rule.words)))
            if not harm or (named and programs.danger(part.words[:named]) == harm):
                return rule
    return None


def pattern_for(part: Part) -> str:
    """The text of the narrowest useful rule that allows a part."""
    words = _spelt(part)
    general = None if part.wraps else programs.general_form(words)
    return shlex.join(map(glob.escape, general or words)) + (" *" if general else "")


def _matches(rule: Rule, part: Part, *, perhaps: bool = False) -> bool:
    if rule.text == LOCAL_GIT:
        return is_local(part.words)
    return rule.matches_command(_spelt(part), perhaps=perhaps)


def _spelt(part: Part) -> Sequence[str]:
    program, *arguments = part.words
    return [program_path(program) if "/" in program else program, *arguments]
