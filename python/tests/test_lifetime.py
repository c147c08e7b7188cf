"""Signals, threads, forks, and the ways in which Python ends."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import random
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError

import tenure
from support import BLOCK, assert_same, survivors, until
from tenure._link import Op
from tenure._waiter import ASKED


@contextlib.contextmanager
def signal_once_blocked(folder, number, handler=signal.default_int_handler, ready=lambda: True):
    """Sends the main thread a signal once an environment has blocked, and ``ready`` is true."""

    def send():
        until(lambda: (folder / "blocked").exists() and ready(), "an environment has blocked")
        signal.pthread_kill(threading.main_thread().ident, number)

    old, sender = signal.signal(number, handler), threading.Thread(target=send)
    try:
        yield sender.start
    finally:
        sender.join()
        signal.signal(number, old)


def interrupt(folder, call, **options):
    with signal_once_blocked(folder, signal.SIGINT, **options) as arm, pytest.raises(KeyboardInterrupt):
        arm()
        call()


@pytest.mark.parametrize("workers", [0, 2])
def test_after_ctrl_c_the_step_finishes_and_the_batch_goes_on(make, tmp_path, workers):
    envs = make(workers=workers)
    envs.reset(seed=1)
    interrupt(tmp_path, lambda: envs.step([BLOCK, 0, 0, 0]))
    (tmp_path / "gate").touch()
    assert envs.call("steps") == (1,) * 4
    assert envs.step([1] * 4)[4]["steps"].tolist() == [2] * 4


@pytest.mark.parametrize("stepping", [lambda e: e.step([BLOCK, 0]), lambda e: (e.send([BLOCK, 0]), e.recv())])
def test_after_ctrl_c_a_reset_ends_a_step_that_hangs(make, tmp_path, stepping):
    envs = make(num_envs=2)
    first = envs.reset(seed=0)
    # Between send and recv there is no call to give up, and a reset rightly waits for what has been sent.
    waits = lambda: envs._link._header[ASKED] & 0xFF in (Op.STEP, Op.RECEIVE)
    interrupt(tmp_path, lambda: stepping(envs), ready=waits)
    assert_same(envs.reset(seed=0), first)


def test_ctrl_c_in_recv_loses_no_result(make, tmp_path):
    envs = make(num_envs=2)
    envs.reset()
    interrupt(tmp_path, lambda: (envs.send([BLOCK, 1]), envs.recv()))
    (tmp_path / "gate").touch()
    assert envs.recv()[1].tolist() == [BLOCK + 0.5, 1.5]


def test_ctrl_c_ends_a_start_that_hangs(make, tmp_path):
    interrupt(tmp_path, lambda: make(config={"hang_to_open": True}))
    assert not survivors()


def test_ctrl_c_kills_a_program_that_has_yet_to_serve(tmp_path, monkeypatch):
    monkeypatch.setattr(tenure._link, "_CLOSE_PATIENCE", 600)
    program = ["sh", "-c", 'while [ ! -e "$0/waiting" ]; do sleep 0.01; done; touch "$0/blocked"; sleep 600', tmp_path]
    greet = tenure._link.becomes_readable
    monkeypatch.setattr(tenure._link, "becomes_readable", lambda *args: (tmp_path / "waiting").touch() or greet(*args))
    interrupt(tmp_path, lambda: tenure.make_vec(program, "walk"))


def test_an_exception_may_come_at_any_moment(make):
    class Alarm(TimeoutError):
        pass

    def ring(*_):
        raise Alarm

    envs, plain = make(), make()
    plain.reset(seed=0)
    want, old = plain.step([1] * 4), signal.signal(signal.SIGALRM, ring)
    try:
        for _ in range(300):
            with contextlib.suppress(Alarm):
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 1e-3))
                while True:
                    envs.reset(), envs.step([0] * 4), envs.call_one(0, "pid"), envs.send([0] * 4), envs.recv(1)
            envs.reset(seed=0)
            assert_same(envs.step([1] * 4), want)
    finally:
        signal.signal(signal.SIGALRM, old)


def test_a_signal_handler_may_make_calls_at_any_moment(make):
    envs, plain, seen, over = make(), make(), [], threading.Event()

    def checkpoint(*_):
        seen.append(envs.call_one(0, "echo", text="handler")["Text"])
        if not over.is_set():
            signal.setitimer(signal.ITIMER_REAL, random.uniform(2e-4, 1e-3))

    envs.reset(seed=0), plain.reset(seed=0)
    old = signal.signal(signal.SIGALRM, checkpoint)
    try:
        checkpoint()
        while len(seen) < 300:
            assert_same(envs.step([1] * 4), plain.step([1] * 4))
            assert envs.call_one(1, "echo", text="loop")["Text"] == "loop"
    finally:
        over.set()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, old)
    assert set(seen) == {"handler"}


def test_a_job_wide_sigterm_leaves_time_for_a_checkpoint(make, tmp_path):
    envs, saved = make(), []

    def checkpoint(*_):
        for pid in survivors():
            os.kill(pid, signal.SIGTERM), os.kill(pid, signal.SIGINT)
        (tmp_path / "gate").touch()
        saved.extend(envs.call("steps"))
        with pytest.raises(tenure.Error, match="signal handler"):
            envs.reset()

    envs.reset()
    with signal_once_blocked(tmp_path, signal.SIGTERM, checkpoint) as arm:
        arm()
        assert envs.step([BLOCK, 0, 0, 0])[1][0] == BLOCK + 0.5
    assert saved == [1] * 4


def test_a_signal_handler_may_close(make, tmp_path):
    envs = make()
    envs.reset()
    with signal_once_blocked(tmp_path, signal.SIGTERM, lambda *_: envs.close()) as arm:
        with pytest.raises(ClosedEnvironmentError):
            arm()
            envs.step([BLOCK] * 4)


def test_a_batch_outlives_its_thread_and_serves_several(make):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        envs = pool.submit(make, "mirror", 2).result()
    envs.reset()

    def play(actions):
        for _ in range(100):
            assert_same(envs.step(actions)[0], actions)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(play, [envs.action_space.sample() for _ in range(4)]))


def test_close_ends_another_threads_step(make, tmp_path):
    envs = make()
    envs.reset()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        step = pool.submit(envs.step, [BLOCK] * 4)
        until((tmp_path / "blocked").exists, "the step has begun")
        envs.close()
        assert not survivors()
        assert isinstance(step.exception(), ClosedEnvironmentError)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_cannot_use_or_end_the_batch_but_can_make_its_own(make, tmp_path):
    def child():
        with pytest.raises(tenure.Error, match="this is a fork"):
            envs.step([0] * 4)
        envs.close()
        with make() as own:
            own.reset()

    envs = make()
    envs.reset()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        step = pool.submit(envs.step, [BLOCK] * 4)
        until((tmp_path / "blocked").exists, "another thread holds the batch")
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        (tmp_path / "gate").touch()
        assert process.exitcode == 0 and step.result()
        process.close()


def test_a_batch_that_is_dropped_closes(lab):
    tenure.make_vec(lab, "walk").reset()
    assert not survivors()


def test_settings_of_the_whole_interpreter_do_no_harm(make):
    old = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    socket.setdefaulttimeout(1e-6)
    try:
        with make() as envs:
            envs.reset()
            envs.step(np.zeros(4, int))
    finally:
        socket.setdefaulttimeout(None)
        signal.signal(signal.SIGCHLD, old)


LEARNER = """
import ctypes, os, sys, tenure
lab, folder, name, workers, state = sys.argv[1:]
envs = tenure.make_vec(lab, "walk", 2, int(workers), {"dir": folder, "name": name})
envs.reset()
if state == "forked" and ctypes.PyDLL(None).fork() == 0:  # Python's hooks do not run, so this holds every socket.
    os.read(0, 1)
    os._exit(0)
print(envs.pid, flush=True)
if state == "hung":
    envs.step([0, 5])
if state == "sent":
    envs.send([0, 5])
while state == "stepping":
    envs.step([0, 0])
os.read(0, 1)
"""


@pytest.mark.parametrize(
    "number, workers, state",
    [
        (signal.SIGKILL, 2, "idle"),
        (signal.SIGKILL, 2, "stepping"),
        (signal.SIGKILL, 2, "hung"),
        (signal.SIGKILL, 2, "forked"),
        (signal.SIGKILL, 0, "stepping"),
        (signal.SIGKILL, 0, "hung"),
        (signal.SIGINT, 2, "hung"),
        (signal.SIGINT, 2, "sent"),
        (None, 2, "idle"),
    ],
)
def test_nothing_is_left_when_python_ends(lab, tmp_path, number, workers, state):
    stuck_in_program = (workers, state) == (0, "hung")  # Nothing can then close its environments.
    name = "" if stuck_in_program else f"tenure-python-test-{os.getpid()}"
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + LEARNER
    command = [sys.executable, "-c", script, lab, tmp_path, name, str(workers), state]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as learner:
        program = int(learner.stdout.readline())
        assert Path("/dev/shm", name).exists()
        if state in ("hung", "sent"):
            until((tmp_path / "blocked").exists, "the step has begun")
        if number is None:
            learner.stdin.close()
        else:
            (os.kill if state == "forked" else os.killpg)(learner.pid, number)
        assert learner.wait() == -(number or 0)
        if number != signal.SIGKILL:
            assert not survivors()
        until(lambda: program not in survivors(), "the program has ended")
        assert stuck_in_program or not Path("/dev/shm", name).exists()
