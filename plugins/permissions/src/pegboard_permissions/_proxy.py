"""The sandbox's one way out: an HTTP proxy that reaches only the hosts that the user allows."""

import asyncio
import ipaddress
import re
import socket
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from urllib.parse import urlsplit

from pegboard import Question, Session
from pegboard_permissions._approver import ask
from pegboard_permissions._rules import WEB_PORTS, make_rule
from pegboard_permissions._state import ANSWER, State, can_ask, rules_of

MAX_CONNECTIONS = 256
MAX_NEWS = 10
WAIT_SECONDS = 30
HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")
OUR_HEADERS = (b"host:", b"connection:", b"proxy-")


class Refusal(Exception):
    """Its arguments are an HTTP status and the reason."""


class Proxy:
    def __init__(self) -> None:
        self._asking = asyncio.Lock()
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)

    async def serve(self, session: Session, reader: StreamReader, writer: StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with self._slots:
                head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), WAIT_SECONDS)
                try:
                    host, port, request = _understand(head)
                    await self._check(session, host, port)
                    far_reader, far_writer = await _connect(session, host, port)
                except Refusal as refusal:
                    writer.write(_response(*refusal.args))
                    news, line = session.state(State).news, f"[Proxy: {refusal.args[1]}]"
                    if line not in news and len(news) < MAX_NEWS:
                        news.append(line)
                    await writer.drain()
                    return
                with closing(far_writer):
                    if request:
                        far_writer.write(request)
                    else:
                        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    sending = asyncio.create_task(_relay(reader, far_writer))
                    try:
                        await _relay(far_reader, writer)
                    finally:
                        sending.cancel()

    async def _check(self, session: Session, host: str, port: int) -> None:
        """Before any look-up, as a name sent to a DNS server can carry data out too."""
        problem = _standing_answer(session, host, port)
        if problem is None:
            answers = session.state(State).host_answers
            async with self._asking:  # One question serves connections that come together.
                if (host, port) not in answers:
                    answers[host, port] = await _ask(session, host, port)
                problem = answers[host, port]
        if problem:
            raise Refusal("403 Forbidden", f"The sandbox refused {host}:{port}: {problem}.")


def _standing_answer(session: Session, host: str, port: int) -> str | None:
    """Why the rules refuse a host; nothing if they allow it; None if it is for the user to say."""
    for decision in ("deny", "ask", "allow"):
        for rule in rules_of(session, decision, "domains"):
            if rule.matches_host(host, port):
                return {"deny": f"it matches {rule}", "ask": None, "allow": ""}[decision]
    return None


async def _ask(session: Session, host: str, port: int) -> str:
    if (host, port) in session.state(State).approved:
        return ""
    # Between turns the user is typing, and a background job must not break in.
    if not (can_ask(session) and session.busy):
        return "it is not in allow.domains of [plugins.permissions], and nobody can be asked"
    text = host if port in WEB_PORTS else f"{host}:{port}"
    must_ask = any(rule.matches_host(host, port) for rule in rules_of(session, "ask", "domains"))
    rules = [] if must_ask else [make_rule(session.board, "allow", "domains", text, ANSWER)]
    question = Question(f"Let a command in the sandbox connect to {text}?")
    return (await ask(session, question, rules, (host, port))).reason


def _understand(head: bytes) -> tuple[str, int, bytes]:
    """The host, the port, and the request to send there unless the client wants a tunnel."""
    line, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    try:
        method, target, version = line.decode("ascii").split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        host, port = (url.hostname or "").rstrip("."), url.port or 80
        if not HOST.fullmatch(host) or url.scheme != ("" if method == "CONNECT" else "http"):
            raise ValueError
    except ValueError:
        raise Refusal("400 Bad Request", "Send CONNECT or a whole http:// address.") from None
    if method == "CONNECT":
        return host, port, b""
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    ours = [
        f"{method} {path} {version}",
        f"Host: {url.netloc.rpartition('@')[2]}",
        "Connection: close",
    ]
    theirs = [header for header in headers if not header.lower().startswith(OUR_HEADERS)]
    return host, port, b"\r\n".join([*map(str.encode, ours), *theirs, b"", b""])


async def _connect(session: Session, host: str, port: int) -> tuple[StreamReader, StreamWriter]:
    loop, problem = asyncio.get_running_loop(), "it has no address"
    try:
        found = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        found = []
    rules = rules_of(session, "allow", "domains")
    named = (host, port) in session.state(State).host_answers or any(
        rule.text.lower() in (host, f"{host}:{port}") for rule in rules
    )
    for address in dict.fromkeys(str(each[4][0]) for each in found):
        if not _may_lead_to(host, address, named):
            problem = f"{address} is a private address, and must itself be in allow.domains"
            continue
        try:
            return await asyncio.wait_for(asyncio.open_connection(address, port), WAIT_SECONDS)
        except OSError as error:
            problem = error.strerror or "it did not answer"
    raise Refusal("502 Bad Gateway", f"{host}:{port} could not be reached: {problem}.")


def _may_lead_to(host: str, address: str, named: bool) -> bool:
    """Whoever controls a name must not get to this computer, nor by a wildcard to its network."""
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    if ip.is_loopback or ip.is_link_local or ip.is_unspecified:
        return named and host in (address, "localhost")
    return named or ip.is_global


async def _relay(reader: StreamReader, writer: StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()


def _response(status: str, text: str) -> bytes:
    body = f"{text}\n".encode(errors="replace")
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    return head.encode() + body
