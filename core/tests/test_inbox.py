"""`session.inbox` is a plain list to those who use it, and what is in it outlives the session."""

import asyncio
import copy

from pegboard import Catalog, Image, Message

A, B, C = map(Message.user, "abc")


def reopened(rig, id=None):
    return rig.start("sessions", resume=id or rig.session.id).messages


def test_the_session_keeps_what_every_kind_of_change_leaves(rig):
    session = rig.start("sessions")
    picture = Message.user("see", Image("image/png", "AAAA"))
    session.inbox = [A, B]
    session.inbox += [C, A]
    session.inbox.remove(B)
    copy.copy(session.inbox).clear()
    del session.inbox[0]
    rig.wait(asyncio.to_thread(session.inbox.append, picture))
    assert session.inbox == [C, A, picture]
    assert session.messages == []
    assert reopened(rig) == reopened(rig) == [C, A, picture]


def test_neither_a_rewind_nor_a_fork_brings_back_a_message_that_was_sent(rig):
    session = rig.start("sessions", settings={"sessions": {"titles": False}})
    rig.run("go", lambda _: session.inbox.append(A) or "one", "two")
    sent = next(entry for entry in session.log.entries if entry.data == A)
    fork = session.board.service(Catalog).fork_session(session.id, sent.parent)
    session.log.rewind(sent.parent)
    assert [message.text for message in reopened(rig)] == ["go", "one"]
    assert [message.text for message in reopened(rig, fork)] == ["go", "one"]
