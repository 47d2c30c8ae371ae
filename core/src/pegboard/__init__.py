"""Pegboard's public API. Every name that is not listed here is private, and may change."""

from pegboard._agent.context import CallContext
from pegboard._agent.history import estimate_tokens
from pegboard._agent.log import Log
from pegboard._agent.opening import open_session
from pegboard._agent.protocols import (
    Agents,
    Approver,
    ChangedFiles,
    ChangeRecord,
    Checkpoints,
    FileIndex,
    Restoration,
    Rules,
)
from pegboard._agent.session import Session
from pegboard._agent.sharing import JoinedSession, RemoteSession, Sharing
from pegboard._agent.tools import Gateway, Replace, Tool, Wrap, tool
from pegboard._cli.subcommand import Subcommand
from pegboard._plugins.board import Board
from pegboard._plugins.config import ApprovalMode, Config, Folders, Layer
from pegboard._plugins.hookspecs import hookimpl
from pegboard._repl.parts import Repl, ReplPart, Styled
from pegboard._repl.remote import run_remote_repl
from pegboard._types.catalog import Catalog, SessionBusy, SessionInfo
from pegboard._types.effects import Action, Effects, Policy, Verdict
from pegboard._types.entries import (
    BufferedJournal,
    Charge,
    Compaction,
    Entry,
    Journal,
    Note,
    Prefix,
    PromptLayer,
    Rewind,
    Store,
    TurnEnded,
    TurnStarted,
    path_to,
)
from pegboard._types.errors import (
    ConfigError,
    FailureKind,
    PegboardError,
    ProviderError,
    StoreError,
    ToolError,
)
from pegboard._types.events import (
    YES_OR_NO,
    Answer,
    Asker,
    CallOutput,
    CallStarted,
    Choice,
    Consent,
    Event,
    Listener,
    Notice,
    Progress,
    Question,
    Retrying,
)
from pegboard._types.messages import (
    Block,
    Call,
    Change,
    Image,
    Json,
    Message,
    Origin,
    Remark,
    Result,
    Text,
    Thinking,
    View,
)
from pegboard._types.models import (
    Effort,
    Model,
    Piece,
    Prices,
    Provider,
    Reply,
    Request,
    TextDelta,
    ThinkingDelta,
    ToolSpec,
    Usage,
)
from pegboard._types.sandbox import (
    Guarantee,
    Sandbox,
    SandboxFeature,
    SandboxMode,
    SandboxPolicy,
    StandIn,
)
from pegboard._types.secrets import Redactor
from pegboard._types.supplies import (
    Checkup,
    Command,
    CompactionJob,
    Compactor,
    FileSummary,
    Finding,
    Flag,
    ProjectFile,
    Stop,
)
from pegboard._types.text import not_utf8, printable, suggest
from pegboard._types.text_calls import calls_in_text
from pegboard._types.views import view_of
from pegboard._workspace.capture import Capture
from pegboard._workspace.database import Database, call_blocking
from pegboard._workspace.diffs import unified_diff
from pegboard._workspace.disk import replace_file
from pegboard._workspace.files import Files
from pegboard._workspace.launch import Launch, RunningSandbox
from pegboard._workspace.limits import Limits
from pegboard._workspace.process import Process
from pegboard._workspace.processes import Processes
from pegboard._workspace.programs import find_program
from pegboard._workspace.proof import prove
from pegboard._workspace.spawner import bare_python

__all__ = [
    "YES_OR_NO",
    "Action",
    "Agents",
    "Answer",
    "ApprovalMode",
    "Approver",
    "Asker",
    "Block",
    "Board",
    "BufferedJournal",
    "Call",
    "CallContext",
    "CallOutput",
    "CallStarted",
    "Capture",
    "Catalog",
    "Change",
    "ChangeRecord",
    "ChangedFiles",
    "Charge",
    "Checkpoints",
    "Checkup",
    "Choice",
    "Command",
    "Compaction",
    "CompactionJob",
    "Compactor",
    "Config",
    "ConfigError",
    "Consent",
    "Database",
    "Effects",
    "Effort",
    "Entry",
    "Event",
    "FailureKind",
    "FileIndex",
    "FileSummary",
    "Files",
    "Finding",
    "Flag",
    "Folders",
    "Gateway",
    "Guarantee",
    "Image",
    "JoinedSession",
    "Journal",
    "Json",
    "Launch",
    "Layer",
    "Limits",
    "Listener",
    "Log",
    "Message",
    "Model",
    "Note",
    "Notice",
    "Origin",
    "PegboardError",
    "Piece",
    "Policy",
    "Prefix",
    "Prices",
    "Process",
    "Processes",
    "Progress",
    "ProjectFile",
    "PromptLayer",
    "Provider",
    "ProviderError",
    "Question",
    "Redactor",
    "Remark",
    "RemoteSession",
    "Repl",
    "ReplPart",
    "Replace",
    "Reply",
    "Request",
    "Restoration",
    "Result",
    "Retrying",
    "Rewind",
    "Rules",
    "RunningSandbox",
    "Sandbox",
    "SandboxFeature",
    "SandboxMode",
    "SandboxPolicy",
    "Session",
    "SessionBusy",
    "SessionInfo",
    "Sharing",
    "StandIn",
    "Stop",
    "Store",
    "StoreError",
    "Styled",
    "Subcommand",
    "Text",
    "TextDelta",
    "Thinking",
    "ThinkingDelta",
    "Tool",
    "ToolError",
    "ToolSpec",
    "TurnEnded",
    "TurnStarted",
    "Usage",
    "Verdict",
    "View",
    "Wrap",
    "bare_python",
    "call_blocking",
    "calls_in_text",
    "estimate_tokens",
    "find_program",
    "hookimpl",
    "not_utf8",
    "open_session",
    "path_to",
    "printable",
    "prove",
    "replace_file",
    "run_remote_repl",
    "suggest",
    "tool",
    "unified_diff",
    "view_of",
]
