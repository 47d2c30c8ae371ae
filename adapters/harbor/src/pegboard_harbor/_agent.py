"""What Harbor calls: install Pegboard, run one turn, and report on it."""

import asyncio
import json
import re
import shlex
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, override

from harbor.agents import agent_auth_resolution as auth
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed import base
from harbor.agents.installed.base import BaseInstalledAgent, ErrorPattern, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.trajectories import Agent
from pydantic import Field, field_validator

from pegboard_harbor import _trajectory
from pegboard_harbor._bundle import bundle, uv_for
from pegboard_harbor._check import RUNNER, find_mistake
from pegboard_harbor._time import seconds_for_turn
from pegboard_harbor._trajectory import Json

FOLDER = "/installed-agent/pegboard"
PYTHON = f"{FOLDER}/env/bin/python"
HOME = f"{FOLDER}/home"
PID_FILE = f"{HOME}/turn.pid"
ENTRIES, LOG = "entries.jsonl", "pegboard.txt"
DEFAULTS = {
    # The task's environment is the sandbox, and tasks change all parts of it.
    "sandbox": "danger-full-access",
    "approval": "never",
    "yes": True,
    "find_servers": False,
    # Nobody will undo anything, log in, or look for the session by its title.
    "plugins": {
        "undo": {"enabled": False},
        "login": {"enabled": False},
        "sessions": {"titles": False},
    },
}
INTERRUPT = f"""
kill "$(cat {PID_FILE})" || exit 0
for second in 1 2 3 4 5 6 7 8 9 10; do test -e {PID_FILE} || exit 0; sleep 1; done
kill -9 "$(cat {PID_FILE})"
"""


class Options(InstalledAgentOptions):
    source: str | None = Field(
        default=None,
        description="A clone of Pegboard, or git+URL[@REVISION]. By default, this adapter's own.",
    )

    @field_validator("version")
    @classmethod
    def _refuse_version(cls, version: str | None) -> None:
        if version is not None:
            raise ValueError("Pegboard is on no index. Name a revision: source=git+URL@REVISION")


class Pegboard(BaseInstalledAgent):
    options_model = Options
    options: Options
    capabilities = AgentCapabilities(
        atif=True,
        base_url=True,
        mcp_http_headers=True,
        mcp_servers=True,
        native_config=True,
        native_web_tools=True,
        reasoning_effort=True,
        skills=True,
    )
    MODEL_CONNECTION = auth.ModelConnectionSpec(
        api_key_destination_names={"gemini": "GEMINI_API_KEY"}
    )
    # By these, Harbor tells a failure of the agent from one that is worth another attempt.
    # It goes by the last match, and leaves only errors with names of its own out of the score.
    ERROR_PATTERNS: ClassVar[list[ErrorPattern]] = [
        ErrorPattern(r"Pegboard is set up wrongly:", base.UnsupportedModelParametersError),
        ErrorPattern(r"The model never answered:", base.UnknownApiError),
        ErrorPattern(r"needs a key\.|needs you to sign in", base.AgentAuthenticationError),
        ErrorPattern(r"There is no provider|has no model", base.ModelNotFoundError),
        ErrorPattern(r"The connection to \S+ failed", base.NetworkConnectionError),
        ErrorPattern(r"HTTP 401:", base.AgentAuthenticationError),
        ErrorPattern(r"HTTP 402:", base.ApiUsageLimitError),
        ErrorPattern(r"HTTP 404:", base.ModelNotFoundError),
        ErrorPattern(r"HTTP 429:", base.ApiRateLimitError),
        ErrorPattern(r"HTTP 5\d\d:", base.ApiInternalServerError),
        *BaseInstalledAgent.ERROR_PATTERNS,
    ]
    _causes_shown: ClassVar[set[str]] = set()

    @staticmethod
    @override
    def name() -> str:
        return "pegboard"

    @classmethod
    @override
    def preflight(cls, kwargs: Json | None = None, env: Mapping[str, str] | None = None) -> None:
        """A wrong source is an error now, and not once in every trial."""
        options = cls.parse_options(kwargs, env)
        if isinstance(options, Options) and not options.skip_install:
            bundle(options.source)

    @classmethod
    @override
    def check_model_credentials(
        cls,
        connection: auth.ResolvedModelConnection,
        *,
        kwargs: Json,
        env: Mapping[str, str],
        explicit_env: Mapping[str, str] | None = None,
    ) -> None:
        """Of Harbor's checks before the trials, only this one is told of the model."""
        auth.require_api_key_for_default_endpoint(connection, cls.name())
        if kwargs.get("skip_install"):
            return  # The image has a Pegboard of its own, which may differ from ours.
        chosen = _model_config(kwargs["model_name"], connection, kwargs.get("reasoning_effort"))
        config = _layers(kwargs.get("config"), chosen)
        variables = {**connection.env, **(explicit_env or {})}
        if mistake := find_mistake(kwargs.get("source"), config, variables):
            raise ValueError(f"pegboard: {mistake}")

    @override
    def _classify_exec_error(self, command: str, result: Any) -> base.NonZeroAgentExitCodeError:
        """Harbor prints only an error's name, so print its cause too, once for all trials."""
        error = super()._classify_exec_error(command, result)
        # From the error's text, which Harbor has cut to length. Docker gives only a stdout.
        output = str(error).partition("\nstdout: ")[2]
        cause = re.sub(r"^None\nstderr: |\nstderr: None$", "", output).strip()
        if cause not in self._causes_shown:
            self._causes_shown.add(cause)
            self.logger.error(f"pegboard, in {self.logs_dir.parent.name}: {cause}")
        return error

    @override
    def get_version_command(self) -> str:
        return f"{FOLDER}/env/bin/pegboard --version"

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        provider = (self.model_name or "").partition("/")[0]
        made = await asyncio.to_thread(bundle, self.options.source, provider)
        self._version = made.version
        machine = await self.exec_as_root(environment, f"mkdir -p {FOLDER} && uname -m")
        uv = await asyncio.to_thread(uv_for, machine.stdout.split()[-1])
        await environment.upload_dir(made.folder, FOLDER)
        await environment.upload_file(uv, f"{FOLDER}/uv")
        await self.exec_as_root(environment, f"sh {FOLDER}/install.sh")

    @override
    async def configure(self, environment: BaseEnvironment) -> None:
        await self.exec_as_root(environment, f"mkdir -p {HOME} && chmod 777 {HOME}")
        if self.skills_dir:
            link = f"ln -sfn {shlex.quote(self.skills_dir)} {HOME}/skills"
            await self.exec_as_root(environment, link)

    @override
    @with_prompt_template
    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        job = {
            "instruction": instruction,
            "config": _layers(self.config_source, self._harbors_config(environment)),
            "home": HOME,
            "pid_file": PID_FILE,
            "entries": str(self.environment_logs_dir / ENTRIES),
            "log": str(self.environment_logs_dir / LOG),
        }
        with tempfile.TemporaryDirectory() as folder:
            (job_file := Path(folder, "job.json")).write_text(json.dumps(job))
            for file in (job_file, RUNNER):
                await environment.upload_file(file, f"{FOLDER}/{file.name}")
        await self.exec_as_root(environment, f"chmod a+r {FOLDER}/job.json {FOLDER}/_runner.py")
        command = f"{PYTHON} -I {FOLDER}/_runner.py {FOLDER}/job.json"
        variables = {**self.model_connection.env, **self.mcp_header_env.env}
        try:
            await self.exec_as_agent(environment, command, env=variables)
        except asyncio.CancelledError:
            # Harbor only stops waiting. The turn would go on while its work is checked.
            await environment.exec(INTERRUPT)
            raise

    def _harbors_config(self, environment: BaseEnvironment) -> Json:
        effort = self.options.reasoning_effort
        config = _model_config(self.model_name, self.model_connection, effort)
        plugins = config["plugins"]
        if seconds := seconds_for_turn(environment):
            plugins["goal"] = {"max_time": seconds}
        if self.options.disable_web_search:
            plugins["web"] = {"enabled": False}
        if self.mcp_servers:
            plugins["mcp"] = {"servers": self._mcp_servers()}
        return config

    def _mcp_servers(self) -> Json:
        servers: Json = {}
        for server in self.mcp_servers:
            if server.transport == "stdio":
                servers[server.name] = {"command": server.command, "args": server.args}
            else:
                variables = self.mcp_header_env.refs.get(server.name, {})
                headers = {header: f"${{{name}}}" for header, name in variables.items()}
                servers[server.name] = {
                    "type": server.transport,
                    "url": server.url,
                    "headers": headers,
                }
        return servers

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        file = self.logs_dir / ENTRIES
        if not (records := _trajectory.read(file) if file.exists() else []):
            return  # No turn began, and Harbor has the reason.
        session = records[0].session
        context.model_usage = _trajectory.usage_by_model(records, session)
        spent = _trajectory.total(list(context.model_usage.values()))
        context.n_input_tokens, context.n_cache_tokens = spent.n_input_tokens, spent.n_cache_tokens
        context.n_output_tokens, context.cost_usd = spent.n_output_tokens, spent.cost_usd
        context.metadata = _trajectory.ending(records, session)
        agent = Agent(name=self.name(), version=self.version() or "unknown")
        if trajectory := _trajectory.trajectory(records, session, agent):
            text = json.dumps(trajectory.to_json_dict(), indent=1)
            (self.logs_dir / "trajectory.json").write_text(text)


def _layers(users: Json | str | Path | None, harbors: Json) -> Json:
    """The layers of config by their names. Later ones win."""
    if isinstance(users, str | Path):
        try:
            users = tomllib.loads(Path(users).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise ValueError(f"--agent-kwarg config={users} cannot be read: {error}") from error
    return {
        "the adapter's defaults": DEFAULTS,
        "--agent-kwarg config": users or {},
        "Harbor": harbors,
    }


def _model_config(
    model: str | None, connection: auth.ResolvedModelConnection, effort: str | None
) -> Json:
    plugins: Json = {}
    # This provider has no variable of its own, so it takes the one of --api-key-name.
    key_variable = connection.api_key_destination_name
    if key_variable and (model or "").startswith("openai-compatible/"):
        plugins["openai"] = {"endpoints": {"openai-compatible": {"key_variable": key_variable}}}
    chosen = {"model": model, "base_url": connection.user_supplied_base_url, "effort": effort}
    return {key: value for key, value in chosen.items() if value} | {"plugins": plugins}
