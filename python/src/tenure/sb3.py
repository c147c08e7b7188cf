"""The adapter for Stable-Baselines3, which must be installed to import this module."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common import vec_env

from . import _vector
from ._program import Command

__all__ = ["VecEnv", "make_vec"]

_Indices = int | Iterable[int] | None


def make_vec(
    program: Command, name: str, num_envs: int = 1, workers: int | None = None, config: Any = None, **options: Any
) -> VecEnv:
    """Is :func:`tenure.make_vec` for Stable-Baselines3, which fixes ``autoreset_mode`` and ``copy``.

    Wrap the result in ``VecMonitor`` to have episodes logged.
    """
    if fixed := options.keys() & {"autoreset_mode", "copy"}:
        raise TypeError(f"Stable-Baselines3 needs copies, and resets in the same step; leave out {sorted(fixed)}")
    mode = AutoresetMode.SAME_STEP
    return VecEnv(_vector.make_vec(program, name, num_envs, workers, config, autoreset_mode=mode, **options))


class VecEnv(vec_env.VecEnv):
    """A batch as Stable-Baselines3's ``VecEnv``. :func:`make_vec` makes one.

    Attributes:
        envs: The batch itself.
    """

    def __init__(self, envs: _vector.VectorEnv) -> None:
        if envs.metadata["autoreset_mode"] != AutoresetMode.SAME_STEP:
            raise ValueError("Stable-Baselines3 resets in the same step; make the batch with tenure.sb3.make_vec")
        self.envs = envs
        self._actions: Any = None
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Any:
        options = {key: value for each in self._options for key, value in each.items()}
        self._reset_options()
        observations, info = self.envs.reset(seed=self._seeds, options=options)
        self._reset_seeds()
        self.reset_infos = [_row(info, i) for i in range(self.num_envs)]
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, NDArray[Any], NDArray[Any], list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        finals, final_info = info.pop("final_obs", None), info.pop("final_info", None)
        dones, cut_off = terminated | truncated, (truncated & ~terminated).tolist()
        infos = [_row(info, i) for i in range(self.num_envs)]
        for i in np.flatnonzero(dones).tolist():
            self.reset_infos[i] = infos[i]
            infos[i] = {**_row(final_info, i), "terminal_observation": finals[i]}
        for each, flag in zip(infos, cut_off):
            each["TimeLimit.truncated"] = flag
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Any]:
        return self.envs.render() or [None] * self.num_envs

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in self.envs.methods or bool(super().has_attr(attr_name))

    def get_attr(self, attr_name: str, indices: _Indices = None) -> list[Any]:
        if attr_name in ("render_mode", "metadata", "spec"):
            return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]
        if attr_name in ("action_space", "observation_space"):
            return [getattr(self, attr_name) for _ in self._get_indices(indices)]
        return list(self.envs.get_attr(attr_name, list(self._get_indices(indices))))

    def set_attr(self, attr_name: str, value: Any, indices: _Indices = None) -> None:
        rows = list(self._get_indices(indices))
        self.envs.set_attr(attr_name, [value] * len(rows), rows)

    def env_method(self, method_name: str, *method_args: Any, indices: _Indices = None, **method_kwargs: Any) -> list[Any]:
        return [self.envs.call_one(i, method_name, *method_args, **method_kwargs) for i in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[Any], indices: _Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _row(info: dict[str, Any], i: int) -> dict[str, Any]:
    """Returns one environment's part of a vector environment's ``info``."""
    return {key: _row(value, i) if isinstance(value, dict) else value[i] for key, value in info.items() if key[0] != "_"}
