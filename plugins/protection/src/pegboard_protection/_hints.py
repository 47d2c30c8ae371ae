"""Explaining a command's failure, if the sandbox may have caused it."""

import re

from pegboard import Action, Result, Session
from pegboard_guards import can_ask, can_set
from pegboard_protection._git.hints import git_hint

REFUSED = re.compile(
    r"Permission denied|Operation not permitted|Device or resource busy|EACCES|EPERM"
    r"|Couldn't connect|Failed to connect|Access is denied"
)
NO_NETWORK = re.compile(
    r"Network is unreachable|ENETUNREACH|EAI_AGAIN"
    r"|Could not resolve host|Temporary failure in name resolution"
)
# Nothing but the sandbox is likely to say these, even in a pipeline that ends well.
BLOCKED = re.compile(rf"Read-only file system|EROFS|{NO_NETWORK.pattern}")
ABOUT_THE_NETWORK = re.compile(r"(?i)connect|socket|resol(ve|ution)|unreachable|EAI_AGAIN|listen")
NO_PROXY = (
    "Commands can reach no host, as no plugin gives the sandbox a proxy. "
    "The permissions plugin has one, and network = true opens the whole network."
)


class Hints:
    def __init__(self) -> None:
        self._has_told_of_proxy = False

    def explain(self, session: Session, action: Action, result: Result) -> str | None:
        policy, tail = session.limits.in_force, result.text[-4000:]
        if policy is None or action.effects.command is None or action.unconfined:
            return None
        if explained := git_hint(session, tail):
            return explained
        if not (BLOCKED.search(tail) or (result.status == "error" and REFUSED.search(tail))):
            return None
        if policy.network and ABOUT_THE_NETWORK.search(tail):
            return None
        has_proxy = session.processes.proxy is not None
        if not (policy.network or has_proxy or self._has_told_of_proxy) and NO_NETWORK.search(tail):
            self._has_told_of_proxy = True
            session.warn(NO_PROXY)

        places = "the workspace and temporary folders" if policy.writable else "temporary folders"
        network = ""
        if not policy.network:
            network = ", and limits the network" if has_proxy else ", and reaches no host"
        way = "run it again with escalate set to the reason"
        if not _may_escalate(session):
            way = "say so in your answer"
        return (
            f"[The sandbox may have blocked this. It allows writes only in {places}, keeps .git "
            f"and what the user protects read-only, hides secrets{network}. If there is no way "
            f"within it, {way}.]"
        )


def _may_escalate(session: Session) -> bool:
    """An agent that is read-only may not, and neither may anyone if the administrator says so."""
    if not can_ask(session) or session.limits.mode == "read-only":
        return False
    return can_set(session, "sandbox", "danger-full-access")
