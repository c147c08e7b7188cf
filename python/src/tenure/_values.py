"""Configurations, arguments and results as JSON. Go's side is ``sim/internal/pyvalue``."""

from __future__ import annotations

import base64
import dataclasses
import enum
import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def dumps(message: dict[str, Any]) -> bytes:
    """Returns a message as JSON on one line. A ``TypeError`` names the part that cannot cross."""
    return json.dumps({key: _plain(key, value) for key, value in message.items()}).encode()


def _plain(path: str, value: Any) -> Any:
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, np.generic) or hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "biu" or array.dtype.kind == "f" and np.isfinite(array).all():
            return array.tolist()
        value = array.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = dataclasses.asdict(value)

    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {str(key): _plain(f"{path}[{key!r}]", item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [_plain(f"{path}[{i}]", item) for i, item in enumerate(value)]
    raise TypeError(
        f"{path} is of type {type(value).__name__}, which cannot reach Go; "
        "use numbers, strings, bytes, arrays, lists, dicts and dataclasses"
    )


def loads(text: bytes) -> Any:
    """Reads what Go has written."""
    return json.loads(text, object_hook=_untag)


def _untag(node: dict[str, Any]) -> Any:
    if "$float" in node:
        return float(node["$float"])
    if "$bytes" in node:
        return base64.b64decode(node["$bytes"])
    if "$array" in node:
        return np.frombuffer(bytearray(base64.b64decode(node["$array"])), node["dtype"]).reshape(node["shape"])
    return node
