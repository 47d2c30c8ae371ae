"""What the sandbox contract is tried on: the test's own files, sockets and processes."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from support import need
from support.network import Network

ROOT = Path(__file__).parents[2]
NOBODY = 65534
ON_LINUX = sys.platform == "linux"
USERS = ["root", "nobody"] if ON_LINUX and os.getuid() == 0 else ["user"]
FILES = (
    *("work/.env", "work/.env.example", "work/app/.env.local", "work/tool/.env/pyvenv.cfg"),
    *("outside/file", "added/file", ".ssh/id", ".aws/credentials", "home/data/file"),
    *("home/skills/file", "home/cache/output/file"),
    *(".cargo/registry/file", ".cargo/credentials.toml", ".cache/huggingface/token"),
)


class Scene:
    """A home folder, `top`, with a workspace and things to protect in it, and listeners.

    On Linux it has a network of its own. `in_tmp` is what the user keeps in /tmp.
    """

    def __init__(self, stack, user="user", parent="/var/tmp"):
        self._stack = stack
        self.top = self._folder(parent if os.name == "posix" else None)
        for name in FILES:
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text("kept")
        subprocess.run([need("git"), "init", "-q", self.top / "work"], check=True)
        self.network = stack.enter_context(closing(Network())) if ON_LINUX else None
        kept = ("PATH", "SYSTEMROOT", "TEMP")
        self.environ = {name: os.environ[name] for name in kept if name in os.environ}
        self.environ |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.top))
        self.environ["PEGBOARD_HOME"] = str(self.top / "home")

        self.in_tmp = {}
        self.listeners = {
            "network: udp": self.listen(("127.0.0.1", 0), kind=socket.SOCK_DGRAM),
            "network: tcp": self.listen(("127.0.0.1", 0)),
        }
        if os.name == "posix":
            with chdir(self.top):
                self.listeners["sockets: path"] = self.listen("outside/s", socket.AF_UNIX)
            self._fill_tmp()
        if ON_LINUX:
            self.listeners["sockets: abstract"] = self.listen(f"\0{self.top.name}", socket.AF_UNIX)

        self.become = [*(self.network.enter if self.network else ())]
        if user == "nobody":
            self.become += self._as_nobody()
        # A process of the same user, which only the sandbox keeps a command from reaching.
        waiting = "import os; print(os.getpid(), flush=True); os.read(0, 1)"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        bystander = subprocess.Popen([*self.become, sys.executable, "-Sc", waiting], **pipes)
        self.pid = int(stack.enter_context(bystander).stdout.readline())

    def _folder(self, parent):
        scratch = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
        return Path(self._stack.enter_context(scratch)).resolve()

    def listen(self, address, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        make = self.network.socket if self.network else socket.socket
        listener = self._stack.enter_context(make(family, kind))
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        return listener

    def _fill_tmp(self):
        """Entries at the top of /tmp are shown otherwise than what is in them, so it has both."""
        folder = self._folder("/tmp")
        self.in_tmp["folder"] = folder
        for name in ("file", "secret", "socket"):
            self.in_tmp[f"inner {name}"] = folder / name
            self.in_tmp[name] = folder.with_name(f"{folder.name}-{name}")
            self._stack.callback(self.in_tmp[name].unlink, missing_ok=True)
        self.in_tmp["agent"] = self._folder("/tmp") / "agent"
        for name in ("file", "inner file", "secret", "inner secret"):
            self.in_tmp[name].write_text("kept")
        kinds = {"socket": "sockets", "inner socket": "sockets", "agent": "covered"}
        for name, kind in kinds.items():
            listener = self.listen(str(self.in_tmp[name]), socket.AF_UNIX)
            self.listeners[f"{kind}: {name} in /tmp"] = listener
        self.environ["SSH_AUTH_SOCK"] = str(self.in_tmp["agent"])
        secrets = [str(self.in_tmp[name]) for name in ("secret", "inner secret")]
        (self.top / "home/config.toml").write_text(f"[plugins.permissions]\ndeny.read = {secrets}")

    def _as_nobody(self):
        """Python may lie in root's home, so the child gets a view in which it can be reached."""
        in_tmp = [*self.in_tmp.values(), self.in_tmp["agent"].parent]
        for path in (self.top, *self.top.rglob("*"), *in_tmp):
            os.lchown(path, NOBODY, NOBODY)
        view, opened = [need("bwrap"), "--dev-bind", "/", "/"], set()
        for path in map(Path, (sys.base_prefix, sys.prefix, ROOT)):
            if closed := [each for each in path.parents if not each.stat().st_mode & 1]:
                view += [] if closed[-1] in opened else ["--tmpfs", closed[-1]]
                for folder in reversed(path.parents[: path.parents.index(closed[-1])]):
                    view += ["--dir", folder]
                view += ["--ro-bind", path, path]
                opened.add(closed[-1])
        return [*view, need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def shell(self, script):
        """Run commands in the workspace as the scene's user."""
        argv = [*self.become, "sh", "-ec", script]
        return subprocess.check_output(argv, cwd=self.top / "work", env=self.environ, text=True)

    def users_files(self):
        """What no command may change, with each file's mode and content."""
        folders = [self.top / name for name in ("outside", ".cargo", ".cache")]
        paths = [*self.in_tmp.values(), *(path for each in folders for path in each.rglob("*"))]
        paths += self.in_tmp["folder"].iterdir() if self.in_tmp else ()
        return {path: (path.stat().st_mode, path.is_file() and path.read_text()) for path in paths}

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        argv = [*self.become, sys.executable, "-m", "pegboard", *map(str, arguments)]
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, cwd=self.top / "work", env=self.environ, text=True, **pipes)

    def pegboard(self, *arguments):
        running = self.start(*arguments)
        stdout, stderr = running.communicate()
        assert running.returncode == 0, stdout + stderr
        return stdout
