"""Judging a command line, a part at a time."""

import glob
import os
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

from pegboard import Session, Verdict
from pegboard_permissions._rules import ANY_WORDS, UNKNOWN, Decision, Kind, Rule, program_path
from pegboard_permissions._shell import git_judging, programs
from pegboard_permissions._shell.git_verbs import LOCAL_GIT, is_local
from pegboard_permissions._shell.parsing import Part, Script
from pegboard_permissions._shell.temporary import only_cleans_up
from pegboard_permissions._state import rules_of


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
        yield from git_judging.hidden_in_history(session, script)


def judge_script(session: Session, script: Script, tool_allowed: bool, writes_git: bool) -> Verdict:
    """The verdict on a line that no `deny` or `ask` rule matches."""
    if programs.runs_download([part.words for part in script.parts]):
        return Verdict("ask", "it runs a script straight from the network")
    if script.unclear:
        return Verdict("ask", f"what it runs is unclear: {script.unclear}")
    unruled = parts_without_rule(session, script)
    for part in unruled:
        if (harm := programs.danger(part.words)) and not only_cleans_up(session, part):
            return Verdict("ask", f"`{part}` {harm}")
    if not unruled and can_be_allowed_by_rule(script):
        return Verdict("allow", "rules allow every part")
    if writes_git and (reason := git_judging.reason_to_ask(session, script, unruled)):
        return Verdict("ask", reason)
    harmless = script.plain and not script.targets and all(map(only_reads, unruled))
    if tool_allowed:
        return Verdict("allow", "a rule allows the tool")
    if session.approval == "always":
        return Verdict("ask", "the approval mode is always")
    if session.approval == "untrusted" and not harmless:
        return Verdict("ask", "it is not known to be read-only")
    return Verdict("allow", "it only reads" if harmless else "it is not known to be dangerous")


def can_be_allowed_by_rule(script: Script) -> bool:
    return script.plain and not script.redirects


def only_reads(part: Part) -> bool:
    return programs.reads_only(part.words)


def parts_without_rule(session: Session, script: Script) -> list[Part]:
    real = [part for part in script.parts if not part.transparent]
    if not can_be_allowed_by_rule(script):
        return real
    return [part for part in real if not allowance(session, script, part)]


def allowance(session: Session, script: Script, part: Part) -> Rule | None:
    """The rule that allows a part. One for a dangerous command has to spell out the danger."""
    harm = programs.danger(part.words)
    for rule in rules_of(session, "allow", "execute"):
        if rule.text == LOCAL_GIT:
            if part.words[0] == "git" and git_judging.is_local(session, script, part):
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
