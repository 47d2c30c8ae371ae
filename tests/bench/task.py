"""A task: a repository, a request, and a check that the agent cannot see."""

import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

TASKS = Path(__file__).with_name("tasks")
CHECK_SECONDS = 60


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    files: dict[str, str]
    check: str
    """Shell commands that must all succeed. $ANSWER is a file with the agent's last words."""
    solution: str
    """Shell commands that do the task, to show that the check can pass."""

    def create(self, workspace: Path) -> None:
        for name, text in self.files.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_text(text)
        author = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for words in (["init"], ["add", "."], [*author, "commit", "-m", "Start"], ["tag", "start"]):
            subprocess.run(["git", *words], cwd=workspace, check=True, capture_output=True)

    def passes(
        self, workspace: Path, answer: Path, env: Mapping[str, str], jail: Sequence[str] = ()
    ) -> bool:
        try:
            checked = subprocess.run(
                [*jail, "sh", "-ec", self.check],
                cwd=workspace,
                env={**env, "ANSWER": str(answer)},
                capture_output=True,
                check=False,
                timeout=CHECK_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return False
        return checked.returncode == 0


def load(folder: Path = TASKS) -> list[Task]:
    paths = sorted(folder.glob("*.toml"))
    return [Task(path.stem, **tomllib.loads(path.read_text())) for path in paths]
