import importlib.util
import os
import sys
from unittest import mock

import numpy as np
import pytest

import twin
from support import assert_same

found = importlib.util.find_spec("stable_baselines3")
if found is None:
    assert os.environ.get("CI") != "true", "these tests need Stable-Baselines3"
    pytest.skip("install Stable-Baselines3", allow_module_level=True)

# Its vector environments are the real ones even without PyTorch, which is too large for CI and which
# they only import. The package's own __init__ is left out, since that loads every algorithm.
if importlib.util.find_spec("torch") is None:
    sys.modules["stable_baselines3"] = importlib.util.module_from_spec(found)
    for name in ("torch", "torch.nn", "pandas", "stable_baselines3.common.logger"):
        sys.modules[name] = mock.MagicMock()

from stable_baselines3.common import vec_env

import tenure.sb3


def wrapped(envs):
    return vec_env.VecMonitor(vec_env.VecNormalize(envs, norm_obs_keys=["vector"]))


@pytest.mark.parametrize("wrap", [lambda envs: envs, wrapped])
def test_the_adapter_gives_what_dummy_vec_env_does(lab, wrap):
    def play(inner):
        envs = wrap(inner)
        envs.seed(7)
        yield envs.observation_space, envs.action_space, envs.reset(), list(inner.reset_infos)
        for actions in np.random.default_rng(0).integers(2, size=(20, 3)):
            yield envs.step(actions), list(inner.reset_infos)
        yield envs.reset()
        envs.close()

    assert_same(list(play(tenure.sb3.make_vec(lab, "walk", 3, 2))), list(play(vec_env.DummyVecEnv(twin.makers(3)))))


def test_methods_and_attributes_reach_the_environments(lab):
    envs = tenure.sb3.make_vec(lab, "walk", 3, 2)
    envs.set_attr("level", 1, [0, 2])
    envs.env_method("level", 2, indices=1)
    assert envs.reset()["level"].tolist() == [1, 2, 1]
    assert envs.get_attr("steps") == [0] * 3 and envs.get_attr("render_mode", 0) == [None]
    assert envs.has_attr("refuse") and not envs.has_attr("action_masks")
    envs.close()
    with pytest.raises(TypeError, match="leave out"):
        tenure.sb3.make_vec(lab, "walk", copy=False)


def test_frames_are_tiled(cartpole):
    envs = tenure.sb3.make_vec(cartpole, "cartpole", 4, render_mode="rgb_array")
    envs.reset()
    assert envs.render().shape == (800, 1200, 3)
    envs.close()
