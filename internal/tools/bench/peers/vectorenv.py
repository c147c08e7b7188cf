"""Steps Gymnasium's AsyncVectorEnv, and prints the nanoseconds for one step of the batch."""

import sys
import time
from typing import Any

import gymnasium
import numpy as np

Frame = np.ndarray[Any, np.dtype[np.uint8]]


class Empty(gymnasium.Env):  # type: ignore[misc]
    """An environment that does nothing, with an 84x84x3 observation."""

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 255, (84, 84, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(4)
        self.frame: Frame = np.zeros((84, 84, 3), np.uint8)

    def reset(self, **_: object) -> tuple[Frame, dict[str, object]]:
        return self.frame, {}

    def step(self, _: int) -> tuple[Frame, float, bool, bool, dict[str, object]]:
        return self.frame, 0.0, False, False, {}


def main(count: int) -> None:
    # Its fastest settings: shared memory, and no copy of the observations.
    envs = gymnasium.vector.AsyncVectorEnv([Empty] * count, shared_memory=True, copy=False)
    actions = np.zeros(count, np.int64)
    envs.reset()
    for _ in range(10):
        envs.step(actions)
    steps, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < 0.5:
        envs.step(actions)
        steps += 1
    envs.close()
    print(1e9 * elapsed / steps)


if __name__ == "__main__":
    main(int(sys.argv[1]))
