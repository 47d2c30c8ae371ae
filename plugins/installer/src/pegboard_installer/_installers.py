"""The installer that owns Pegboard's environment.

uv and pipx make a tool's environment anew from their own records, so whatever is put there behind
their backs is lost at the next upgrade.
"""

import json
import re
import shlex
import sys
import tomllib
from argparse import ArgumentParser
from contextlib import suppress
from importlib.metadata import distribution, distributions
from importlib.util import find_spec
from pathlib import Path

from packaging.utils import canonicalize_name

from pegboard import PegboardError
from pegboard_installer._fetching import Bench
from pegboard_installer._records import Added
from pegboard_installer._uv_receipt import UV_RECEIPT, uv_options, uv_requirement

PREFIX = Path(sys.prefix)
PIP = (sys.executable, "-P", "-m", "pip", "--disable-pip-version-check", "--no-input")
INDEX_OPTIONS = (
    *("--index-url -i", "--find-links -f", "--extra-index-url", "--index", "--default-index"),
    *("--index-strategy", "--keyring-provider", "--trusted-host", "--cert", "--proxy"),
    *("--prerelease", "--exclude-newer"),
)
PIPX_METADATA = PREFIX / "pipx_metadata.json"


def find_installer(bench: Bench) -> "Installer":
    if UV_RECEIPT.exists():
        return UvTool(bench)
    return Pipx(bench) if PIPX_METADATA.exists() else Installer(bench)


class Installer:
    """For a plain environment: its pip, or else uv."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._has_pip = find_spec("pip") is not None
        self._options: list[str] = []
        """Those that Pegboard was installed with."""
        self.name = "pip" if self._has_pip else "uv"

    def unpack(self, requirement: str, folder: Path) -> None:
        """Wheels only: to build a package is to run it, and the user has not agreed yet."""
        options = ["--no-deps", "--only-binary=:all:", f"--target={folder}"]
        self._pip("install", *options, *index_options(self._options), requirement)

    def build(self, project: Path, folder: Path) -> None:
        arguments = [*index_options(self._options), str(project)]
        if self._has_pip:
            self._pip("wheel", "--no-deps", f"--wheel-dir={folder}", *arguments)
        else:
            options = ["--wheel", f"--python={sys.executable}", f"--out-dir={folder}"]
            self._bench.run(self._bench.program("uv"), "build", *options, *arguments)

    def install(self, added: Added, old: Added | None) -> None:
        was_there = is_installed(added.name)
        self._pip("install", *_specified(added))
        if self._has_pip and was_there and not added.editable:  # pip keeps an equal version.
            self._pip("install", "--force-reinstall", "--no-deps", added.requirement)

    def uninstall(self, name: str) -> None:
        self._pip("uninstall", *(["--yes"] if self._has_pip else []), name)

    def add_extra(self, extra: str) -> None:
        """From where this copy of Pegboard came, as its packages are on no index."""
        package = distribution("pegboard")
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        name = f"pegboard[{extra}]" if extra else "pegboard"
        if "vcs_info" in origin:
            self._pip("install", f"{name} @ git+{origin['url']}@{origin['vcs_info']['commit_id']}")
        elif "dir_info" in origin:
            self._pip("install", f"{name} @ {origin['url']}")
        else:
            wheels = [f"--find-links={origin['url'].rpartition('/')[0]}"] if origin else []
            self._pip("install", *wheels, f"{name}=={package.version}")

    def remove_extra(self, extra: str) -> None:
        self.uninstall(f"pegboard-{extra}")

    def _pip(self, verb: str, *arguments: str) -> None:
        if self._has_pip:
            self._bench.run(*PIP, verb, *arguments)
        else:
            uv = self._bench.program("uv")
            self._bench.run(uv, "pip", verb, f"--python={sys.executable}", *arguments)


class Pipx(Installer):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.name = "pipx"
        metadata = json.loads(PIPX_METADATA.read_bytes())
        self._main, self._injected = metadata["main_package"], metadata["injected_packages"]
        self._options = list(self._main["pip_args"])
        with suppress(ValueError):
            self._options.remove("--editable")

    def install(self, added: Added, old: Added | None) -> None:
        # `inject --force` would reinstall its dependencies too, and ours are on no index.
        if was_injected := added.name in self._injected:
            self._pipx("uninject", "--leave-deps", PREFIX.name, added.name)
        elif is_installed(added.name):
            super().uninstall(added.name)
        try:
            self._inject(added)
        except PegboardError:
            if was_injected and old:
                self._inject(old)
            raise

    def uninstall(self, name: str) -> None:
        if name in self._injected:
            self._pipx("uninject", "--leave-deps", PREFIX.name, name)
        else:
            super().uninstall(name)

    def add_extra(self, extra: str) -> None:
        self._set_extras({extra} - {""}, set())

    def remove_extra(self, extra: str) -> None:
        self._set_extras(set(), {extra})
        super().remove_extra(extra)

    def _set_extras(self, more: set[str], fewer: set[str]) -> None:
        spec = with_extras(self._main["package_or_url"], more, fewer)
        options = [f"--suffix={self._main['suffix']}"] if self._main.get("suffix") else []
        options += ["--editable"] if "--editable" in self._main["pip_args"] else []
        self._pipx("install", "--force", *options, *self._pip_args(), spec)

    def _inject(self, added: Added) -> None:
        self._pipx("inject", *self._pip_args(), PREFIX.name, *_specified(added))

    def _pip_args(self) -> list[str]:
        return [f"--pip-args={shlex.join(self._options)}"] if self._options else []

    def _pipx(self, *arguments: str) -> None:
        home = {"PIPX_HOME": str(PREFIX.parent.parent)}
        self._bench.run(self._bench.program("pipx"), *arguments, variables=home)


def with_extras(spec: str, more: set[str], fewer: set[str]) -> str:
    """What pipx installed Pegboard from, with other extras: a path, a URL or a requirement."""
    if re.match(r"[\w+]+://", spec):
        spec = f"pegboard @ {spec}"
    pattern = r"([\w.-]+)(?:\[(.*?)\])?(\s*(?:[@=<>~!].*)?)"
    found = re.fullmatch(pattern, spec) or re.fullmatch(r"(.*?)(?:\[([^\[]*)\])?()", spec)
    assert found
    extras = _changed_extras(re.findall(r"[\w.-]+", found[2] or ""), more, fewer)
    return f"{found[1]}[{','.join(extras)}]{found[3]}" if extras else found[1] + found[3]


class UvTool(Installer):
    """uv has no command that adds one package, so its last `tool install` is given again."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.name, self._has_pip = "uv tool, which installs Pegboard again too", False
        self._tool = tomllib.loads(UV_RECEIPT.read_text(encoding="utf-8"))["tool"]
        self._options = list(uv_options(self._tool.get("options", {})))

    def install(self, added: Added, old: Added | None) -> None:
        flag = "--with-editable" if added.editable else "--with"
        self._reinstall(f"{flag}={added.requirement}", without=added.name)

    def uninstall(self, name: str) -> None:
        listed = [canonicalize_name(each["name"]) for each in self._tool["requirements"]]
        if name in listed or is_installed(name):
            self._reinstall(without=name)

    def add_extra(self, extra: str) -> None:
        main = self._tool["requirements"][0]
        main["extras"] = _changed_extras(main.get("extras", []), {extra} - {""}, set())
        self._reinstall()

    def remove_extra(self, extra: str) -> None:
        main = self._tool["requirements"][0]
        main["extras"] = _changed_extras(main.get("extras", []), set(), {extra})
        self._reinstall()

    def _reinstall(self, *more: str, without: str = "") -> None:
        tool = self._tool
        main, *others = tool["requirements"]
        arguments = [f"--python={tool['python']}"] if "python" in tool else []
        with_programs = {each.get("from") for each in tool["entrypoints"]}
        for each in others:
            if canonicalize_name(each["name"]) != without:
                flag = "--with-executables-from" if each["name"] in with_programs else "--with"
                flag = "--with-editable" if "editable" in each else flag
                arguments.append(f"{flag}={uv_requirement(each)}")
        for key in ("constraints", "overrides", "excludes", "build-constraint-dependencies"):
            if tool.get(key):
                file = self._bench.new_folder() / "requirements.txt"
                file.write_text("\n".join(map(uv_requirement, tool[key])), encoding="utf-8")
                arguments.append(f"--{key.replace('-dependencies', 's')}={file}")
        arguments += [*more, *(["--editable"] if "editable" in main else []), uv_requirement(main)]
        folders = {
            "UV_TOOL_DIR": str(PREFIX.parent),
            "UV_TOOL_BIN_DIR": str(Path(tool["entrypoints"][0]["install-path"]).parent),
        }
        command = [self._bench.program("uv"), "tool", "install", *self._options]
        self._bench.run(*command, *arguments, variables=folders)


def index_options(options: list[str]) -> list[str]:
    """Those that say which packages to find, and where. The others suit an install alone."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for names in INDEX_OPTIONS:
        parser.add_argument(*names.split(), action="append", default=[], dest=names.split()[0])
    found, others = parser.parse_known_args(options)
    valued = [f"{name}={value}" for name, values in vars(found).items() for value in values]
    return valued + [each for each in others if each in ("--no-index", "--pre")]


def is_installed(name: str) -> bool:
    return any(True for _ in distributions(name=name))


def our_extras() -> list[str]:
    with suppress(ModuleNotFoundError):  # The core may have been installed without the set.
        extras = distribution("pegboard").metadata.get_all("Provides-Extra", [])
        return [each for each in extras if each != "all"]
    return []


def _changed_extras(extras: list[str], more: set[str], fewer: set[str]) -> list[str]:
    each = our_extras() if "all" in extras and fewer else extras
    return sorted({*each, *more} - fewer)


def _specified(added: Added) -> list[str]:
    return ["--editable", added.requirement] if added.editable else [added.requirement]
