"""Every failure as JSON, with a status and its cause."""

import json
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from pegboard import PegboardError, SessionBusy, StoreError

NAMES = {400: "BadRequest", 404: "NotFoundError", 409: "SessionBusyError"}


class Refusal(PegboardError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class HeldElsewhere(Refusal):
    def __init__(self) -> None:
        super().__init__(
            409,
            "This session is working, or has background jobs, in another window. "
            "Do this there, or when it is idle.",
        )


class AsciiResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # as ASCII, so that no string can fail to encode


def failure(status: int, message: str, headers: Any = None) -> AsciiResponse:
    body = {"name": NAMES.get(status, "Refused"), "data": {"message": message}}
    return AsciiResponse(body, status, headers)


def describe(error: Exception) -> tuple[int, str]:
    match error:
        case Refusal():
            return error.status, str(error)
        case HTTPException():
            return error.status_code, str(error.detail)
        case RequestValidationError():
            problem = error.errors()[0]
            return 400, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
        case SessionBusy():
            return 409, str(error)
        case StoreError():
            return 503, str(error)
    return 400, str(error)


def handle_errors(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> AsciiResponse:
        return failure(*describe(error), getattr(error, "headers", None))

    for kind in (PegboardError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, answer)
