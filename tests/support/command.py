"""The real `pegboard` command, in a scratch workspace with a clean environment."""

import os
import subprocess
import sys
from pathlib import Path


class Command:
    def __init__(self, folder, preloaded=None):
        self._preloaded = preloaded
        self.program = Path(sys.executable).with_name("pegboard")
        self.workspace = folder / "workspace"
        self.home = folder / "home"
        self.workspace.mkdir(exist_ok=True)
        self.home.mkdir(exist_ok=True)
        # No key, proxy or default endpoint of the developer's may reach a test.
        self.environ = {
            "PATH": f"{self.program.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "PEGBOARD_HOME": str(self.home),
            "PEGBOARD_FIND_SERVERS": "0",
        }

    def use(self, server):
        self.environ["PEGBOARD_MODEL"] = "openai-compatible/scripted"
        self.environ["PEGBOARD_BASE_URL"] = server.url

    def __call__(self, *arguments, stdin=""):
        argv = [self.program, *map(str, arguments)]
        if self._preloaded and self._preloaded.can_run(self.program, self.environ):
            return self._preloaded.run(argv, stdin, self.workspace, self.environ)
        return subprocess.run(argv, input=stdin, check=False, **self._options())

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        argv = [self.program, *map(str, arguments)]
        return subprocess.Popen(argv, stdin=stdin, **self._options())

    def write(self, name, content):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return path

    def _options(self):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return {"cwd": self.workspace, "env": self.environ, "text": True, **pipes}
