"""The network's part in each hook. What only a connection needs is imported when one comes."""

import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Iterator
from dataclasses import replace

from pegboard import Action, Launch, Result, RunningSandbox, Session, Verdict
from pegboard_permissions._network.proxy_settings import advice, point_at_proxy
from pegboard_permissions._rules import LOCALHOST, WEB_PORTS
from pegboard_permissions._state import State, rules_of


async def serve_proxy(session: Session, reader: StreamReader, writer: StreamWriter) -> None:
    from pegboard_permissions._network.proxy import Proxy

    await session.state(Proxy).serve(session, reader, writer)


async def judge_port(session: Session, port: int, client: socket.socket) -> Verdict:
    from pegboard_permissions._network.clients import Connected
    from pegboard_permissions._network.hosts import check, tell_model

    command = Connected(client, session.state(State).latest_command)
    verdict = await check(session, "localhost", port, command)
    if verdict.reason:
        tell_model(session, verdict.reason)
    return Verdict(verdict.decision)  # A reason would be told again, to the user too.


async def judge_fetch(
    session: Session, url: str, address: str, port: int, is_approved: bool
) -> Verdict:
    from pegboard_permissions._network.clients import Client
    from pegboard_permissions._network.hosts import check, veto

    if not is_approved:
        return await check(session, "localhost", port, Client(url, "web_fetch"))
    problem = await veto(session, address, port)
    return Verdict("deny", f"Refused: {problem}.") if problem else Verdict("allow")


async def before_turn(session: Session) -> None:
    if session.state(State).has_connected:
        from pegboard_permissions._network.hosts import ask_postponed

        await ask_postponed(session)


def after_call(session: Session, action: Action, result: Result) -> None:
    if action.effects.command and session.state(State).has_proxy and (text := advice(result.text)):
        session.state(State).news.append(f"[{text}]")
        session.state(State).is_limited = True
    if session.state(State).has_connected:
        from pegboard_permissions._network.hosts import note_giving_up, note_open_question

        if action.effects.command is not None:
            note_giving_up(session, has_failed=result.status == "error")
        note_open_question(session)


async def before_stop(session: Session) -> str:
    if not session.state(State).has_connected:
        return ""
    from pegboard_permissions._network.hosts import late_answer

    return await late_answer(session)


def before_command(session: Session, launch: Launch, sandbox: RunningSandbox) -> None:
    state = session.state(State)
    state.latest_command, state.has_proxy = launch.argv, sandbox.proxy_port is not None
    if sandbox.proxy_port:
        point_at_proxy(launch.env, sandbox.proxy_port)


async def open_allowed_ports(session: Session, launch: Launch) -> None:
    """Where the sandbox shares the host's loopback, it is told which ports are allowed."""
    if launch.policy.network or "ports" not in await session.limits.features():
        return
    from pegboard_permissions._network.hosts import is_allowed

    wanted = sorted(set(_named_ports(session)) - set(launch.policy.ports))
    if ports := [port for port in wanted if await is_allowed(session, "localhost", port)]:
        launch.policy = replace(launch.policy, ports=(*launch.policy.ports, *ports))


def _named_ports(session: Session) -> Iterator[int]:
    for rule in rules_of(session, "allow", "domains"):
        if rule.names_localhost:
            if rule.text.lower().strip("[]") in LOCALHOST:
                yield from WEB_PORTS
            elif (port := rule.text.rpartition(":")[2]).isdecimal() and 0 < int(port) < 1 << 16:
                yield int(port)
