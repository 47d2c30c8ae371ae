"""The JSON that the server sends. Names are OpenCode's, and times are in milliseconds."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12


class Time(TypedDict):
    created: int
    updated: NotRequired[int]
    completed: NotRequired[int]
    archived: NotRequired[int]


class Session(TypedDict):
    id: str
    slug: str
    projectID: str
    directory: str
    title: str
    version: str
    time: Time
    metadata: dict[str, Any]
    parentID: NotRequired[str]
    cost: NotRequired[float]
    """Left out if a price is unknown."""
    revert: NotRequired[dict[str, str]]


class Failure(TypedDict):
    name: str
    data: dict[str, str]


class UserMessage(TypedDict):
    id: str
    sessionID: str
    role: Literal["user"]
    time: Time
    agent: str
    model: dict[str, str]


class AssistantMessage(TypedDict):
    """One step."""

    id: str
    sessionID: str
    role: Literal["assistant"]
    time: Time
    parentID: str
    providerID: str
    modelID: str
    mode: str
    agent: str
    path: dict[str, str]
    cost: float
    """0 if the price is unknown."""
    tokens: dict[str, Any]
    finish: NotRequired[str]
    error: NotRequired[Failure]


class Part(TypedDict):
    id: str
    sessionID: str
    messageID: str
    type: Literal["text", "reasoning", "file", "tool"]
    text: NotRequired[str]
    time: NotRequired[dict[str, int]]
    mime: NotRequired[str]
    url: NotRequired[str]
    callID: NotRequired[str]
    tool: NotRequired[str]
    state: NotRequired[dict[str, Any]]


class Message(TypedDict):
    info: UserMessage | AssistantMessage
    parts: list[Part]


class Permission(TypedDict):
    """`metadata` has the whole question: `text`, `detail`, `syntax` and `choices`."""

    id: str
    sessionID: str
    permission: str
    patterns: list[str]
    always: list[str]
    metadata: dict[str, Any]


class Question(TypedDict):
    id: str
    sessionID: str
    questions: list[dict[str, Any]]
    metadata: dict[str, Any]


class FileDiff(TypedDict):
    file: str
    patch: str
    additions: int
    deletions: int
    status: Literal["added", "deleted", "modified"]


class RevertPreview(TypedDict):
    files: list[FileDiff]
    left: list[str]
    """A line for each thing that cannot be taken back, with the reason."""


class Named(TypedDict):
    name: str
    description: str


class Context(TypedDict):
    model: str
    agent: str
    tokens: int
    window: int | None
    approval: str
    sandbox: str


class Event(TypedDict):
    id: str
    type: str
    properties: dict[str, Any]
