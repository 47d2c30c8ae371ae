"""One run of one language server: its start, its open files and their errors."""

from __future__ import annotations

import asyncio
import importlib
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pegboard import Json, Session, ToolError
from pegboard_lsp._documents import (
    Document,
    Problem,
    Stamp,
    path_of,
    problems,
    stamp_of,
    survey,
    text_of,
)
from pegboard_lsp._languages import Language, Settings, language_id
from pegboard_lsp._mentions import Imports

if TYPE_CHECKING:
    from pegboard_lsp._connection import Connection

MAX_OPEN = 50
START_SECONDS = 120
SETTLE_SECONDS = 0.2
CREATED, CHANGED, DELETED = 1, 2, 3
TSSERVER = "typescript.tsserverRequest"

CAPABILITIES = {
    "textDocument": {
        "synchronization": {"didSave": True},
        "publishDiagnostics": {"versionSupport": True},
        # Pyright can be asked only then, and what it pushes may be of a file not yet checked.
        "diagnostic": {"dynamicRegistration": True},
        "rename": {},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
    "workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}},
    "experimental": {"serverStatusNotification": True},
}
ACKNOWLEDGED = (
    *("client/unregisterCapability", "window/showMessageRequest"),
    *("window/workDoneProgress/create", "workspace/diagnostic/refresh"),
)


class Server:
    """Starts in the background as it is made. Hold `lock` from `sync` until the answer is in."""

    _connection: Connection

    def __init__(
        self, session: Session, kind: str, language: Language, root: Path, command: list[str]
    ) -> None:
        self.name = Path(command[0]).stem.removesuffix("-langserver")
        self.kind, self.root = kind, root
        self.documents: dict[Path, Document] = {}
        self.imports = Imports()
        self.lock = asyncio.Lock()
        self.started = False
        self.warm = False
        """Whether it has checked a file yet. The first takes longest."""
        self.first_file: Path | None = None
        """Opened at the start, as some servers load the project only then."""
        self.failure = ""
        self.disk_in_doubt = False
        self.last_used = time.monotonic()
        self._session, self._language = session, language
        self._able: Json = {}
        self._surveyed: dict[str, Stamp | None] = {}
        self._version = 0
        self._names_versions = False
        self._loaded = asyncio.Event()
        self.life = asyncio.create_task(self._live(command))

    @property
    def pushes(self) -> bool:
        return not (self._able.get("diagnosticProvider") or self._is_tsserver)

    @property
    def sources(self) -> dict[str, Stamp | None]:
        """The project's files in this language, as of the last `sync`."""
        endings = tuple(self._language.extensions)
        return {name: stamp for name, stamp in self._surveyed.items() if name.endswith(endings)}

    def offers(self, capability: str) -> bool:
        """Options, even none, mean yes."""
        return self._able.get(capability) not in (None, False)

    async def ready(self) -> None:
        await self._until(self._loaded)

    async def request(self, method: str, params: Json) -> Any:
        return await self._connection.request(method, params)

    async def sync(self, texts: Mapping[Path, str | None]) -> None:
        """Make the server see these texts, and the rest as it is on disk. None is no file."""
        self.last_used = time.monotonic()
        await self.ready()
        if self.disk_in_doubt:
            now, before = await self._survey(), self._surveyed
            self._surveyed, self.disk_in_doubt = now, False
            self._announce(
                {
                    Path(name): (CHANGED if name in before else CREATED) if name in now else DELETED
                    for name in now.keys() | before.keys()
                    if now.get(name) != before.get(name)
                }
            )
        for path, document in list(self.documents.items()):
            if path not in texts and document.stamp != (stamp := stamp_of(path)):
                self._show(path, text_of(self._session, path))
                document.stamp = stamp
        for path, text in texts.items():
            self._show(path, text)
        spare = [path for path in self.documents if path not in texts]
        for path in spare[: max(len(self.documents) - MAX_OPEN, 0)]:
            self.close(path)

    def saved(self, paths: Mapping[Path, Stamp | None]) -> None:
        """Say that these files are on disk as they were just shown."""
        events = {}
        for path, stamp in paths.items():
            known = self._surveyed.pop(str(path), None)
            if stamp:
                self._surveyed[str(path)] = stamp
            if stamp != known:
                events[path] = (CHANGED if known else CREATED) if stamp else DELETED
            if document := self.documents.get(path):
                document.stamp = stamp
                self._tell("didSave", path)
        self._announce(events)

    def close(self, path: Path) -> None:
        if self.documents.pop(path, None):
            self._tell("didClose", path)

    async def errors(self, path: Path) -> list[Problem]:
        """The errors in the version of an open file that the server was last shown."""
        await self.ready()  # A change may have made it load the project again.
        if self.pushes:
            await self._until(self.documents[path].arrived)
        if self._is_tsserver:
            found = await self._ask_tsserver(path)
        elif self.pushes:  # It may have offered to be asked meanwhile.
            if not self._names_versions:  # A report that has just come may predate the change.
                await asyncio.sleep(SETTLE_SECONDS)
            found = self.documents[path].pushed
        else:
            asked = {"textDocument": {"uri": path.as_uri()}}
            found = problems((await self.request("textDocument/diagnostic", asked))["items"])
        self.warm = True
        return found

    async def _live(self, command: list[str]) -> None:
        session, process = self._session, None
        try:
            module = await asyncio.to_thread(importlib.import_module, "pegboard_lsp._connection")
            self._surveyed = await self._survey()
            # A server should neither download anything nor leave a build in the workspace.
            quiet = {"GOPROXY": "off", "CARGO_NET_OFFLINE": "true"}
            quiet["CARGO_TARGET_DIR"] = str(session.limits.policy.temp / "lsp-target")
            process = await session.processes.start(command, cwd=self.root, env=quiet, pipes=True)
            self._connection = module.Connection(process, self._handlers())
            await asyncio.wait_for(self._initialize(), START_SECONDS)
            idle, ended = session.board.settings(Settings).idle, self._connection.ended
            while (left := self.last_used + idle - time.monotonic()) > 0 or self.lock.locked():
                if (await asyncio.wait([ended], timeout=max(left, 0.1)))[0]:
                    raise ToolError(ended.result())
        except Exception as error:
            self.failure = str(error).removesuffix(".") or "it did not start in time"
        finally:
            if process:
                process.stop()

    async def _initialize(self) -> None:
        uri = self.root.as_uri()
        greeting = {
            "processId": None,  # Our pid does not exist in the sandbox, so a server would exit.
            "clientInfo": {"name": "pegboard"},
            "rootUri": uri,
            "workspaceFolders": [{"uri": uri, "name": self.root.name}],
            "capabilities": CAPABILITIES,
            "initializationOptions": self._language.options or None,
        }
        answer = await self.request("initialize", greeting)
        self._able, self.started = answer["capabilities"] | self._able, True
        self._connection.notify("initialized", {})
        # Pyright checks nothing until it has been told of its settings.
        self._connection.notify("workspace/didChangeConfiguration", {"settings": {}})
        if self.first_file:
            self._show(self.first_file, text_of(self._session, self.first_file))
        # Until rust-analyzer says that it has loaded the project, it finds every file clean.
        if (answer.get("serverInfo") or {}).get("name") != "rust-analyzer":
            self._loaded.set()

    def _handlers(self) -> dict[str, Callable[[Any], object]]:
        return {
            **dict.fromkeys(ACKNOWLEDGED, lambda _: None),
            "client/registerCapability": self._hear_abilities,
            "workspace/configuration": lambda params: [None] * len(params["items"]),
            "textDocument/publishDiagnostics": self._hear_diagnostics,
            "experimental/serverStatus": self._hear_status,
        }

    def _hear_abilities(self, params: Json) -> None:
        if any(each["method"] == "textDocument/diagnostic" for each in params["registrations"]):
            self._able["diagnosticProvider"] = True
            for document in self.documents.values():
                document.arrived.set()  # No push will come.

    def _hear_status(self, status: Json) -> None:
        (self._loaded.set if status.get("quiescent") else self._loaded.clear)()

    def _hear_diagnostics(self, params: Json) -> None:
        document, version = self.documents.get(path_of(params["uri"])), params.get("version")
        self._names_versions |= version is not None
        if document and (version == document.version or not self._names_versions):
            document.pushed = problems(params["diagnostics"])
            document.arrived.set()

    def _show(self, path: Path, text: str | None) -> None:
        document = self.documents.get(path)
        if text is None:
            self.close(path)
        elif not document or document.text != text:
            self._version += 1
            if document:
                document.text, document.version, document.stamp = text, self._version, None
                document.arrived.clear()
                self._tell("didChange", path, {"version": self._version}, [{"text": text}])
            else:
                self.documents[path] = Document(text, self._version)
                kind = self._language.ids.get(path.suffix) or language_id(self.kind, path)
                opened = {"version": self._version, "languageId": kind, "text": text}
                self._tell("didOpen", path, opened)

    def _tell(
        self, news: str, path: Path, facts: Json | None = None, changes: list[Json] | None = None
    ) -> None:
        params = {"textDocument": {"uri": path.as_uri(), **(facts or {})}}
        more = {"contentChanges": changes} if changes else {}
        self._connection.notify(f"textDocument/{news}", {**params, **more})

    def _announce(self, events: Mapping[Path, int]) -> None:
        if changes := [{"uri": path.as_uri(), "type": kind} for path, kind in events.items()]:
            self._connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    async def _survey(self) -> dict[str, Stamp | None]:
        endings = (*self._language.extensions, *self._language.markers)
        return await asyncio.to_thread(survey, self.root, endings)

    async def _until(self, event: asyncio.Event) -> None:
        if not event.is_set():
            waiting = asyncio.ensure_future(event.wait())
            try:
                await asyncio.wait([waiting, self.life], return_when=asyncio.FIRST_COMPLETED)
            finally:
                waiting.cancel()
        if self.life.done():
            raise ToolError(self.failure or "it was stopped")

    @property
    def _is_tsserver(self) -> bool:
        return TSSERVER in (self._able.get("executeCommandProvider") or {}).get("commands", ())

    async def _ask_tsserver(self, path: Path) -> list[Problem]:
        """Its pushes name no version and come in parts, so only asking gives a sure answer."""
        found = []
        for check in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
            asked = {"command": TSSERVER, "arguments": [check, {"file": path.as_uri()}]}
            found += (await self.request("workspace/executeCommand", asked))["body"]
        errors = (each for each in found if each["category"] == "error")
        return sorted(Problem(e["start"]["line"], e["start"]["offset"], e["text"]) for e in errors)
