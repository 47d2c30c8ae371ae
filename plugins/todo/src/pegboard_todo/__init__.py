"""A task list that the model keeps, front ends show, and compaction leaves alone."""

from pegboard import (
    Call,
    CallContext,
    Command,
    Effects,
    Entry,
    Event,
    Json,
    Note,
    ReplPart,
    Result,
    Rewind,
    Session,
    Styled,
    Tool,
    ToolError,
    View,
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


def _show(call: Call, result: Result) -> View | None:
    return View(result.text) if result.status == "ok" else None


todo = Tool(
    name="todo",
    description="Keep a task list for work of several steps. Give the whole list each time.",
    function=_write,
    effects=Effects(),
    schema=SCHEMA,
    show=_show,
)


@hookimpl
def pegboard_tools() -> list[Tool]:
    return [todo]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    def show(_: str) -> str:
        return _latest(session) or "There is no task list."

    return [Command("todo", "show the task list", show)]


@hookimpl
def pegboard_repl(session: Session) -> list[ReplPart]:
    """While a turn runs, keep the task at hand in sight."""
    lines = _latest(session).splitlines()[1:]

    def follow(event: Event) -> None:
        data = event.data if isinstance(event, Entry) else None
        if isinstance(data, Rewind) or (isinstance(data, Note) and data.pin == PIN):
            lines[:] = _latest(session).splitlines()[1:]

    def widget() -> list[Styled]:
        at_hand = [line for line in lines if line.startswith(MARKS["in_progress"])]
        done = sum(line.startswith(MARKS["completed"]) for line in lines)
        shown = at_hand if session.busy else []
        return [Styled(f"{line} · {done} of {len(lines)} done", "cyan") for line in shown]

    session.subscribe(follow)
    return [ReplPart(widget=widget)]


def _latest(session: Session) -> str:
    records = (entry.data for entry in reversed(session.log.path()))
    return next((each.text for each in records if isinstance(each, Note) and each.pin == PIN), "")
