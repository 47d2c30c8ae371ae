"""What routes ask for in their signatures."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Path
from starlette.requests import HTTPConnection

from pegboard import Board
from pegboard_server._host import Host
from pegboard_server._hosted import Hosted


async def _host(connection: HTTPConnection) -> Host:
    host: Host = connection.app.state.host
    return host


TheHost = Annotated[Host, Depends(_host)]
Id = Annotated[str, Path(alias="sessionID", max_length=100)]


async def _board(
    host: TheHost,
    directory: str | None = None,
    x_opencode_directory: Annotated[str | None, Header()] = None,
) -> Board:
    return host.board(directory or unquote(x_opencode_directory or ""))


async def _hosted(host: TheHost, id: Id) -> Hosted:
    return await host.hosted(id)


Folder = Annotated[Board, Depends(_board)]
Open = Annotated[Hosted, Depends(_hosted)]
