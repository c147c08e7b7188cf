"""Gymnasium vector environments that a Go program serves with ``sim.Serve``.

Start with :func:`make_vec`. The adapter for Stable-Baselines3 is in :mod:`tenure.sb3`.
"""

from ._errors import EnvError, Error, ProgramError
from ._vector import VectorEnv, make_vec

__all__ = ["EnvError", "Error", "ProgramError", "VectorEnv", "make_vec"]
