import dataclasses
import math

import numpy as np
import pytest

import tenure
from support import CRASH, assert_same


def test_values_cross_both_ways(make):
    zero = {"Number": 0.0, "Whole": 0, "Text": "", "Data": b"", "List": [], "Counts": {}, "Optional": None}
    zero["Matrix"] = np.zeros((2, 2), np.float32)
    record = {
        "Number": -math.inf,
        "Whole": 2**64 - 1,
        "Text": "é\n\"",
        "Data": bytes(range(256)) * 4096,
        "Matrix": np.array([[0.1, math.nan], [math.inf, 4]], np.float32),
        "List": [{**zero, "Number": 0.1 + 0.2}],
        "Counts": {"a": -1},
        "Optional": True,
    }
    envs = make(num_envs=2)
    assert_same(envs.call_one(1, "echo", record), record)
    assert_same(envs.call("echo"), (zero, zero))
    assert_same(envs.call_one(np.int64(0), "echo", number=np.float32(2), whole=1e3), {**zero, "Number": 2.0, "Whole": 1000})
    assert envs.call_one(0, "echo", dataclasses.make_dataclass("Record", ["text"])("hi"))["Text"] == "hi"


def test_a_call_reaches_one_environment_and_a_setting_outlasts_a_crash(make):
    envs = make()
    envs.set_attr("level", 1)
    envs.set_attr("level", [2, 3], [3, 0])
    assert envs.call_one(1, "level", 4) is None
    assert envs.reset()[0]["level"].tolist() == [3, 4, 1, 2]
    with pytest.raises(tenure.EnvError):
        envs.step([CRASH, 0, 0, 0])
    assert envs.reset()[0]["level"].tolist() == [3, 1, 1, 2]


def test_a_refused_get_or_set_changes_no_environment(make):
    envs = make()
    envs.set_attr("level", 7)
    with pytest.raises(ValueError, match="get_attr could change"):
        envs.get_attr("level")
    with pytest.raises(ValueError, match="environment 2"):
        envs.set_attr("level", [5, 6, "x", 8])
    envs.reset()
    envs.send([0], [3])
    with pytest.raises(tenure.Error, match="environment 3 has been sent"):
        envs.set_attr("level", 1)
    assert envs.reset()[0]["level"].tolist() == [7] * 4


def test_an_error_from_a_method_leaves_the_environment_alone(make):
    envs = make()
    envs.reset()
    with pytest.raises(tenure.Error, match="not today") as caught:
        envs.call_one(2, "refuse")
    assert not isinstance(caught.value, tenure.EnvError)
    envs.step([0] * 4)
    assert envs.get_attr("steps") == (1,) * 4


def test_cartpole_saves_restores_and_renders(cartpole):
    with tenure.make_vec(cartpole, "cartpole", 2, render_mode="rgb_array") as envs:
        assert envs.methods == ("render", "restore", "save")
        envs.reset(seed=0)
        envs.call_one(1, "restore", envs.call_one(0, "save"))
        obs = envs.step([1, 1])[0]
        assert_same(obs[0], obs[1])
        first, second = envs.render()
        assert_same(first, second)
        assert (first.shape, first.dtype, len(np.unique(first))) == ((400, 600, 3), np.uint8, 5)
