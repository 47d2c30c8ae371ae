"""The JSON that the server takes. A field that would be ignored is refused instead."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import to_json

Name = Annotated[str, Field(min_length=1, max_length=300)]


def _storable(metadata: dict[str, Any]) -> dict[str, Any]:
    to_json(metadata)  # which refuses deep nesting and broken characters, as a reply would
    json.dumps(metadata, allow_nan=False)
    return metadata


Metadata = Annotated[dict[str, Any], AfterValidator(_storable)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ModelName(Body):
    providerID: Name
    modelID: Name

    def __str__(self) -> str:
        return f"{self.providerID}/{self.modelID}"


class SessionModel(Body):
    providerID: Name
    id: Name


class NewSession(Body):
    parentID: Name | None = None
    title: str | None = None
    agent: Name | None = None
    model: SessionModel | None = None
    metadata: Metadata | None = None


class Archiving(Body):
    archived: int | None = None


class SessionChange(Body):
    title: str | None = None
    metadata: Metadata | None = None
    time: Archiving | None = None


class TextInput(Body):
    type: Literal["text"]
    text: str
    id: str | None = None


class FileInput(Body):
    type: Literal["file"]
    mime: str
    url: str
    filename: str | None = None
    id: str | None = None


class Prompt(Body):
    parts: list[Annotated[TextInput | FileInput, Field(discriminator="type")]] = Field(
        min_length=1, max_length=100
    )
    model: ModelName | None = None
    agent: Name | None = None
    noReply: bool = False


class AtMessage(Body):
    messageID: Name


class Fork(Body):
    messageID: Name | None = None


class Summarize(ModelName):
    auto: bool = False


class PermissionReply(Body):
    reply: Literal["once", "always", "reject"]
    message: str = ""


class PermissionResponse(Body):
    response: Literal["once", "always", "reject"]


class QuestionReply(Body):
    answers: list[Annotated[list[str], Field(min_length=1)]] = Field(min_length=1)


class ChoiceReply(Body):
    key: str = ""
    text: str = ""


class CommandLine(Body):
    command: Name
    arguments: str = ""


class Markdown(Body):
    text: str = Field(max_length=1 << 20)
