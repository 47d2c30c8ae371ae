"""Whether the agent may connect to a host or a local port: by a rule, or by asking once."""

import asyncio
import re
from dataclasses import dataclass, field
from functools import partial

from pegboard import Entry, Event, Message, Notice, Question, Session, TurnEnded, Verdict
from pegboard_guards import can_ask
from pegboard_permissions._approver import ask
from pegboard_permissions._hooks import pegboard_permissions_address
from pegboard_permissions._network.clients import Client
from pegboard_permissions._network.registries import registry_of
from pegboard_permissions._rules import LOCALHOST, Decision, Rule, host_text, make_rule
from pegboard_permissions._state import ANSWER, State, rules_of

MAX_NEWS = 10
MAX_POSTPONED = 3
ONCE = "yes, until my next message"
# Chrome contacts these by itself, so every browser test would raise a string of questions.
BROWSER_SERVICES = re.compile(
    r"(clients\d|android\.clients|mtalk|accounts)\.google\.com|.*\.gvt\d\.com"
    r"|(update|safebrowsing|content-autofill|clientservices|[a-z]+-pa)\.googleapis\.com"
)
CALLS_HOME = (
    "The sandbox refused Google's services for browsers, which pages do not need. "
    "A rule in allow.domains would open them."
)


@dataclass
class Waiting:
    """A question on screen. It outlives the connection that raised it."""

    subject: str
    task: asyncio.Task[None] = field(init=False)
    sessions: set[Session] = field(default_factory=set)
    """Those whose connections have waited for it."""
    untold: set[Session] = field(default_factory=set)
    """Those of them that have not heard so since their latest connection."""
    is_late: bool = False
    """A call has ended in the meantime."""


@dataclass
class Attempts:
    """The allowed hosts that were wanted since the last command ended."""

    given_up: set[str] = field(default_factory=set)
    reached: set[str] = field(default_factory=set)


@dataclass
class Latest:
    attempts: Attempts = field(default_factory=Attempts)


@dataclass
class Questions:
    """Kept in the user's own session, and shared by its sub-agents."""

    waiting: Waiting | None = None
    answers: list[tuple[Rule, str]] = field(default_factory=list)
    """Until the user's next message: hosts, and why they were refused, if they were."""
    message: str = ""
    """The id of the message after which those answers were given."""
    postponed: dict[tuple[str, int], str] = field(default_factory=dict)
    """What commands wanted between turns, and which commands they were."""


async def check(session: Session, host: str, port: int, client: Client) -> Verdict:
    """This comes before any look-up, as a name sent to a DNS server can carry data out too."""
    host = "localhost" if host in LOCALHOST else host
    session.state(State).has_connected = True
    attempts, has_waited = session.state(Latest).attempts, False
    while (problem := await _standing_answer(session, host, port)) is None:
        if BROWSER_SERVICES.fullmatch(host):
            return Verdict("deny", CALLS_HOME)
        if has_waited and await client.has_gone():  # It queued behind another host's question.
            problem = "the command ended before the user could be asked"
            break
        if not can_ask(session):
            problem = "it is not in allow.domains of [plugins.permissions], and nobody can be asked"
            break
        if has_waited and not session.busy:
            problem = "the turn was interrupted before the user answered"
            break
        if not session.busy:  # The user is typing, and a background job must not break in.
            problem = await _postpone(session, host, port, client)
            break
        await _wait_for_answer(session, host, port, client)
        has_waited = True
    text = host_text(host, port)
    if problem:
        return Verdict("deny", f"The sandbox refused {text}: {problem}.")
    if has_waited and await client.has_gone():  # What it sent would be done twice on a retry.
        attempts.given_up.add(text)
        return Verdict("deny")  # No reason yet: the command may try again by itself.
    attempts.reached.add(text)
    return Verdict("allow")


async def is_allowed(session: Session, host: str, port: int) -> bool:
    """Without asking."""
    return await _standing_answer(session, host, port) == ""


async def veto(session: Session, address: str, port: int) -> str:
    """Why no rule or answer lets the agent connect there, if that is so."""
    verdicts = await _known_of(session, address, port)
    return next(
        (each.reason or "it is barred" for each in verdicts if each.decision != "allow"), ""
    )


def is_named(session: Session, host: str, port: int) -> bool:
    """Whether the user has allowed this very host, and not just a wildcard."""
    rules = [*_rules(session, "allow"), *(rule for rule, no in _answers(session) if not no)]
    named = any(rule.text.lower() in (host, f"{host}:{port}") for rule in rules)
    return named or _is_approved(session, host, port)


def tell_model(session: Session, text: str, is_limit: bool = True) -> None:
    session.state(State).is_limited |= is_limit
    news, line = session.state(State).news, f"[{text}]"
    if line not in news and len(news) < MAX_NEWS:
        news.append(line)


def note_giving_up(session: Session, has_failed: bool) -> None:
    """A command has ended. If it did before the answer came, the answer tells the model instead."""
    latest = session.state(Latest)
    attempts, latest.attempts = latest.attempts, Attempts()
    if has_failed and (hosts := ", ".join(sorted(attempts.given_up - attempts.reached))):
        why = f"A command gave up on {hosts} while the user was asked."
        tell_model(session, f"{why} That is allowed now, so run it again.")


def note_open_question(session: Session) -> None:
    waiting = _questions(session).waiting
    if waiting and session in waiting.untold:
        waiting.untold.remove(session)
        waiting.is_late = True
        tell_model(
            session,
            f"The user has yet to say whether commands may reach {waiting.subject}. Connections "
            "wait for that. If the command timed out for it, run it again and it gets the answer, "
            "or end your reply and you are told it. Do not look for another way.",
        )


async def late_answer(session: Session) -> str:
    """What the model must hear before its turn ends, which it does with no question on screen."""
    questions = _questions(session)
    if questions.waiting and session in questions.waiting.sessions:
        await asyncio.wait([questions.waiting.task])
    state = session.state(State)
    return state.take_news() if state.has_late_answer else ""


async def ask_postponed(session: Session) -> None:
    postponed = session.state(Questions).postponed
    while postponed:
        (host, port), command = postponed.popitem()
        await check(session, host, port, Client(command))


async def _known_of(session: Session, address: str, port: int) -> list[Verdict]:
    arguments = {"session": session, "address": address, "port": port}
    verdicts = await session.board.call_hook(pegboard_permissions_address, **arguments)
    return list(filter(None, verdicts))


async def _standing_answer(session: Session, host: str, port: int) -> str | None:
    """Why a host is refused; nothing if it is allowed; None if it is for the user to say."""
    if rule := _matching(session, "deny", host, port):
        return f"it matches {rule}"
    if host == "localhost" and await _known_of(session, "127.0.0.1", port):
        return await veto(session, "127.0.0.1", port)
    if _matching(session, "ask", host, port):
        if _is_approved(session, host, port):
            return ""
    elif _matching(session, "allow", host, port) or _is_network_open(session):
        return ""
    return next((no for rule, no in _answers(session) if rule.matches_host(host, port)), None)


def _matching(session: Session, decision: Decision, host: str, port: int) -> Rule | None:
    rules = (rule for rule in _rules(session, decision) if rule.matches_host(host, port))
    if decision == "allow" and host == "localhost":  # No wildcard leads to this computer.
        rules = (rule for rule in rules if rule.names_localhost)
    return next(rules, None)


def _rules(session: Session, decision: Decision) -> list[Rule]:
    """With what the user has answered to other agents while this one ran."""
    answered = (r for r in rules_of(_root(session), decision, "domains") if r.source == ANSWER)
    return [*rules_of(session, decision, "domains"), *answered]


def _is_approved(session: Session, host: str, port: int) -> bool:
    """As `exactly this`, which is all that can be said where a rule wants it asked."""
    approved = (host, port) in _root(session).state(State).approved
    return approved and bool(_matching(session, "ask", host, port))


def _is_network_open(session: Session) -> bool:
    limits = session.limits.in_force
    return limits is None or limits.network


def _answers(session: Session) -> list[tuple[Rule, str]]:
    questions, entries = _questions(session), reversed(_root(session).log.entries)
    said = (e.id for e in entries if isinstance(e.data, Message) and e.data.origin == "user")
    if (latest := next(said, "")) != questions.message:
        questions.message, questions.answers = latest, []
    return questions.answers


async def _postpone(session: Session, host: str, port: int, client: Client) -> str:
    postponed = _questions(session).postponed
    if (host, port) not in postponed and len(postponed) < MAX_POSTPONED:
        postponed[host, port] = ""
        postponed[host, port] = await client.command()  # First, as the user may answer at once.
        text = f"A command in the background was refused {host_text(host, port)}."
        _root(session).warn(f"{text} You will be asked about it when you send your next message.")
    return "the user is not asked between turns"


async def _wait_for_answer(session: Session, host: str, port: int, client: Client) -> None:
    """One question serves the connections that come together, whichever of them raised it."""
    questions = _questions(session)
    if (waiting := questions.waiting) is None:
        waiting = questions.waiting = Waiting(host_text(host, port))
        waiting.task = asyncio.create_task(_ask(session, host, port, client, waiting))
        unsubscribe = session.subscribe(partial(_withdraw_at_turn_end, waiting))

        @waiting.task.add_done_callback
        def forget(_: object) -> None:
            questions.waiting = None
            unsubscribe()

    waiting.sessions.add(session)
    waiting.untold.add(session)
    await asyncio.wait([waiting.task])
    if not waiting.task.cancelled():
        waiting.task.result()


def _withdraw_at_turn_end(waiting: Waiting, event: Event) -> None:
    if isinstance(event, Entry) and isinstance(event.data, TurnEnded):
        waiting.task.cancel()


async def _ask(session: Session, host: str, port: int, client: Client, waiting: Waiting) -> None:
    command = await client.command()
    must_ask = _matching(session, "ask", host, port) is not None
    texts = [host_text(host, port)]
    if not must_ask and (registry := await asyncio.to_thread(registry_of, session, host, port)):
        registry = registry.without(partial(_is_objected_to, session))
        texts, waiting.subject = registry.texts, str(registry)
    elif host == "localhost":
        waiting.subject += ", a service on this computer"
    rules = [make_rule(session.board, "allow", "domains", text, ANSWER) for text in texts]
    text = f"Let {client.who(command)} connect to {waiting.subject}?"
    question = Question(text, detail=command, syntax="bash")
    offered = [] if must_ask else rules
    verdict = await ask(session, question, offered, (host, port), once=ONCE, names_rules=True)

    allowed = verdict.decision == "allow"
    if not allowed or verdict.reason == ONCE:  # Other answers have become rules.
        _answers(session).extend((rule, "" if allowed else verdict.reason) for rule in rules)
    answer = verdict.reason if allowed else "no"
    _root(session).emit(Notice(f"{text} You said: {answer}."))
    for each in waiting.sessions:
        if waiting.is_late:
            each.state(State).has_late_answer = True
        if allowed:
            again = " Run again what failed for want of it." if waiting.is_late else ""
            tell_model(
                each, f"The user allowed connections to {waiting.subject}.{again}", waiting.is_late
            )
        elif waiting.is_late:
            tell_model(each, f"Asked about {waiting.subject}, {verdict.reason}")


def _is_objected_to(session: Session, host: str, port: int) -> bool:
    return bool(_matching(session, "deny", host, port) or _matching(session, "ask", host, port))


def _questions(session: Session) -> Questions:
    return _root(session).state(Questions)


def _root(session: Session) -> Session:
    return _root(session.parent) if session.parent else session
