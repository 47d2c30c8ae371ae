"""The tool with which the model asks the user."""

from pegboard import (
    Call,
    CallContext,
    Choice,
    Effects,
    Question,
    Result,
    Tool,
    ToolError,
    View,
    hookimpl,
    tool,
)

__all__: list[str] = []

MAX_CHOICES = 50
ANSWERED = "The user answered: "
OTHER = Choice("other", "Something else…", wants_text=True)


def _show(call: Call, result: Result) -> View | None:
    if result.text.startswith(ANSWERED):
        return View(f"You answered: {result.text.removeprefix(ANSWERED)}")
    return View(marks=("no answer",)) if result.status == "ok" else None


@tool(effects=Effects(), show=_show)
async def question(context: CallContext, text: str, choices: list[str] | None = None) -> str:
    """Ask the user something that only they can decide."""
    session = context.session
    if not text.strip() or len(choices or ()) > MAX_CHOICES:
        raise ToolError(f"A question needs a text, and has at most {MAX_CHOICES} choices.")
    if not session.interactive:
        return "Nobody can answer. Decide for yourself, and say what you assumed."
    labels = {str(number): label for number, label in enumerate(choices or (), 1)}
    offered = (*(Choice(key, label) for key, label in labels.items()), OTHER) if labels else ()
    answer = await session.ask(Question(text, offered, is_list=bool(offered)))
    if answer and answer.key == OTHER.key and not answer.text:
        answer = await session.ask(Question(text))
    said = answer and labels.get(answer.key, answer.text)
    return ANSWERED + said if said else "The user gave no answer."


@hookimpl
def pegboard_tools() -> list[Tool]:
    return [question]
