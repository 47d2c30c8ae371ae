"""How long a turn may take. Harbor cuts an agent off at its limit, but does not tell it of one."""

import math

from harbor.environments.base import BaseEnvironment
from harbor.models.task.config import TaskConfig
from harbor.models.trial.config import TrialConfig

SPARE_SECONDS = 15
"""For Pegboard to start, and to end a turn, before Harbor's own limit."""


def seconds_for_turn(environment: BaseEnvironment) -> float | None:
    """None if there is no limit, or if each of the task's steps may have its own."""
    trial = TrialConfig.model_validate_json(environment.trial_paths.config_path.read_bytes())
    task_file = environment.environment_dir.parent / "task.toml"
    task = TaskConfig.model_validate_toml(task_file.read_text(encoding="utf-8"))
    seconds: float | None = trial.agent.override_timeout_sec or task.agent.timeout_sec
    if task.steps or seconds is None:
        return None
    seconds = min(seconds, trial.agent.max_timeout_sec or math.inf)
    seconds *= trial.agent_timeout_multiplier or trial.timeout_multiplier
    return max(seconds - SPARE_SECONDS, seconds / 2)
