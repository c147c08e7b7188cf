"""A batch gives what Gymnasium's own vector environment does."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as wrappers

import tenure
import twin
from support import assert_same


def flat(envs):
    return wrappers.FlattenObservation(envs)


def pixels(envs):
    return wrappers.TransformObservation(
        envs, lambda obs: obs["pixels"], single_observation_space=envs.single_observation_space["pixels"]
    )


WRAPPERS = {
    "bare": lambda envs: envs,
    "list": wrappers.DictInfoToList,
    "statistics": lambda envs: wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(envs)),
    "rewards": lambda envs: wrappers.NormalizeReward(wrappers.ClipReward(envs, 0, 1)),
    "actions": lambda envs: wrappers.TransformAction(envs, lambda actions: 1 - actions),
    "filter": lambda envs: wrappers.FilterObservation(envs, ["vector"]),
    "flatten": lambda envs: flat(flat(envs)),
    "normalize": lambda envs: wrappers.NormalizeObservation(flat(envs)),
    "pixels": lambda envs: wrappers.DtypeObservation(wrappers.ReshapeObservation(pixels(envs), (6,)), np.float32),
}


class KeepsTheMask(SyncVectorEnv):
    """Gymnasium's takes reset_mask out of the options, where its own wrappers then miss it."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed, options=options and dict(options))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_wrappers_give_the_same_as_on_gymnasium(make, mode, wrapper):
    def play(envs):
        envs = WRAPPERS[wrapper](envs)
        yield envs.observation_space, envs.single_observation_space, envs.action_space, envs.single_action_space
        yield envs.reset(seed=7)
        for actions in np.random.default_rng(0).integers(2, size=(20, 5)):
            yield (result := envs.step(actions))
            if mode == AutoresetMode.DISABLED and (done := result[2] | result[3]).any():
                yield envs.reset(options={"reset_mask": done})
        yield envs.reset()
        yield envs.reset(seed=[1, None, 2**64 - 1, None, 0])

    envs = make(num_envs=5, autoreset_mode=mode)
    try:
        want = list(play(KeepsTheMask(twin.makers(5), autoreset_mode=mode)))
    except (AssertionError, ValueError) as refusal:  # Gymnasium has no such wrapper for this mode.
        assert mode != AutoresetMode.NEXT_STEP
        with pytest.raises(type(refusal)):
            list(play(envs))
    else:
        assert_same(list(play(envs)), want)


@pytest.mark.parametrize("workers", [0, 1, 3, None])
@pytest.mark.parametrize("sutton_barto_reward", [False, True])
def test_cartpole_is_gymnasiums(cartpole, workers, sutton_barto_reward):
    config = {"sutton_barto_reward": sutton_barto_reward}
    theirs = gymnasium.make_vec("CartPole-v1", 8, "sync", {"autoreset_mode": "Disabled"}, **config)
    with tenure.make_vec(cartpole, "cartpole", num_envs=8, workers=workers, config=config, autoreset_mode="Disabled") as ours:
        assert isinstance(ours, gymnasium.vector.VectorEnv)
        assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
        assert_same(ours.reset(seed=2**40), theirs.reset(seed=2**40))
        for step, actions in enumerate(np.random.default_rng(0).integers(2, size=(100, 8))):
            got, want = ours.step(actions), theirs.step(actions)
            np.testing.assert_allclose(got[0], want[0], atol=1e-6)
            assert_same(got[1:], want[1:])
            if got[2].any():
                assert_same(*(envs.reset(seed=step, options={"reset_mask": got[2]})[1] for envs in (ours, theirs)))


def test_cartpole_is_cut_off_after_500_steps(cartpole):
    with tenure.make_vec(cartpole, "cartpole") as envs:
        obs, _ = envs.reset(seed=0)
        for step in range(1, 501):
            obs, _, terminated, truncated, _ = envs.step(obs @ [0.1, 0.5, 10, 2] > 0)
            assert (terminated[0], truncated[0]) == (False, step == 500)


def test_seeds_are_random_at_first_and_begin_an_episode_again(make):
    envs, others = make(), make()
    first = envs.reset()
    others.reset()
    assert len({*envs.seeds, *others.seeds}) == 8
    assert_same(others.reset(seed=envs.seeds), first)
    envs.reset(seed=np.int32(5), options={"reset_mask": np.array([False, True, False, True])})
    assert envs.seeds.tolist() == [others.seeds[0], 6, others.seeds[2], 8]


def test_fields_of_every_type_and_shape_cross_both_ways(make):
    envs = make("mirror", 3)
    inner = {"Byte": spaces.Box(0, 255, (2, 2), np.uint8), "Force": spaces.Box(-np.inf, np.inf, (2, 2), np.float64)}
    assert envs.single_action_space == spaces.Dict(
        {
            "Flag": spaces.Box(0, 1, (2,), np.bool_),
            "Buttons": spaces.MultiDiscrete([[2, 3, 4]] * 2),
            "Wide": spaces.Box(-(2**63), 7, (2,), np.int64),
            "Inner": spaces.Dict(inner),
        }
    )
    envs.reset()
    for _ in range(5):
        actions = envs.action_space.sample()
        obs = envs.step(actions)[0]
        assert_same(obs, actions)
        assert obs in envs.observation_space


@pytest.mark.parametrize("copy", [True, False])
def test_a_kind_may_have_empty_actions_and_a_plain_info(make, copy):
    envs = make("blank", 2, copy=copy)
    envs.reset()
    obs, rewards, _, _, info = envs.step(np.zeros((2, 0)))
    assert (obs.shape, rewards.tolist()) == ((2, 0), [1, 1])
    assert_same(info, {"info": np.full(2, 1.5, np.float32), "_info": np.ones(2, bool)})


def test_views_follow_the_steps_and_outlive_close(make):
    envs = make(copy=False)
    view = envs.reset(seed=0)[0]["vector"]
    envs.step([0] * 4)
    assert view[:, 1].tolist() == [1] * 4
    envs.close()
    assert view[:, 1].tolist() == [1] * 4
    view[:] = 9


def test_close_frees_the_memory_that_no_view_holds(make):
    def mapped():
        with open("/proc/self/maps") as maps:
            return {line for line in maps if "memfd:tenure" in line}

    before, envs = mapped(), make()
    copies = envs.reset(), envs.step([0] * 4)
    assert mapped() - before
    envs.close()
    assert copies and not mapped() - before
