"""A command such as `exec`, detached. Its output waits in files until a bridge fetches it."""

import asyncio
import base64
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from pegboard import Json, PegboardError
from pegboard_sharing._remote._tunnel import CHUNK_BYTES

FOLDER = "remote-runs-1"  # The number is its format.
STREAMS = ("stdout", "stderr")
KEPT_SECONDS = 7 * 24 * 3600
POLL_SECONDS = 0.05

# The shell outlives the signals that are meant for the command, to write down how that ended.
SCRIPT = """
trap : INT TERM; folder=$1; shift
"$@" >"$folder/stdout" 2>"$folder/stderr"
echo $? >"$folder/ending"; mv "$folder/ending" "$folder/status"
"""


class Run:
    def __init__(self, cache: Path, name: str) -> None:
        self._folder = cache / FOLDER / name

    def add_input(self, offset: int, data: bytes) -> None:
        """After a lost link, the same part may come again."""
        with self._input().open("r+b") as file:
            file.seek(offset)
            file.write(data)

    def start(self, argv: Sequence[str], cwd: Path) -> None:
        if (self._folder / "pid").exists():  # The answer to the first request was lost.
            return
        with self._input().open("rb") as input:
            process = subprocess.Popen(
                ["/bin/sh", "-c", SCRIPT, "sh", self._folder, *argv],
                cwd=cwd,
                stdin=input,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        (self._folder / "pid").write_text(str(process.pid))
        for old in self._folder.parent.glob("*/status"):  # Nobody came back for these.
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > KEPT_SECONDS:
                    shutil.rmtree(old.parent)

    @property
    def pid(self) -> int:
        try:
            return int((self._folder / "pid").read_text())
        except OSError:
            raise PegboardError("The record of that run is gone.") from None

    async def read(self, offsets: Json) -> Json:
        """Wait for output past these offsets or, when there is no more, for the exit status."""
        while True:
            is_over = not self._is_running()
            if output := {name: data for name in STREAMS if (data := self._read(name, offsets))}:
                return {"output": output}
            if is_over:
                with suppress(OSError):
                    return {"status": int((self._folder / "status").read_text())}
                raise PegboardError("The run was killed, or its computer was restarted.")
            await asyncio.sleep(POLL_SECONDS)

    def interrupt(self) -> None:
        if self._is_running():
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGTERM)

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _input(self) -> Path:
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        (path := self._folder / "stdin").touch()
        return path

    def _is_running(self) -> bool:
        with suppress(psutil.Error):  # The number may belong to another process by now.
            return str(self._folder) in psutil.Process(self.pid).cmdline()
        return False

    def _read(self, name: str, offsets: Json) -> str:
        with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
            file.seek(offsets[name])
            return base64.b64encode(file.read(4 * CHUNK_BYTES)).decode()
        return ""
