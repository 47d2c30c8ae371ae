"""`/btw`: a question about the conversation that does not become a part of it."""

from pathlib import Path

from pegboard import ConfigError, Message, Note, PegboardError, Progress, Session, Text

LABEL = "Answering the side question"


async def ask_aside(session: Session, question: str) -> str:
    """The request begins as the next step's would, so the provider's cache serves most of it."""
    if not question.strip():
        raise ConfigError("Give a question, as in /btw why was that test skipped?")
    if not session.model.name:
        await session.use_model()
    request = session.next_request()
    note = Note(Path(__file__).with_name("side_question.md").read_text(encoding="utf-8").strip())
    asked = await session.screened(Message.user(question))
    session.emit(Progress(LABEL))
    try:
        reply = await session.complete(
            [*request.messages, note.message, asked],
            purpose="side question",
            system=request.system,
            model=request.model.name,
            tools=request.tools,
        )
    finally:
        session.emit(Progress(LABEL, 1, 1))
    if answer := "".join(each.text for each in reply.blocks if isinstance(each, Text)).strip():
        return answer
    raise PegboardError("The model cannot answer that without its tools. Ask it in a message.")
