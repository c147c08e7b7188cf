"""Go's layouts as Gymnasium's spaces, and as arrays in shared memory."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Union

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Layout = dict[str, Any]  # It is a bridge.Layout.
Rows = Union[int, NDArray[np.intp]]


class Leaf:
    """An array of numbers, with a row for each environment."""

    def __init__(self, path: str, layout: Layout, array: NDArray[Any]) -> None:
        self._path, self._layout, self.array = path, layout, array
        self._choices = self._spread("choices", np.int64)
        # Discrete values are int64 in Gymnasium, whatever Go keeps them in.
        self._dtype = array.dtype if self._choices is None else np.dtype(np.int64)
        self._same_choices = None
        if self._choices is not None and array.size > 0 and self._choices.min() == self._choices.max():
            self._same_choices = int(self._choices.min())

    def _spread(self, key: str, dtype: Any) -> NDArray[Any] | None:
        """Gives each element its entry of a list that has one for all, or one each."""
        if key not in self._layout:
            return None
        entries = np.array(self._layout[key], dtype)
        shaped = entries.reshape(self._layout.get("shape", ()) if entries.size > 1 else ())
        return np.broadcast_to(shaped, self.array.shape[1:]).copy()

    def space(self) -> spaces.Space[Any]:
        shape, dtype = self.array.shape[1:], self.array.dtype
        if self._choices is not None:
            return spaces.MultiDiscrete(self._choices) if shape else spaces.Discrete(int(self._choices))
        if dtype.kind == "c":
            raise TypeError(f"{self._path} is complex, for which Gymnasium has no space; use pairs of floats in Go")
        return spaces.Box(self._bound("low", -math.inf), self._bound("high", math.inf), shape, dtype.type)

    def _bound(self, key: str, default: float) -> NDArray[Any]:
        dtype, bound = self.array.dtype, self._spread(key, np.float64)
        if bound is None:
            bound = np.full(self.array.shape[1:], default)
        if dtype.kind == "f":
            with np.errstate(over="ignore"):
                return bound.astype(dtype)
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        # The greatest 64-bit integers are not floats, so they are put in afterwards.
        inside = np.where((least < bound) & (bound < most), bound, 0).astype(dtype)
        inside[bound <= least], inside[bound >= most] = least, most
        return inside

    def copy(self) -> Any:
        return self.array.astype(self._dtype, "C")

    def view(self) -> Any:
        return self.array.astype(self._dtype, copy=False).view()

    def take(self, rows: Rows) -> Any:
        return self.array[rows].astype(self._dtype)

    def put(self, values: Any, rows: NDArray[np.intp] | None = None) -> None:
        """Writes actions. It refuses any that would change on the way, apart from the rounding of a float."""
        array = self.array
        shape = array.shape if rows is None else (len(rows), *array.shape[1:])
        try:
            given = np.asarray(values)
        except ValueError as error:
            raise ValueError(f"{self._path} must have the shape {shape}: {error}") from None
        if given.shape != shape or given.dtype.kind not in "biuf":
            raise self._misfit(values, given, shape)
        if array.dtype.kind != "f" and not self._surely_fits(given):
            self._check_whole(given, rows)
        array[... if rows is None else rows] = given

    def _misfit(self, values: Any, given: NDArray[Any], shape: tuple[int, ...]) -> Exception:
        if given.dtype.kind not in "biuf":
            return TypeError(f"{self._path} must be numbers in the shape {shape}, not {values!r:.60}")
        return ValueError(
            f"{self._path} has the shape {given.shape}; it must be {shape}, "
            f"which is one of {self.space()} for each of {shape[0]} environments"
        )

    def _surely_fits(self, given: NDArray[Any]) -> bool:
        """Passes the usual discrete action in a tenth of the time of the full check."""
        if self._same_choices is None or given.dtype != _INT64 or given.size == 0:
            return False
        unsigned = given.view(_UINT64)  # A negative number becomes a huge one.
        return bool(unsigned.item(unsigned.argmax()) < self._same_choices)

    def _check_whole(self, given: NDArray[Any], rows: NDArray[np.intp] | None) -> None:
        with np.errstate(invalid="ignore"):
            wrong = given.astype(self.array.dtype) != given
        if self._choices is not None:
            wrong |= (given < 0) | (given >= self._choices)
        if wrong.any():
            where = tuple(np.argwhere(wrong)[0])
            env = where[0] if rows is None else rows[where[0]]
            raise ValueError(f"{self._path} has {given[where]} for environment {env}, which is not in {self.space()}")

    def report(self, rows: NDArray[np.intp] | None, has: NDArray[np.bool_]) -> Any:
        """Returns an entry of a vector environment's ``info``, with zeros where ``has`` is false."""
        values = self.array.copy() if rows is None else self.array[rows]
        values[~has] = 0
        return values


_INT64, _UINT64 = np.dtype(np.int64), np.dtype(np.uint64)


class Struct:
    """Named fields, which Gymnasium keeps in a dict. Its methods are those of :class:`Leaf`."""

    def __init__(self, path: str, fields: dict[str, Tree]) -> None:
        self._path, self._fields = path, dict(sorted(fields.items()))  # That is the order of a Dict space.

    def space(self) -> spaces.Space[Any]:
        return spaces.Dict({name: field.space() for name, field in self._fields.items()})

    def copy(self) -> Any:
        return {name: field.copy() for name, field in self._fields.items()}

    def view(self) -> Any:
        return {name: field.view() for name, field in self._fields.items()}

    def take(self, rows: Rows) -> Any:
        return {name: field.take(rows) for name, field in self._fields.items()}

    def put(self, values: Any, rows: NDArray[np.intp] | None = None) -> None:
        if not isinstance(values, Mapping):
            raise TypeError(f"{self._path} must be a dict with the keys {list(self._fields)}, not {type(values).__name__}")
        if values.keys() != self._fields.keys():
            raise ValueError(f"{self._path} has the keys {list(values)}; it must have {list(self._fields)}")
        for name, field in self._fields.items():
            field.put(values[name], rows)

    def report(self, rows: NDArray[np.intp] | None, has: NDArray[np.bool_]) -> Any:
        info = {}
        for name, field in self._fields.items():
            info[name], info["_" + name] = field.report(rows, has), has.copy()
        return info


Tree = Union[Leaf, Struct]


def lay_out(path: str, layout: Layout, memory: Any, offset: int, count: int) -> Tree:
    """Views ``count`` rows that lie one after another in ``memory``."""
    return _visit(path, layout, memory, offset, (count,), (layout["size"] * math.prod(layout.get("shape", ())),))


def _visit(path: str, layout: Layout, memory: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Tree:
    own = tuple(layout.get("shape", ()))
    offset += layout["offset"]
    shape += own
    strides += tuple(layout["size"] * math.prod(own[axis + 1 :]) for axis in range(len(own)))
    if not layout["type"]:
        fields = {f["name"]: f for f in layout.get("fields", ())}
        return Struct(path, {name: _visit(f"{path}[{name!r}]", f, memory, offset, shape, strides) for name, f in fields.items()})
    if 0 in shape:
        return Leaf(path, layout, np.zeros(shape, layout["type"]))
    return Leaf(path, layout, np.ndarray(shape, layout["type"], memory, offset, strides))
