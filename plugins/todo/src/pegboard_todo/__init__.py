"""A task list that the model keeps, front ends show, and compaction leaves alone."""

from dataclasses import replace

from pegboard import (
    CallContext,
    Command,
    Effects,
    Json,
    Note,
    Result,
    Session,
    Tool,
    ToolError,
    hookimpl,
)

__all__: list[str] = []

MAX_ITEMS = 100
MAX_TEXT = 500
PIN = "todo"
MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
# Spelt out, as a schema made from a class would need a validator to be imported at start-up.
_ITEM = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "status": {"type": "string", "enum": [*MARKS]}},
    "required": ["text", "status"],
}
SCHEMA = {
    "type": "object",
    "properties": {"items": {"type": "array", "items": _ITEM}},
    "required": ["items"],
}


async def _write(context: CallContext, **arguments: object) -> Result:
    items = arguments.get("items", arguments.get("todos"))
    if not isinstance(items, list) or len(items) > MAX_ITEMS:
        raise ToolError(f"Call it as todo(items), with a list of at most {MAX_ITEMS}.")
    todos = [_checked(item) for item in items]
    text = "\n".join(f"{MARKS[item['status']]} {item['text']}" for item in todos)
    context.session.log.append(Note(f"The task list:\n{text}" if text else "", PIN))
    return Result(text or "The list is empty.", details={"show_all": True, "todos": todos})


def _checked(item: object) -> Json:
    fields = item if isinstance(item, dict) else {"text": item}
    text, status = fields.get("text"), fields.get("status", "pending")
    if not (isinstance(text, str) and 0 < len(text.strip()) <= MAX_TEXT and str(status) in MARKS):
        raise ToolError(
            f"An item has a text of up to {MAX_TEXT} characters, and a status: {', '.join(MARKS)}."
        )
    return {"text": " ".join(text.split()), "status": status}


todo = Tool(
    name="todo",
    description="Keep a task list for work of several steps. Give the whole list each time.",
    function=_write,
    effects=Effects(),
    schema=SCHEMA,
)


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    return [replace(todo, offered=not session.model.small)]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    def show(_: str) -> str:
        records = (entry.data for entry in reversed(session.log.path()))
        lists = (each.text for each in records if isinstance(each, Note) and each.pin == PIN)
        return next(lists, "") or "There is no task list."

    return [Command("todo", "show the task list", show)]
