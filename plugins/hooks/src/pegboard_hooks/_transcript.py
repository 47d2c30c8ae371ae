"""The conversation as a file, in as much of Claude Code's form as hooks read."""

import json
from pathlib import Path

from pegboard import Block, Call, Json, Message, Result, Session, Text, replace_file
from pegboard_hooks._uses import EQUALS


def transcript_path(session: Session) -> Path:
    return session.limits.policy.temp / f"transcript-{session.id}.jsonl"


def write_transcript(session: Session) -> None:
    lines = (json.dumps(_line(each), separators=(",", ":")) + "\n" for each in session.messages)
    replace_file(transcript_path(session), "".join(lines).encode(), 0o600)


def _line(message: Message) -> Json:
    role = "assistant" if message.role == "assistant" else "user"
    content = list(filter(None, map(_block, message.blocks)))
    return {"type": role, "message": {"role": role, "content": content}}


def _block(block: Block) -> Json | None:
    match block:
        case Text():
            return {"type": "text", "text": block.text}
        case Call():
            name, renamed = EQUALS.get(block.name, (block.name, {}))
            arguments = {renamed.get(key, key): value for key, value in block.arguments.items()}
            return {"type": "tool_use", "id": block.id, "name": name, "input": arguments}
        case Result():
            return {"type": "tool_result", "tool_use_id": block.call_id, "content": block.text}
    return None
