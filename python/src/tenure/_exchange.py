"""A batch's shared memory, read in Gymnasium's conventions."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._link import Link
from ._spaces import Leaf, Struct, lay_out

Step = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]

# These are the entries of the column "chosen".
CHOSEN, SEEDED = 1, 2


class Exchange:
    """The columns of the exchange, which ``sim/serve_exchange.go`` describes, and the observations."""

    def __init__(self, link: Link, started: dict[str, Any], count: int, copy: bool) -> None:
        offsets, memory = started["columns"], link.exchange

        def column(name: str, dtype: Any) -> NDArray[Any]:
            return np.ndarray(count, dtype, memory, offsets[name])

        def infos(name: str) -> Struct | None:
            if started["info"] is None or name not in offsets:
                return None
            tree = lay_out("info", started["info"], memory, offsets[name], count)
            return Struct("info", {started["info"]["name"] or "info": tree}) if isinstance(tree, Leaf) else tree

        self.actions = lay_out("actions", started["action"], memory, offsets["actions"], count)
        self.chosen, self.new_seeds = column("chosen", np.uint8), column("new_seeds", np.uint64)
        self.seeds, self.ready = column("seeds", np.uint64), column("ready", np.bool_)
        self.observations = lay_out("the observation", started["observation"], link.observations, 0, count)
        self.observe = self.observations.copy if copy else self.observations.view
        self._rewards, self._failed = column("rewards", np.float64), column("failed", np.bool_)
        self._terminated, self._truncated = column("terminated", np.bool_), column("truncated", np.bool_)
        self._infos, self._final_infos, self._finals = infos("infos"), infos("final_infos"), None
        if "finals" in offsets:
            self._finals = lay_out("the observation", started["observation"], memory, offsets["finals"], count)

    def after_reset(self) -> tuple[Any, dict[str, Any]]:
        has = (self.chosen != 0) & ~self._failed
        return self.observe(), self._infos.report(None, has) if self._infos else {}

    def after_step(self) -> Step:
        terminated, truncated = self._terminated.copy(), self._truncated.copy()
        info = self._info(None, terminated, truncated) if self._infos or self._finals else {}
        return self.observe(), self._rewards.copy(), terminated, truncated, info

    def after_receive(self) -> Step:
        rows = np.flatnonzero(self.ready)
        terminated, truncated = self._terminated[rows], self._truncated[rows]
        info = self._info(rows, terminated, truncated)
        info["env_id"], info["_env_id"] = rows, np.ones(len(rows), np.bool_)
        return self.observations.take(rows), self._rewards[rows], terminated, truncated, info

    def _info(self, rows: NDArray[np.intp] | None, terminated: NDArray[Any], truncated: NDArray[Any]) -> dict[str, Any]:
        info: dict[str, Any] = {}
        if self._infos:
            info = self._infos.report(rows, ~(self._failed if rows is None else self._failed[rows]))
        if self._finals:
            done = terminated | truncated
            if ended := done.nonzero()[0].tolist():
                finals = np.empty(len(done), object)
                for i in ended:
                    finals[i] = self._finals.take(i if rows is None else rows[i])
                info["final_obs"], info["_final_obs"] = finals, done
                info["final_info"] = self._final_infos.report(rows, done) if self._final_infos else {}
                info["_final_info"] = done.copy()
        return info
