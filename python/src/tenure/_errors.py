"""The package's exceptions."""

from __future__ import annotations

from typing import Any


class Error(RuntimeError):
    """The batch has refused a call, or has failed."""

    __module__ = "tenure"


class EnvError(Error):
    """Some environments have failed. The others have gone on.

    Attributes:
        envs: Their indices.
        signal: The signal that ended their worker, if one did.
        output: That worker's last output.
        result: What ``reset``, ``step`` or ``recv`` would have returned, with zeros for them.
    """

    __module__ = "tenure"

    envs: list[int]
    signal: int | None = None
    output: str = ""
    result: Any = None


class ProgramError(Error):
    """The program does not serve, or has ended. The batch is lost.

    Attributes:
        returncode: How it ended, as in :class:`subprocess.Popen`.
        output: The last that it wrote to stderr.
    """

    __module__ = "tenure"

    returncode: int | None = None
    output: str = ""


def from_failure(failure: dict[str, Any], result: Any = None) -> Exception:
    """Returns the exception for a ``bridge.Failure``."""
    if failure["invalid"]:
        return ValueError(failure["message"])
    if "envs" not in failure:
        return Error(failure["message"])
    error = EnvError(failure["message"])
    error.envs, error.signal, error.output = failure["envs"], failure["signal"] or None, failure["output"]
    error.result = result
    return error
