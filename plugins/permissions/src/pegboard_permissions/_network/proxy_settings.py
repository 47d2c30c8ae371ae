"""Settings for programs that ignore the usual proxy variables, or put their own first."""

import re
import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

JAVA_OPTIONS = ("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS")
# Maven 3.9 and 4 heed the standard properties only when told to.
MAVEN_SWITCHES = ("aether.connector.http", "aether.transport.apache")
OWN_VARIABLES = (
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
)
# Each of these would otherwise raise a question about a host that the work does not need.
NO_CALLS_HOME = (
    *("DO_NOT_TRACK", "PIP_DISABLE_PIP_VERSION_CHECK", "NO_UPDATE_NOTIFIER", "CHECKPOINT_DISABLE"),
    *("NEXT_TELEMETRY_DISABLED", "NUXT_TELEMETRY_DISABLED", "ASTRO_TELEMETRY_DISABLED"),
    *("GATSBY_TELEMETRY_DISABLED", "STORYBOOK_DISABLE_TELEMETRY", "DOTNET_CLI_TELEMETRY_OPTOUT"),
)
# Node 22 has the switch too, but with it every Node program prints a warning.
QUIET_NODE = 24
NODE_FAILED = re.compile(r"getaddrinfo (EAI_AGAIN|ENOTFOUND)")
NODE_ADVICE = (
    "Node's own fetch and http reach the sandbox's proxy only with NODE_USE_ENV_PROXY=1, which "
    "takes Node 22.21 or later."
)


def point_at_proxy(env: dict[str, str], port: int) -> None:
    env |= dict.fromkeys(OWN_VARIABLES, f"http://127.0.0.1:{port}")
    env |= {name: "1" for name in NO_CALLS_HOME if name not in env}
    if _node_version(env.get("PATH", "")) >= QUIET_NODE:
        env["NODE_USE_ENV_PROXY"] = "1"
    # Servers print such addresses as their own.
    env["no_proxy"] = env["NO_PROXY"] = f"{env.get('no_proxy', 'localhost')},0.0.0.0,.localhost"
    # Not JAVA_TOOL_OPTIONS, with which every Java program would print a line.
    options = " ".join(
        [
            f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"
            for scheme in ("http", "https")
        ]
        + [f"-D{switch}.useSystemProperties=true" for switch in MAVEN_SWITCHES]
    )
    for name in JAVA_OPTIONS:
        env[name] = f"{env.get(name, '')} {options}".lstrip()


def advice(output: str) -> str:
    """For the model, if a program went past the proxy."""
    return NODE_ADVICE if NODE_FAILED.search(output[-4000:]) else ""


@lru_cache(maxsize=8)
def _node_version(path: str) -> int:
    """From the header that is installed with it, as the agent may have written the program."""
    if node := shutil.which("node", path=path):
        header = Path(node).resolve().parent.parent / "include/node/node_version.h"
        with suppress(OSError):
            text = header.read_bytes() if header.is_file() else b""
            if found := re.search(rb"#define NODE_MAJOR_VERSION (\d{1,3})\b", text):
                return int(found[1])
    return 0
