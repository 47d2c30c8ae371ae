"""bubblewrap: a private view of the files, and private processes and network."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pegboard import Launch, PromptLayer, Remark, Sandbox, Session, hookimpl
from pegboard_bubblewrap._backend import Bubblewrap
from pegboard_bubblewrap._placeholders import Unprotected, remove_if_unused
from pegboard_bubblewrap._settings import Settings, find_bwrap
from pegboard_bubblewrap._view import View, may_replace_tmp

__all__: list[str] = []

TMP_IS_PRIVATE = (
    "- /tmp is writable too, for commands and file tools, until the session ends. The user's own "
    "files there are read-only, and the user does not see yours."
)
TMP_IS_READ_ONLY = "[On this computer /tmp is read-only after all. Use $TMPDIR.]"


@hookimpl
def pegboard_sandboxes(session: Session) -> list[Sandbox]:
    return [Bubblewrap(session)] if sys.platform == "linux" else []


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
@contextmanager
def pegboard_session(session: Session) -> Iterator[None]:
    if sys.platform != "linux":
        yield
        return
    view = session.state(View)
    view.open_tmp(session)
    session.files.locators.append(partial(view.locate, session))
    session.files.labelers.append(partial(view.label, session))
    yield
    policy = session.limits.policy
    for path in policy.read_only:  # A killed session may have left its placeholders.
        if policy.can_write(path.parent):
            remove_if_unused(path)


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    view = session.state(View)
    confined = view.tmp and session.limits.in_force
    view.tmp_promised = bool(confined and may_replace_tmp(session) and find_bwrap(session))
    return [PromptLayer("tmp", TMP_IS_PRIVATE, order=13)] if view.tmp_promised else []


@hookimpl(trylast=True)
async def pegboard_prepare_command(session: Session, launch: Launch) -> None:
    view, limits = session.state(View), session.limits
    is_outermost = isinstance(next(iter(await limits.backends()), None), Bubblewrap)
    if is_outermost:
        session.state(Unprotected).clear_way_for_new_project(launch)
    if is_outermost and await limits.features():
        view.replace_tmp(session, launch)
    else:
        view.tmp = None


@hookimpl
def pegboard_after_call(session: Session) -> Remark | None:
    for path in session.state(Unprotected).taken():
        session.warn(f"A command has made {path}. Look at it before you trust this folder.")
    view = session.state(View)
    if view.tmp_promised and not view.tmp:
        view.tmp_promised = False
        return Remark(TMP_IS_READ_ONLY, ("/tmp is read-only",))
    return None
