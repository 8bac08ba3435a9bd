"""A case whose reference is the program's own text."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ..common import Case, Sizes, Values


def written(
    program: Any, outputs: str, sizes: Sizes, by_element: bool = False, **tolerances: Any
) -> Callable[[Callable[..., Values]], Case]:
    """Decorate an input initialiser. Loops `by_element` would take NumPy hours, so Numba runs those."""

    @functools.cache
    def function() -> Any:
        bound = types.FunctionType(program.f.__code__, program.f.__globals__ | sizes)
        if not by_element:
            return bound
        import numba

        return numba.njit(bound)

    def reference(**values: Any) -> Any:
        with np.errstate(all="ignore"):
            return function()(*(values[name] for name in inspect.signature(program.f).parameters))

    return lambda inputs: Case(program, reference, inputs, outputs.split(), sizes, sizes, sizes, **tolerances)


def well_conditioned(rng: np.random.Generator, size: int) -> Any:
    """A symmetric matrix with a dominant diagonal."""
    half = rng.uniform(-1, 1, (size, size))
    return half + half.T + 2 * size * np.eye(size)
