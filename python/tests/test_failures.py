"""What goes wrong in Go is an exception, and is contained."""

import os
import pickle
import signal

import numpy as np
import pytest

import tenure
from support import BLOCK, CRASH, FAIL, PANIC


@pytest.mark.parametrize(
    "action, lost, words",
    [(FAIL, [1], "tripped"), (PANIC, [1], "lost the way"), (CRASH, [0, 1], "the engine's last words")],
)
def test_a_failure_names_its_environments_and_the_others_go_on(make, capfd, action, lost, words):
    envs = make()
    envs.reset(seed=3)
    mask = np.isin(range(4), lost)
    for actions in ([0, action, 1, 1], [0] * 4):
        with pytest.raises(tenure.EnvError, match=words) as caught:
            envs.step(actions)
        error = pickle.loads(pickle.dumps(caught.value))
        assert error.envs == lost
        assert (error.result[4]["_steps"] == ~mask).all() and not error.result[0]["vector"][mask].any()
    if action == CRASH:
        assert error.signal == signal.SIGSEGV and words in error.output
    assert (envs.reset(options={"reset_mask": mask})[1]["_steps"] == mask).all()
    envs.step([0] * 4)
    envs.close()
    assert (words in capfd.readouterr().err) == (action == CRASH)


def test_a_step_that_outlasts_its_timeout_fails(make):
    envs = make(num_envs=1, step_timeout=2)
    envs.reset()
    with pytest.raises(tenure.EnvError, match="took over 2s"):
        envs.step([BLOCK])


def test_a_worker_that_leaks_is_replaced(make):
    envs = make(num_envs=1, config={"leak": True}, restart_above={"fds": 10})
    first = envs.call("pid")
    for _ in range(100):
        envs.reset()
    assert envs.call("pid") != first


def test_without_workers_a_crash_ends_the_program(make):
    envs = make(workers=0)
    envs.reset()
    for _ in range(2):
        with pytest.raises(tenure.ProgramError, match="last words(.|\n)*SIGSEGV") as caught:
            envs.step([CRASH] * 4)
    assert caught.value.returncode != 0


def test_a_program_that_is_killed_takes_its_workers(make):
    envs = make()
    envs.reset()
    os.kill(envs.pid, signal.SIGKILL)
    with pytest.raises(tenure.ProgramError, match="signal 9"):
        envs.step([0] * 4)


@pytest.mark.parametrize("workers", [0, 2])
def test_close_tells_of_an_environment_that_fails_to_close(make, workers):
    envs = make(workers=workers, config={"fail_to_shut": True})
    with pytest.raises(tenure.ProgramError, match="the door is stuck"):
        envs.close()
    assert envs.closed
