"""`pegboard doctor`: what works on this computer, and how to mend what does not."""

import json
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pegboard._agent.opening import open_session
from pegboard._agent.session import Session
from pegboard._cli.subcommand import Subcommand
from pegboard._plugins.board import Board, loaded
from pegboard._plugins.dispatch import Hooks, settled
from pegboard._types.errors import ToolError, explain
from pegboard._types.events import Event, Notice
from pegboard._types.sandbox import GUARANTEES, Sandbox
from pegboard._types.supplies import Checkup, Finding
from pegboard._types.text import printable
from pegboard._workspace.process import Process
from pegboard._workspace.proof import PROOFS

GREETING = "hello"
COMMAND_SECONDS = 20

Sections = Sequence[tuple[str, Sequence[Finding]]]


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    parser.add_argument(
        "--policy", type=Path, metavar="FILE", help="only check this policy for a fleet"
    )


async def _run(board: Board, arguments: Namespace) -> int:
    from pegboard._cli.policy import draft_findings  # Here, as every start imports this module.

    if not arguments.policy:
        _print(await _examine(board), arguments.json)
        return 0
    findings = await draft_findings(board, arguments.policy)
    _print([("Policy", findings)], arguments.json)
    return 0 if all(each.ok for each in findings) else 1


async def _examine(board: Board) -> Sections:
    from pegboard._cli.policy import policy_findings

    shutil.rmtree(board.folders.cache / PROOFS, ignore_errors=True)
    events: list[Event] = []
    async with open_session(board, listener=events.append, save=False) as session:
        hooks = loaded(board).hooks.bound(session=session)
        checkups: list[Checkup] = [
            Checkup("Policy", partial(policy_findings, session)),
            Checkup("Sandbox", partial(_sandbox, session, hooks)),
            Checkup("Commands", partial(_commands, session)),
            *hooks.supplies("checkups", Checkup, session.warn),
        ]
        sections = [(checkup.name, await _findings(checkup)) for checkup in checkups]
    warnings = [e.text for e in events if isinstance(e, Notice) and e.level == "warning"]
    return [*sections, ("Start-up", [Finding("warning", False, text) for text in warnings])]


def _print(sections: Sections, as_json: bool) -> None:
    if as_json:
        rows = [{"section": name, **asdict(each)} for name, found in sections for each in found]
        print(json.dumps(rows, indent=2))
    else:
        print(printable("\n\n".join(_section(name, found) for name, found in sections if found)))


async def _findings(checkup: Checkup) -> Sequence[Finding]:
    try:
        return list(await settled(checkup.run()))
    except Exception as error:
        return [Finding("check", False, f"It failed: {explain(error)}")]


def _section(name: str, findings: Sequence[Finding]) -> str:
    width = max(len(each.name) for each in findings)
    rows = [f"  {'ok' if f.ok else 'NO'}  {f.name:{width}}  {f.detail}".rstrip() for f in findings]
    gaps: dict[str, list[str]] = {}
    for finding in findings:
        if finding.advice and not finding.ok:
            gaps.setdefault(finding.advice, []).append(finding.name)
    advice = [f"  For {', '.join(names)}: {text}" for text, names in gaps.items()]
    return "\n".join([name, *rows, *advice])


async def _sandbox(session: Session, hooks: Hooks) -> list[Finding]:
    limits = session.limits
    working = await limits.backends()
    installed = sorted(hooks.supplies("sandboxes", Sandbox, None), key=lambda each: each.order)
    names = {each.name for each in working}
    # Advise on the backends that do not work here: mending one is likeliest to close a gap.
    helpful = [each for each in installed if each.name not in names] or installed
    advice = " ".join(each.advice for each in helpful) or "Install a sandbox plugin."
    findings = [Finding("mode", limits.in_force is not None, limits.mode)]
    for name, meaning in GUARANTEES.items():
        givers = ", ".join(backend.name for backend, gives in working.items() if name in gives)
        detail = f"{meaning:54}{givers}".rstrip()
        findings.append(Finding(name, bool(givers), detail, "" if givers else advice))
    return findings


async def _commands(session: Session) -> list[Finding]:
    """The backends' trials do not go through the supervisor, so run a command as a call would."""
    shell, output = session.processes.shell, bytearray()
    try:
        process = await session.processes.start([shell, "-c", f"echo {GREETING}"])
    except ToolError as error:
        return [Finding("shell", False, str(error))]
    status = await process.communicate(output.extend, COMMAND_SECONDS)
    said = output.decode(errors="replace").strip()
    if status == 0 and said.endswith(GREETING):  # bash may first warn of a missing locale.
        return [Finding("shell", True, f"{shell} ran a command")]
    ending = f"No end in {COMMAND_SECONDS} s" if status is None else Process.describe(status)
    detail = f"{shell} -c 'echo {GREETING}': {ending}, having printed {said[:500]!r}"
    return [Finding("shell", False, detail)]


DOCTOR = Subcommand("doctor", "check the sandbox and what plugins need", _run, _arguments)
