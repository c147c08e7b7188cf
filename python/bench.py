"""Times a step of 64 CartPoles, in Tenure on 2 workers and in each of Gymnasium's vector environments.

    go build -o cartpole ./examples/cartpole
    python python/bench.py ./cartpole [--busy]
"""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

import tenure

ENVS = 64

# Each peer has Gymnasium's name for its mode, and how many times faster Tenure is meant to be.
PEERS = {"SyncVectorEnv": ("sync", 15), "AsyncVectorEnv": ("async", 100), "NumPy CartPole": ("vector_entry_point", 1)}


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    """Keeps processors busy, as a learner does. Each process also ends if this one is killed."""
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        yield


def time_steps(envs: VectorEnv[Any, Any, Any], seconds: float) -> float:
    """Returns the mean time of a step with random actions, automatic resets included."""
    actions = list(np.random.default_rng(0).integers(2, size=(1000, ENVS)))
    steps, start = 0, time.perf_counter()
    while (took := time.perf_counter() - start) < seconds:
        envs.step(actions[steps % len(actions)])
        steps += 1
    return took / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the built examples/cartpole")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--busy", action="store_true", help="run beside a busy process for each processor")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of each side's turn")
    args = parser.parse_args()

    with contextlib.ExitStack() as stack:
        sides = {name: gymnasium.make_vec("CartPole-v1", ENVS, mode) for name, (mode, _) in PEERS.items()}
        sides["Tenure"] = tenure.make_vec(args.program, "cartpole", ENVS, args.workers)
        for envs in sides.values():
            stack.callback(envs.close)
            envs.reset(seed=0)
        stack.enter_context(busy_processes(len(os.sched_getaffinity(0)) if args.busy else 0))
        rounds = [{name: time_steps(envs, args.seconds) for name, envs in sides.items()} for _ in range(args.rounds)]

    own = [times["Tenure"] * 1e6 for times in rounds]
    print(f"Tenure: {statistics.median(own):.1f} µs ({min(own):.1f}–{max(own):.1f})")
    for name, (_, target) in PEERS.items():
        ratios = [times[name] / times["Tenure"] for times in rounds]
        peer, ratio = statistics.median(times[name] for times in rounds), statistics.median(ratios)
        verdict = "met" if ratio >= target else "MISSED"
        print(f"{name}: {peer * 1e6:.1f} µs; {ratio:.3g}× ({min(ratios):.3g}–{max(ratios):.3g}); target {target}×, {verdict}")


if __name__ == "__main__":
    main()
