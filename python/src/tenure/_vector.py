"""The vector environment."""

from __future__ import annotations

import math
import operator
import os
import sys
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from ._errors import from_failure
from ._exchange import CHOSEN, SEEDED, Exchange, Step
from ._link import Link, Op
from ._program import Command

# These are in the order of sim.ResetMode.
_MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED]

_Seeds = int | Sequence[int | None] | NDArray[Any] | None


def make_vec(
    program: Command,
    name: str,
    num_envs: int = 1,
    workers: int | None = None,
    config: Any = None,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    copy: bool = True,
    render_mode: str | None = None,
    step_timeout: float | None = None,
    restart_above: Mapping[str, int] | None = None,
    start_timeout: float = 30,
) -> VectorEnv:
    """Starts a Go program that calls ``sim.Serve``, and returns a batch of its environments.

    Args:
        program: Its path, or a list of the path and its arguments.
        name: The name that the kind was given in ``sim.Define``.
        num_envs: How many environments to make.
        workers: How many processes to spread them over. The default is one for each processor.
            With 0 they run in the program itself, where a crash ends them all.
        config: The kind's configuration, such as a dict for a Go struct. The default is Go's zero value.
        autoreset_mode: What follows the end of an episode, as in Gymnasium.
        copy: If false, observations are the shared memory itself, which the next call overwrites.
        render_mode: ``"rgb_array"`` has ``render`` call the kind's method ``"render"``.
        step_timeout: After this many seconds in one step or reset, a worker is killed.
        restart_above: Limits on a worker's ``"fds"``, ``"mappings"`` and ``"bytes"``, above
            which it is replaced between episodes.
        start_timeout: How many seconds the program has to reach ``sim.Serve``. Making the
            environments may take any time.

    Raises:
        OSError: The program cannot be run.
        ProgramError: It does not serve, or speaks another version of the protocol.
        ValueError: It has no such kind, or an argument does not fit.
        EnvError: An environment could not be made.
    """
    if not sys.platform.startswith(("linux", "darwin")) or not hasattr(os, "waitid"):
        raise NotImplementedError("Tenure's environments need Linux, or macOS with Python 3.13 or later")
    if not isinstance(name, str):
        raise TypeError(f"name is {name!r}; pass the string that the kind was given in sim.Define")
    mode = _mode(autoreset_mode)
    limits = dict(restart_above or {})
    if not limits.keys() <= {"fds", "mappings", "bytes"}:
        raise ValueError(f"restart_above has the keys {list(limits)}; it may have 'fds', 'mappings' and 'bytes'")
    request = {
        "kind": name,
        "envs": _whole("num_envs", num_envs, 1, 1 << 24),
        "workers": _processors() if workers is None else _whole("workers", workers, 0, 1 << 24),
        "mode": _MODES.index(mode),
        "config": config,
        "step_timeout": 0 if step_timeout is None else math.ceil(_seconds("step_timeout", step_timeout) * 1e9),
        "restart_above": {key: _whole(f"restart_above[{key!r}]", n, 0, sys.maxsize) for key, n in limits.items()},
    }
    if request["workers"] == 0 and (step_timeout or limits):
        raise ValueError("step_timeout and restart_above act on workers, and workers is 0; use 1 or more")
    start_timeout = _seconds("start_timeout", start_timeout)
    link = Link(program)
    try:
        return VectorEnv(link, link.start(request, start_timeout), request, bool(copy), render_mode)
    except BaseException:
        link.close()
        raise


def _mode(value: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(value)
    except ValueError:
        names = [mode.value for mode in _MODES]
        raise ValueError(f"autoreset_mode is {value!r}; pass an AutoresetMode, or one of {names}") from None


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _whole(what: str, value: Any, least: int, most: int) -> int:
    try:
        n = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} is {value!r}; it must be an integer") from None
    if not least <= n <= most:
        raise ValueError(f"{what} is {n}; it must be from {least} to {most}")
    return n


def _seconds(what: str, value: Any) -> float:
    if not isinstance(value, (int, float, np.number)) or not value > 0:
        raise ValueError(f"{what} is {value!r}; it must be a number of seconds above zero")
    return min(float(value), 1e9)


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, NDArray[Any]]):
    """Environments that a Go program runs. :func:`make_vec` makes one.

    Any thread may use it, and calls take turns. ``close`` does not wait for its turn, and
    ends a call that is under way. It also closes when it is collected, or Python exits.

    Attributes:
        methods: The names that the kind has given to ``sim.DefineMethod``.
        pid: The program's process id.
    """

    __module__ = "tenure"

    def __init__(
        self, link: Link, started: dict[str, Any], request: dict[str, Any], copy: bool, render_mode: str | None
    ) -> None:
        self._link, self._kind = link, request["kind"]
        self.num_envs = request["envs"]
        self.pid = link.program.pid
        self.methods: tuple[str, ...] = tuple(started["methods"] or ())
        # Closing empties the list, so that only the caller's own views keep the memory.
        self._memory = [Exchange(link, started, self.num_envs, copy)]
        self.single_action_space = self._memory[0].actions.space()
        self.single_observation_space = self._memory[0].observations.space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        render_modes = ["rgb_array"] if "render" in self.methods else []
        self.metadata = {"autoreset_mode": _MODES[request["mode"]], "render_modes": render_modes, "render_fps": 30}
        if render_mode is not None and render_mode not in render_modes:
            raise ValueError(f"render_mode is {render_mode!r}; it may be 'rgb_array', if the kind has a method 'render'")
        self.render_mode = render_mode
        weakref.finalize(self, link.close)

    def reset(
        self, *, seed: _Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begins a new episode in every environment, or in those of ``options["reset_mask"]``.

        One that has failed is made anew. An integer gives environment ``i`` the seed
        ``seed + i``, and a list gives each its own. Without one, an environment's seed follows
        from its last, or is random the first time.
        """
        chosen = self._mask(options) * np.uint8(CHOSEN)
        seeds: NDArray[Any] = np.zeros(self.num_envs, np.uint64)
        if isinstance(seed, Sequence) or isinstance(seed, np.ndarray) and seed.ndim > 0:
            if len(seed) != self.num_envs:
                raise ValueError(f"there are {len(seed)} seeds; give one for each of the {self.num_envs} environments")
            for i, one in enumerate(seed):
                if one is not None and chosen[i]:
                    chosen[i], seeds[i] = SEEDED, _whole(f"seed[{i}]", one, 0, 2**64 - 1)
        elif seed is not None:
            first = _whole("seed", seed, 0, 2**64 - 1)
            super().reset(seed=first)
            chosen[chosen != 0], seeds = SEEDED, np.arange(self.num_envs, dtype=np.uint64) + np.uint64(first)
        # A step that Ctrl-C has left running may never end, and a full reset has no use for it.
        return self._link.run(self._reset, self._exchange(), chosen, seeds, impatient=bool(chosen.all()))

    def _mask(self, options: dict[str, Any] | None) -> NDArray[np.bool_]:
        """Leaves the mask in ``options``, where a wrapper such as ``RecordEpisodeStatistics`` looks for it."""
        if others := [key for key in options or () if key != "reset_mask"]:
            raise ValueError(f"reset has no options {others}, only 'reset_mask'; use config, or a method of the kind")
        if not options:
            return np.ones(self.num_envs, np.bool_)
        mask = np.asarray(options["reset_mask"])
        if mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask is {mask.dtype} of shape {mask.shape}; it must be bool of shape ({self.num_envs},)")
        return mask

    def _reset(self, exchange: Exchange, chosen: NDArray[Any], seeds: NDArray[Any]) -> tuple[Any, dict[str, Any]]:
        exchange.chosen[:], exchange.new_seeds[:] = chosen, seeds
        if reply := self._link.ask(Op.RESET):
            raise from_failure(reply["failure"], exchange.after_reset())
        return exchange.after_reset()

    def step(self, actions: Any) -> Step:
        """Steps every environment, and waits for them all.

        Raises:
            EnvError: Some have failed. Each step repeats that until they are reset.
        """
        return self._link.run(self._step, self._exchange(), actions)

    def _step(self, exchange: Exchange, actions: Any) -> Step:
        exchange.actions.put(actions)
        if reply := self._link.ask(Op.STEP):
            raise from_failure(reply["failure"], exchange.after_step())
        return exchange.after_step()

    def send(self, actions: Any, env_id: ArrayLike | None = None) -> None:
        """Begins a step in the environments of ``env_id``, or in all, with one action each. It does not wait."""
        self._link.run(self._send, self._exchange(), actions, self._rows(env_id))

    def _rows(self, env_id: ArrayLike | None) -> NDArray[np.intp]:
        if env_id is None:
            return np.arange(self.num_envs)
        rows = np.asarray(env_id)
        listed = rows.tolist()
        if rows.ndim != 1 or listed and rows.dtype.kind not in "iu":
            raise TypeError(f"env_id is {env_id!r:.60}; it must be a list or array of integers")
        if listed and (min(listed) < 0 or max(listed) >= self.num_envs or len(set(listed)) < len(listed)):
            raise ValueError(f"env_id is {rows}; it must have distinct indices from 0 to {self.num_envs - 1}")
        return rows.astype(np.intp)

    def _send(self, exchange: Exchange, actions: Any, rows: NDArray[np.intp]) -> None:
        exchange.actions.put(actions, rows)
        exchange.chosen.fill(0)
        exchange.chosen[rows] = CHOSEN
        if reply := self._link.ask(Op.SEND):
            raise from_failure(reply["failure"])

    def recv(self, count: int | None = None) -> Step:
        """Waits for the first ``count`` environments to finish what ``send`` began, or for all that are under way.

        It returns what ``step`` does, as copies with a row for each of those.
        ``info["env_id"]`` says which they are.
        """
        count = self.num_envs if count is None else _whole("count", count, 1, self.num_envs)
        return self._link.run(self._recv, self._exchange(), count)

    def _recv(self, exchange: Exchange, count: int) -> Step:
        reply = self._link.ask(Op.RECEIVE, count)
        result = exchange.after_receive()
        exchange.ready.fill(False)  # Until now an interrupted recv would leave them for the next.
        if reply:
            raise from_failure(reply["failure"], result)
        return result

    @property
    def seeds(self) -> NDArray[np.uint64]:
        """The seed of each environment's episode, as of the last result that it gave."""
        seeds: NDArray[np.uint64] = self._link.run(self._exchange().seeds.copy, nestable=True)
        return seeds

    def call_one(self, env: int, name: str, /, *args: Any, **fields: Any) -> Any:
        """Calls a method from ``sim.DefineMethod`` in one environment.

        Its argument is one value, or keywords for the fields of a struct, or else Go's zero value.
        """
        return self._call([env], name, [self._argument(args, fields)])[0]

    def call(self, name: str, /, *args: Any, **fields: Any) -> tuple[Any, ...]:
        """Is :meth:`call_one` in each environment in turn."""
        return self._call(range(self.num_envs), name, [self._argument(args, fields)] * self.num_envs)

    def get_attr(self, name: str, env_id: ArrayLike | None = None) -> tuple[Any, ...]:
        """Calls a method that takes no argument in the environments of ``env_id``, or in all."""
        rows = self._rows(env_id).tolist()
        return self._call(rows, name, [None] * len(rows), getter=True)

    def set_attr(self, name: str, values: Any, env_id: ArrayLike | None = None) -> None:
        """Calls a method in the environments of ``env_id``, or in all, and again in whatever replaces them.

        A list or a tuple has a value for each environment. Anything else is for all of them.
        """
        rows = self._rows(env_id).tolist()
        if not isinstance(values, (list, tuple)):
            values = [values] * len(rows)
        if len(values) != len(rows):
            raise ValueError(f"there are {len(values)} values; give one for each of the {len(rows)} environments")
        self._call(rows, name, values, lasting=True)

    @staticmethod
    def _argument(args: tuple[Any, ...], fields: dict[str, Any]) -> Any:
        if len(args) + bool(fields) > 1:
            raise TypeError("a method takes one argument; pass one value, or keywords for the fields of a struct")
        return args[0] if args else fields or None

    def _call(self, envs: Iterable[int], name: str, arguments: Sequence[Any], **flags: bool) -> tuple[Any, ...]:
        if name not in self.methods:
            raise AttributeError(
                f"{self._kind} has no method {name!r}, only {list(self.methods)}; add it with sim.DefineMethod"
            )
        calls = [
            {"method": name, "env": _whole("env", env, 0, self.num_envs - 1), "argument": argument, **flags}
            for env, argument in zip(envs, arguments)
        ]

        def make_all() -> tuple[Any, ...]:
            for call in calls[1:]:  # A mistake in a later one must not leave the earlier ones made.
                self._link.call({**call, "trial": True})
            return tuple([self._link.call(call) for call in calls])

        return self._link.run(make_all, nestable=True)

    def render(self) -> tuple[Any, ...] | None:
        """Returns a frame from each environment, or ``None`` if there is no ``render_mode``."""
        return self.call("render") if self.render_mode else None

    def _exchange(self) -> Exchange:
        try:
            return self._memory[0]
        except IndexError:
            raise self._link.refusal() from None

    def close_extras(self, **kwargs: Any) -> None:
        """Ends the program and its workers, and raises :class:`ProgramError` if an environment fails to close."""
        self.closed = True
        try:
            self._link.close(check=True)
        finally:
            self._memory.clear()

    def __enter__(self) -> VectorEnv:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close_extras()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a batch cannot be pickled or copied; pass the arguments of tenure.make_vec, and call it there")

    def __repr__(self) -> str:
        return f"tenure.VectorEnv({self._kind!r}, num_envs={self.num_envs})"
