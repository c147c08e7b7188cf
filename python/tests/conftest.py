import contextlib
import subprocess
from pathlib import Path

import pytest

import tenure
from support import FAMILY, holdings, survivors, until


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    root = Path(__file__).parents[2]
    subprocess.run(["go", "build", "-o", folder, "./examples/cartpole", "./python/tests/testdata/lab"], cwd=root, check=True)
    return folder


@pytest.fixture
def cartpole(programs):
    return programs / "cartpole"


@pytest.fixture
def lab(programs):
    return programs / "lab"


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path, monkeypatch):
    monkeypatch.setenv(FAMILY, str(tmp_path))
    before = holdings()
    yield
    until(lambda: not survivors(), "every process has ended")
    until(lambda: not holdings() - before, "every descriptor and thread is gone")


@pytest.fixture
def make(lab, tmp_path, nothing_is_left):
    """Makes batches of the lab's kinds, and closes them after the test."""
    with contextlib.ExitStack() as stack:

        def make(name="walk", num_envs=4, workers=2, config=(), **options):
            config = {"dir": tmp_path, **dict(config)} if name == "walk" else None
            return stack.enter_context(tenure.make_vec(lab, name, num_envs, workers, config, **options))

        yield make
