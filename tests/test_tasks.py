"""The tasks in bench/tasks, through Harbor."""

from contextlib import closing

import pytest

from support import need
from support.harbor import TASKS, harbor_run, reward, trials
from support.network import Network


@pytest.mark.parametrize("group", ["tuning", "held-out"])
@pytest.mark.parametrize(("agent", "wanted"), [("nop", 0), ("oracle", 1)])
def test_a_check_fails_until_its_task_is_done(group, agent, wanted, tmp_path):
    """Harbor's `nop` agent does nothing, and its `oracle` runs the task's own solution."""
    for program in ("git", "make", "cc", "node", "npm"):
        need(program)
    with closing(Network()) as network:
        done = harbor_run(network, tmp_path, "--path", TASKS / group, "--agent", agent)
    rewards = {name: reward(trial) for name, trial in trials(done, tmp_path).items()}
    assert rewards == {task.name: wanted for task in (TASKS / group).iterdir()}
