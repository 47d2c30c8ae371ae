"""The network's part in each hook. What only a connection needs is imported when one comes."""

import re
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Iterator
from dataclasses import replace

from pegboard import Launch, RunningSandbox, Session, Verdict
from pegboard_permissions._rules import WEB_PORTS
from pegboard_permissions._state import State, rules_of

JAVA_OPTIONS = ("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS")
# Maven 3.9 and 4 heed the standard properties only when told to.
MAVEN_SWITCHES = ("aether.connector.http", "aether.transport.apache")


async def serve_proxy(session: Session, reader: StreamReader, writer: StreamWriter) -> None:
    from pegboard_permissions._proxy import Proxy

    await session.state(Proxy).serve(session, reader, writer)


async def judge_port(session: Session, port: int, client: socket.socket) -> Verdict:
    from pegboard_permissions._clients import Connected
    from pegboard_permissions._hosts import check, tell_model

    command = Connected(client, session.state(State).latest_command)
    verdict = await check(session, "localhost", port, command)
    if verdict.decision != "allow":
        tell_model(session, verdict.reason)
    return verdict


async def judge_fetch(
    session: Session, url: str, address: str, port: int, is_approved: bool
) -> Verdict:
    from pegboard_permissions._clients import Client
    from pegboard_permissions._hosts import check, veto

    if not is_approved:
        return await check(session, "localhost", port, Client(url, "web_fetch"))
    problem = await veto(session, address, port)
    return Verdict("deny", f"Refused: {problem}.") if problem else Verdict("allow")


async def before_turn(session: Session) -> None:
    if session.state(State).has_connected:
        from pegboard_permissions._hosts import ask_postponed

        await ask_postponed(session)


def after_call(session: Session) -> None:
    if session.state(State).has_connected:
        from pegboard_permissions._hosts import note_open_question

        note_open_question(session)


async def before_stop(session: Session) -> str:
    if not session.state(State).has_connected:
        return ""
    from pegboard_permissions._hosts import late_answer

    return await late_answer(session)


def before_command(session: Session, launch: Launch, sandbox: RunningSandbox) -> None:
    session.state(State).latest_command = launch.argv
    if sandbox.proxy_port:
        _point_at_proxy(launch.env, sandbox.proxy_port)


def _point_at_proxy(env: dict[str, str], port: int) -> None:
    """For programs that ignore the usual variables, or whose own settings would come first."""
    address = f"http://127.0.0.1:{port}"
    env |= dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), address)
    env |= dict.fromkeys(("npm_config_proxy", "npm_config_https_proxy"), address)
    env["NODE_USE_ENV_PROXY"] = "1"
    # Servers print the first as their address, and browsers' tools use the second.
    env["no_proxy"] = env["NO_PROXY"] = f"{env.get('no_proxy', 'localhost')},0.0.0.0,.localhost"
    # Not JAVA_TOOL_OPTIONS, with which every Java program would print a line.
    options = " ".join(
        [f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={port}" for s in ("http", "https")]
        + [f"-D{switch}.useSystemProperties=true" for switch in MAVEN_SWITCHES]
    )
    for name in JAVA_OPTIONS:
        env[name] = f"{env.get(name, '')} {options}".lstrip()


async def open_allowed_ports(session: Session, launch: Launch) -> None:
    """Where the sandbox shares the host's loopback, it is told which ports are allowed."""
    if launch.policy.network or "ports" not in await session.limits.features():
        return
    from pegboard_permissions._hosts import is_allowed

    wanted = sorted(set(_named_ports(session)) - set(launch.policy.ports))
    if ports := [port for port in wanted if await is_allowed(session, "localhost", port)]:
        launch.policy = replace(launch.policy, ports=(*launch.policy.ports, *ports))


def _named_ports(session: Session) -> Iterator[int]:
    for rule in rules_of(session, "allow", "domains"):
        if rule.names_localhost:
            found = re.search(r"(?<!:):(\d{1,5})$", rule.text)
            yield from [int(found[1])] if found else WEB_PORTS
