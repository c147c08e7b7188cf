"""Each mistake gets an error that names it, and harms nothing."""

import copy
import os
import pickle
import re
import sys

import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError

import tenure
from tenure import _link


def refused(kind, words):
    return pytest.raises(kind, match=re.escape(words))


CALLS = [
    (lambda e: e.step([0, 0, 0]), ValueError, "actions has the shape (3,); it must be (4,)"),
    (lambda e: e.step(0), ValueError, "the shape ()"),
    (lambda e: e.step(np.zeros((4, 1), int)), ValueError, "the shape (4, 1)"),
    (lambda e: e.step([0, [0], 0, 0]), ValueError, "must have the shape (4,)"),
    (lambda e: e.step(None), TypeError, "must be numbers"),
    (lambda e: e.step(list("abcd")), TypeError, "must be numbers"),
    (lambda e: e.step([0, 6, 0, 0]), ValueError, "has 6 for environment 1, which is not in Discrete(6)"),
    (lambda e: e.step([0, 0, 0, -1]), ValueError, "has -1 for environment 3"),
    (lambda e: e.step([256, 0, 0, 0]), ValueError, "has 256"),
    (lambda e: e.step([0.5, 0, 0, 0]), ValueError, "has 0.5"),
    (lambda e: e.step([np.nan, 0, 0, 0]), ValueError, "has nan"),
    (lambda e: e.send([9], [2]), ValueError, "has 9 for environment 2"),
    (lambda e: e.send([0, 0], [1]), ValueError, "it must be (1,)"),
    (lambda e: e.send([0, 0], [1, 1]), ValueError, "distinct indices from 0 to 3"),
    (lambda e: e.send([0], [-1]), ValueError, "distinct indices"),
    (lambda e: e.send([0], [4]), ValueError, "distinct indices"),
    (lambda e: e.send([0] * 4, [True] * 4), TypeError, "array of integers"),
    (lambda e: e.recv(0), ValueError, "count is 0"),
    (lambda e: e.recv(), tenure.Error, "call send first"),
    (lambda e: e.reset(seed=-1), ValueError, "seed is -1"),
    (lambda e: e.reset(seed=1.5), TypeError, "seed is 1.5"),
    (lambda e: e.reset(seed=[1, 2]), ValueError, "there are 2 seeds"),
    (lambda e: e.reset(seed=[1, 2, 3, 2**64]), ValueError, "seed[3]"),
    (lambda e: e.reset(options={"low": 0}), ValueError, "no options ['low']"),
    (lambda e: e.reset(options={"reset_mask": [0, 1, 2, 3]}), ValueError, "must be bool of shape (4,)"),
    (lambda e: e.call("fly"), AttributeError, "walk has no method 'fly', only ['echo'"),
    (lambda e: e.call_one(4, "pid"), ValueError, "env is 4"),
    (lambda e: e.call("level", 1, 2), TypeError, "one argument"),
    (lambda e: e.call("level", "high"), ValueError, "argument is \"high\", which does not fit Go's int"),
    (lambda e: e.call("level", object()), TypeError, "cannot reach Go"),
    (lambda e: e.call("echo", matrix=np.eye(3)), ValueError, "argument.Matrix is a list of length 3"),
    (lambda e: e.set_attr("level", [1, 2]), ValueError, "there are 2 values"),
    (pickle.dumps, TypeError, "call it there"),
    (copy.deepcopy, TypeError, "call it there"),
]


def test_a_wrong_call_is_refused_and_nothing_steps(make):
    envs = make()
    with refused(tenure.Error, "call reset first"):
        envs.step([0] * 4)
    envs.reset(seed=0)
    for call, kind, words in CALLS:
        with refused(kind, words):
            call(envs)
    assert envs.step(np.array([0, 1, 1.0, True]))[4]["steps"].tolist() == [1] * 4


def test_a_wrong_dict_of_actions_is_refused(make):
    envs = make("mirror", 1)
    envs.reset()
    good = envs.action_space.sample()
    for actions, kind, words in [
        ([good], TypeError, "must be a dict"),
        ({"Flag": good["Flag"]}, ValueError, "it must have ['Buttons', 'Flag', 'Inner', 'Wide']"),
        ({**good, "Buttons": np.full((1, 2, 3), 2)}, ValueError, "actions['Buttons'] has 2"),
        ({**good, "Flag": [[0, 2]]}, ValueError, "actions['Flag'] has 2"),
        ({**good, "Inner": {**good["Inner"], "Byte": np.full((1, 2, 2), -1)}}, ValueError, "['Inner']['Byte'] has -1"),
    ]:
        with refused(kind, words):
            envs.step(actions)


def test_a_closed_batch_refuses_every_call(make):
    envs = make()
    envs.close()
    envs.close()
    assert envs.closed
    for call in (envs.reset, envs.recv, lambda: envs.step([0] * 4), lambda: envs.call("pid"), lambda: envs.seeds):
        with refused(ClosedEnvironmentError, "closed"):
            call()


@pytest.mark.parametrize(
    "arguments, kind, words",
    [
        ({"name": "run"}, ValueError, 'no kind "run"; it serves ["blank" "mirror" "walk"]'),
        ({"name": None}, TypeError, "name is None"),
        ({"config": {"colour": 1}}, ValueError, 'config has no field "colour"; its fields are ["Dir"'),
        ({"config": {"leak": "yes"}}, ValueError, "config.Leak is \"yes\", which does not fit Go's bool"),
        ({"config": [1]}, ValueError, "config is a list"),
        ({"config": {"dir": print}}, TypeError, "config['dir'] is of type builtin"),
        ({"config": {"fail_to_open": True}, "num_envs": 2}, tenure.EnvError, "no such map"),
        ({"num_envs": 0}, ValueError, "num_envs is 0"),
        ({"workers": -1}, ValueError, "workers is -1"),
        ({"workers": 1.5}, TypeError, "workers is 1.5"),
        ({"autoreset_mode": "never"}, ValueError, "one of ['NextStep', 'SameStep', 'Disabled']"),
        ({"render_mode": "rgb_array"}, ValueError, "a method 'render'"),
        ({"step_timeout": 0}, ValueError, "above zero"),
        ({"step_timeout": 1, "workers": 0}, ValueError, "act on workers"),
        ({"restart_above": {"files": 1}}, ValueError, "it may have 'fds'"),
        ({"program": "./nowhere"}, FileNotFoundError, "go build"),
        ({"program": __file__}, PermissionError, "go build"),
        ({"program": None}, TypeError, "pass its path"),
        ({"program": []}, TypeError, "pass its path"),
        ({"program": "true"}, tenure.ProgramError, "ended with exit code 0 before it served; its main must call sim.Serve"),
        ({"program": ["sh", "-c", "sleep 600 & echo usage >&2; exit 3"]}, tenure.ProgramError, "last output:\nusage"),
        ({"program": ["sleep", "600"], "start_timeout": 0.1}, tenure.ProgramError, "has not begun to serve in 0.1 s"),
    ],
)
def test_a_wrong_start_is_refused(lab, arguments, kind, words):
    with refused(kind, words):
        tenure.make_vec(**{"program": lab, "name": "walk", **arguments})


def test_a_program_that_speaks_something_else_is_refused():
    script = "import os, time; os.write(int(os.environ['TENURE_SERVE']), b'hello\\n'); time.sleep(600)"
    with refused(tenure.ProgramError, "not Tenure's protocol"):
        tenure.make_vec([sys.executable, "-c", script], "walk")


def test_another_version_is_refused(lab, monkeypatch):
    monkeypatch.setattr(_link, "VERSION", 2)
    with refused(tenure.ProgramError, "speaks version 1 of Tenure's protocol, and this Python package version 2"):
        tenure.make_vec(lab, "walk")


def test_a_script_may_start_the_program(lab):
    with tenure.make_vec(["sh", "-c", '"$0"; exit $?', os.fspath(lab)], "walk") as envs:
        envs.reset()
