import re
from pathlib import Path

import numpy as np

import tenure

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


class Times:
    """Is true so many times, to end a sample's `while training`."""

    def __init__(self, left):
        self.left = left

    def __bool__(self):
        self.left -= 1
        return self.left >= 0


def samples():
    text = PAGE.read_text()
    for block in re.finditer(r"^```python\n(.*?)^```$", text, re.M | re.S):
        # The blank lines make a traceback name the line of the page.
        yield compile("\n" * text.count("\n", 0, block.start(1)) + block[1], PAGE, "exec")


def test_every_sample_compiles_and_all_but_the_training_run(programs, monkeypatch):
    monkeypatch.chdir(programs)
    runnable = [sample for sample in samples() if "PPO" not in sample.co_names]  # That needs PyTorch.
    assert runnable
    for sample in runnable:
        with tenure.make_vec("./cartpole", "cartpole", num_envs=16, workers=2) as envs:
            envs.reset(seed=0)
            given = {"np": np, "tenure": tenure, "envs": envs, "actions": envs.action_space.sample(), "training": Times(5)}
            given["policy"] = lambda obs: np.zeros(len(obs), int)
            exec(sample, given)
            assert given["obs"].shape[1] == 4
