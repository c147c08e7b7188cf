"""The lab's walk as a Python environment, for Gymnasium's own vector environment to run."""

import copy

import gymnasium
import numpy as np
from gymnasium import spaces


def next_seed(seed):
    """Is a step of SplitMix64, as in the docs."""
    z = (seed + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


class Walk(gymnasium.Env):
    def __init__(self, index):
        self.index, self.metadata = index, {"render_modes": []}
        self.action_space = spaces.Discrete(6)
        self.observation_space = spaces.Dict(
            {
                "pixels": spaces.Box(0, 255, (2, 3), np.uint8),
                "vector": spaces.Box(np.zeros(2, np.float32), np.array([100, 1000], np.float32)),
                "level": spaces.Discrete(10),
            }
        )

    def reset(self, *, seed=None, options=None):
        self.episode, self.steps = next_seed(self.episode) if seed is None else seed, 0
        vector = np.array([self.episode % 100, 0], np.float32)
        self.view = {"pixels": np.zeros((2, 3), np.uint8), "vector": vector, "level": np.int64(0)}
        return copy.deepcopy(self.view), self.info()

    def step(self, action):
        self.steps += 1
        self.view["pixels"][self.steps % 2, self.steps % 3] += 1 + int(action)
        self.view["vector"][1] = self.steps
        over = self.steps >= 2 + self.episode % 4
        terminated, truncated = over and self.episode % 3 != 0, over and self.episode % 3 != 1
        return copy.deepcopy(self.view), action + 0.5, terminated, truncated, self.info()

    def info(self):
        return {"steps": np.int64(self.steps), "parts": {"pair": np.array([self.index, 0.5], np.float32)}}


def makers(count):
    return [lambda i=i: Walk(i) for i in range(count)]
