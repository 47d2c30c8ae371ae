"""Logging in at the REPL: on the first run, and with `/login`."""

from importlib.util import find_spec

from pegboard import Choice, PegboardError, Question, Repl, Session, Stop
from pegboard_llm import HttpProvider
from pegboard_login._asking import Console
from pegboard_login._login import BROWSER_SIGN_IN, ask_for_key, find_provider, store_key, takers

FIRST_RUN = "No key or model server was found. Which model will you use?"
OTHER = Choice("", "something else: list the other ways")
INSTALL_LOCAL = "pegboard plugins add pegboard-local"
NOT_CHOSEN = "No model is chosen. /login stores a key, and /model PROVIDER/MODEL names a model."


async def first_run(session: Session, repl: Repl) -> str | Stop | None:
    if not (hosted := _hosted(session)):
        return None
    offers = [Choice(p.name, _row(p.name, p.offer)) for p in session.providers.values() if p.offer]
    if "local" not in session.providers and find_spec("pegboard_local") is None:
        offers.append(Choice("local", _row("local", f"a small model, after: {INSTALL_LOCAL}")))
    question = Question(FIRST_RUN, (*hosted, *offers, OTHER), is_list=True)
    while answer := await session.ask(question):
        if answer.key == OTHER.key:
            hints = (each.hint for each in session.providers.values() if each.hint)
            return Stop("\n  ".join([NOT_CHOSEN, *hints]))
        if answer.key not in session.providers:
            return Stop(f"To get the local model, leave with /exit and run: {INSTALL_LOCAL}")
        provider = session.providers[answer.key]
        try:
            is_ready = provider.offer or await _log_in(session, repl, takers(session)[answer.key])
        except PegboardError as error:
            repl.say(str(error), "red")
            continue
        if is_ready and (model_id := await provider.default_model()):
            return f"{provider.name}/{model_id}"
    return Stop(NOT_CHOSEN)


async def login_command(session: Session, repl: Repl, name: str) -> str:
    if not name:
        answer = await session.ask(Question("Log in to which?", _hosted(session), is_list=True))
        if not answer:
            return "Nothing was stored."
        name = answer.key
    provider = find_provider(session, name)
    if not await _log_in(session, repl, provider):
        return "Nothing was stored."
    if not session.model.name:
        await session.use_model()
    is_in_use = session.model.name.startswith(f"{provider.name}/")
    return "" if is_in_use else f"To switch to it: /model {provider.name}"


async def _log_in(session: Session, repl: Repl, provider: HttpProvider) -> bool:
    if typed := await ask_for_key(session, provider, Console(repl.say)):
        repl.say(await store_key(session, provider, typed, in_file=False))
    return bool(typed)


def _hosted(session: Session) -> tuple[Choice, ...]:
    """The providers for which a key is all that it takes."""
    choices = []
    for name, provider in takers(session).items():
        if provider.address and provider.endpoint.key_variable and provider.endpoint.default_model:
            way = "paste a key, or sign in" if name == BROWSER_SIGN_IN else "paste a key"
            choices.append(Choice(name, _row(name, way)))
    return tuple(choices)


def _row(name: str, way: str) -> str:
    return f"{name:11} {way}"
