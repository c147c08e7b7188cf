import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import tenure
from support import BLOCK, CRASH, assert_same


def rows(result):
    """Returns each row's own result, without the entries of info that are masked out."""

    def row(value, k):
        if not isinstance(value, dict):
            return value[k]
        return {key: row(value[key], k) for key in value if key[0] != "_" and value.get("_" + key, {k: True})[k]}

    return [[row(part, k) for part in result] for k in range(len(result[1]))]


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_each_environment_gives_what_it_does_in_lockstep(make, mode, workers):
    plan = np.random.default_rng(0).integers(2, size=(12, 6))
    envs = make(num_envs=6, workers=workers, autoreset_mode=mode)
    envs.reset(seed=3)
    want = [rows(envs.step(actions)) for actions in plan]

    envs.reset(seed=3)
    envs.send(plan[0])
    steps = np.zeros(6, int)
    while steps.min() < len(plan):
        result = envs.recv(2)
        ids = result[4].pop("env_id")
        for i, row in zip(ids, rows(result)):
            assert_same(row, want[steps[i]][i])
        steps[ids] += 1
        ids = ids[steps[ids] < len(plan)][::-1]
        envs.send(plan[steps[ids], ids], ids)


def test_a_slow_environment_holds_up_no_other(make, tmp_path):
    envs = make(num_envs=2)
    envs.reset(seed=0)
    envs.send([BLOCK, 0])
    for _ in range(10):
        assert envs.recv(1)[4]["env_id"].tolist() == [1]
        envs.send([0], [1])
    for refused in (lambda: envs.send([1], [0]), lambda: envs.step([1, 1]), lambda: envs.call_one(0, "pid")):
        with pytest.raises(tenure.Error, match="environment 0 has been sent; call recv"):
            refused()
    (tmp_path / "gate").touch()
    assert envs.recv()[1][0] == BLOCK + 0.5


def test_a_crash_comes_with_the_results_of_the_others(make):
    envs = make(num_envs=2)
    envs.reset(seed=0)
    envs.send([CRASH, 1])
    with pytest.raises(tenure.EnvError, match="last words") as caught:
        envs.recv()
    assert caught.value.envs == [0]
    assert caught.value.result[1].tolist() == [0, 1.5]
    envs.send([1], [1])
    envs.reset(options={"reset_mask": np.array([True, False])})
    envs.send([1], [0])
    assert envs.recv()[1].tolist() == [1.5, 1.5]


def test_a_full_reset_drops_what_has_been_sent(make):
    envs = make()
    first = envs.reset(seed=0)
    envs.send([0, CRASH, 1], [0, 1, 3])
    assert_same(envs.reset(seed=0), first)
    with pytest.raises(tenure.Error, match="call send first"):
        envs.recv()
