"""What the tests have in common."""

import contextlib
import os
import threading
import time
from pathlib import Path

import numpy as np

# These are the actions that make the lab's walk misbehave.
FAIL, PANIC, CRASH, BLOCK = 2, 3, 4, 5

# Every process that a test starts inherits this variable, with a value of that test's own.
FAMILY = "TENURE_TEST_FAMILY"


def until(reached, what):
    """Waits for a state that sends no event."""
    deadline = time.monotonic() + 60
    while not reached():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.005)


def survivors():
    """Returns the ids of the living processes that this test has started."""
    mark, pids = f"{FAMILY}={os.environ[FAMILY]}".encode(), []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (path / "environ").read_bytes().split(b"\0"):
                pids.append(int(path.name))
    return pids


def holdings():
    """Returns this process's threads, sockets, pipes and shared memory."""
    held = set(threading.enumerate())
    for path in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if (target := os.readlink(path)).startswith(("socket:", "pipe:", "/memfd:tenure:mailbox")):
                held.add(target)
    return held


def assert_same(got, want, path="the result"):
    """Compares values, types, dtypes and shapes all the way down."""
    assert type(got) is (dict if isinstance(want, dict) else type(want)), path
    if isinstance(want, dict):
        assert got.keys() == want.keys(), path
        for key in want.keys() - {"t"}:  # RecordEpisodeStatistics reads the clock.
            assert_same(got[key], want[key], f"{path}[{key!r}]")
    elif isinstance(want, (tuple, list)) or isinstance(want, np.ndarray) and want.dtype == object:
        assert len(got) == len(want), path
        for i, pair in enumerate(zip(got, want)):
            assert_same(*pair, f"{path}[{i}]")
    elif isinstance(want, np.ndarray):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), path
        np.testing.assert_array_equal(got, want, path)
    else:
        assert got == want, path
