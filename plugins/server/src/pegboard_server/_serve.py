"""`pegboard serve`: putting the application together, and listening."""

import asyncio
import ipaddress
import logging
import socket
import sys
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from pegboard import Board, ConfigError, open_session, printable
from pegboard_server import _attach_routes, _own_routes, _question_routes, _session_routes, _streams
from pegboard_server._errors import AsciiResponse, handle_errors
from pegboard_server._guard import MAX_BODY_BYTES, PAGE_PREFIX, Guard
from pegboard_server._hooks import pegboard_routes
from pegboard_server._host import VERSION, Host
from pegboard_server._marker import marked
from pegboard_server._page import actions, panels, stream
from pegboard_server._page.folder import FolderView
from pegboard_server._password import StoredPassword

PASSWORD_VARIABLE = "PEGBOARD_SERVER_PASSWORD"
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
PAGE = Path(__file__).with_name("page")


async def serve(board: Board, arguments: Namespace) -> None:
    if bool(arguments.tls_cert) != bool(arguments.tls_key):
        raise ConfigError("Give both --tls-cert and --tls-key.")
    given, stored = board.environ.get(PASSWORD_VARIABLE), StoredPassword(board)
    if arguments.new_password:
        if given:
            raise ConfigError(f"{PASSWORD_VARIABLE} sets the password. Change or unset that.")
        print(_link(arguments, stored.renew(), arguments.host, arguments.port))
        _say("The old password no longer works, even with a server that is running.")
        return
    flags = [layer for layer in board.layers if layer.source.startswith("--")]
    boards = [board, *(Board(folder, flags, environ=board.environ) for folder in arguments.folder)]
    for each in boards:
        async with open_session(each, save=False):  # A wrong rule or a broken guard shows now.
            _say(*each.warnings)

    password = "" if given else stored.load_or_make()
    app = _application(Host(boards))
    for routers in await board.call_hook(pegboard_routes, board=board):
        for router in routers:
            app.include_router(router)
    with (
        _listen(arguments.host, arguments.port) as listener,
        marked(board, listener.getsockname()[1]),
    ):
        address, port = listener.getsockname()[:2]
        is_local = ipaddress.ip_address(address).is_loopback
        if not is_local and not arguments.allow_host:
            raise ConfigError(
                "Other computers could reach this address. Name it with --allow-host."
            )
        names = [*arguments.allow_host, *([address] if is_local else []), *LOOPBACK_NAMES]
        config = _configure(Guard(app, lambda: given or stored.current(), names), arguments)
        if not is_local and not arguments.tls_cert:
            _say("Without --tls-cert, the password and all that is said cross the network as is.")
        print(_link(arguments, password, names[0], port), flush=True)
        await _run(uvicorn.Server(config), listener)


def _link(arguments: Namespace, password: str, address: str, port: int) -> str:
    name = arguments.allow_host[0] if arguments.allow_host else address
    # For a user name that it knows, Firefox prefers the password that it has to the link's.
    user = f"pegboard-{sha256(password.encode()).hexdigest()[:4]}:{password}@" if password else ""
    host = f"[{name}]" if ":" in name else name
    return f"{'https' if arguments.tls_cert else 'http'}://{user}{host}:{port}/"


async def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    """Cancelling uvicorn would skip its shutdown, in which the sessions are closed."""
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        while not serving.done():
            with suppress(asyncio.CancelledError):
                await asyncio.shield(serving)


def _application(host: Host) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        tidying = asyncio.create_task(host.close_idle())
        yield
        tidying.cancel()
        await host.close_all()

    # FastAPI's own pages of docs would load scripts from another host.
    app = FastAPI(
        title="Pegboard",
        version=VERSION,
        lifespan=lifespan,
        default_response_class=AsciiResponse,
        docs_url=None,
        redoc_url=None,
    )
    app.state.host = host
    app.state.folders = {cwd: FolderView(host, board) for cwd, board in host.boards.items()}
    handle_errors(app)
    for routes in (_session_routes, _question_routes, _own_routes, _streams):
        app.include_router(routes.router)
    for routes in (stream, actions, panels):
        app.include_router(routes.router, prefix=PAGE_PREFIX, include_in_schema=False)
    app.include_router(_attach_routes.router, include_in_schema=False)
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_api_route("/", lambda: FileResponse(PAGE / "index.html"), include_in_schema=False)
    return app


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {host}, port {port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _configure(app: Guard, arguments: Namespace) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        log_level="debug"
        if logging.getLogger("pegboard").isEnabledFor(logging.DEBUG)
        else "critical",
        lifespan="on",
        ws="wsproto",
        ws_max_size=MAX_BODY_BYTES,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,  # Event streams never end of themselves.
        ssl_certfile=arguments.tls_cert,
        ssl_keyfile=arguments.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise ConfigError(f"The certificate or its key cannot be used: {error}") from error
    return config


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)
