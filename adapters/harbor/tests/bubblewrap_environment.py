"""An environment for Harbor that needs no Docker: `--env bubblewrap_environment:Bubblewrap`.

This computer's /usr and /etc stand in for every image, read-only. The rest of the file system and
the processes are the trial's own. The network is Harbor's, so run that in a namespace.
"""

import asyncio
import itertools
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import override

from harbor.environments.base import BaseEnvironment, ExecResult

SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64")
FOLDERS = ("tmp", "root", "logs/agent", "logs/verifier", "logs/artifacts", ".commands")
VARIABLES = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}


class Bubblewrap(BaseEnvironment):
    """One shell in the sandbox starts every command, so that each sees the others' processes."""

    _shell: asyncio.subprocess.Process | None = None

    @staticmethod
    @override
    def type() -> str:
        return "bubblewrap"

    @override
    def _validate_definition(self) -> None:
        if not (self.environment_dir / "Dockerfile").is_file():
            raise FileNotFoundError(f"{self.environment_dir} has no Dockerfile.")

    @override
    async def start(self, force_build: bool) -> None:
        self._root, self._cwd = Path(tempfile.mkdtemp(prefix="harbor-trial-")), "/"
        self._numbers = itertools.count()
        self._endings: dict[int, asyncio.Future[int]] = {}
        for folder in FOLDERS:
            (self._root / folder).mkdir(parents=True)
        argv = ["bwrap", "--bind", str(self._root), "/", "--dev", "/dev", "--proc", "/proc"]
        for folder in SYSTEM:
            argv += ["--ro-bind-try", folder, folder]
        for mount in self._host_mounts:
            kind = "--ro-bind" if mount.get("read_only") else "--bind"
            argv += [kind, mount["source"], mount["target"]]
        argv += ["--unshare-user", "--uid", "0", "--gid", "0", "--cap-drop", "ALL"]
        argv += ["--unshare-pid", "--die-with-parent", "--new-session", "sh"]
        pipe = asyncio.subprocess.PIPE
        self._shell = await asyncio.create_subprocess_exec(
            *argv, stdin=pipe, stdout=pipe, env=VARIABLES
        )
        self._listener = asyncio.create_task(self._listen())
        await self._build()

    async def _build(self) -> None:
        for line in (self.environment_dir / "Dockerfile").read_text().splitlines():
            verb, _, rest = line.partition(" ")
            if verb == "WORKDIR":
                self._cwd = rest
                self._outside(rest).mkdir(parents=True, exist_ok=True)
            elif verb == "COPY":
                source, target = rest.split()
                await self.upload_dir(self.environment_dir / source, target)
            elif verb == "RUN":
                if (done := await self.exec(rest)).return_code:
                    raise RuntimeError(f"{line}: {done.stderr}")
            elif verb not in ("FROM", "#", ""):
                raise NotImplementedError(f"This environment cannot build: {line}")

    async def _listen(self) -> None:
        assert self._shell
        assert self._shell.stdout
        async for line in self._shell.stdout:
            number, status = map(int, line.split())
            if not (ending := self._endings.pop(number)).done():
                ending.set_result(status)
        for ending in self._endings.values():
            if not ending.done():
                ending.set_exception(RuntimeError("The sandbox has ended."))

    @override
    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        """As with Docker, a command goes on if the wait for it is given up."""
        if self._resolve_user(user) not in (None, 0, "root"):
            raise NotImplementedError("This environment has no user but root.")
        assert self._shell
        assert self._shell.stdin
        number = next(self._numbers)
        name = f"/.commands/{number}"
        variables = [f"{key}={value}" for key, value in (self._merge_env(env) or {}).items()]
        argv = shlex.join(["env", "-C", cwd or self._cwd, *variables, "bash", "-c", command])
        ending = self._endings[number] = asyncio.get_running_loop().create_future()
        line = f"({argv} </dev/null >{name}.out 2>{name}.err; echo {number} $?) &\n"
        self._shell.stdin.write(line.encode())
        await self._shell.stdin.drain()
        status = await asyncio.wait_for(ending, timeout_sec)
        out, err = (self._outside(name + end).read_text() for end in (".out", ".err"))
        return ExecResult(stdout=out, stderr=err, return_code=status)

    @override
    async def stop(self, delete: bool) -> None:
        if self._shell and self._shell.stdin:
            self._shell.stdin.close()  # All of the sandbox's processes end with its shell.
            await self._shell.wait()
            await self._listener
            self._shell = None
            if delete:
                shutil.rmtree(self._root)

    def _outside(self, path: str) -> Path:
        """Where a path of the sandbox is on this computer."""
        found = (self._root / Path(self._cwd, path).relative_to("/")).resolve()
        if not found.is_relative_to(self._root.resolve()):
            raise PermissionError(f"{path} leads out of the sandbox.")
        return found

    @override
    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copy(source_path, self._outside(target_path))

    @override
    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, self._outside(target_dir), symlinks=True, dirs_exist_ok=True)

    @override
    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self._outside(source_path), target_path)

    @override
    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self._outside(source_dir), target_dir, symlinks=True, dirs_exist_ok=True)
