"""Results that exist once their scope has run."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt


class Pending:
    """The result of a reduction inside a scope.

    Once the scope has run it acts as its `value`, a NumPy scalar. Until then every use of it raises `Error`.
    """

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self._fetch = fetch

    @property
    def value(self) -> Any:
        return self._fetch()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.generic, name):
            raise AttributeError(f"a result has no attribute {name!r}")
        return getattr(self.value, name)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return np.array(self.value, dtype)

    def __reduce__(self) -> Any:
        return self.value.__reduce__()

    def __repr__(self) -> str:
        try:
            return repr(self.value)
        except ValueError:
            return "<a result whose scope has not run>"

    def __float__(self) -> float:
        return float(self.value)

    def __int__(self) -> int:
        return int(self.value)


def resolved(value: Any) -> Any:
    return value.value if isinstance(value, Pending) else value


def _forward(name: str, function: Callable[..., Any]) -> None:
    setattr(Pending, f"__{name}__", lambda *operands: function(*map(resolved, operands)))


def _forward_both_ways(name: str, function: Callable[[Any, Any], Any]) -> None:
    _forward(name, function)
    _forward(f"r{name}", lambda right, left: function(left, right))


_FUNCTIONS: list[Callable[..., Any]] = [bool, complex, str, format, hash, round, math.floor, math.ceil]
for _function in _FUNCTIONS:
    _forward(_function.__name__, _function)
_forward("trunc", int)
for _name in ("lt", "le", "eq", "ne", "gt", "ge", "neg", "pos", "abs", "invert", "index"):
    _forward(_name, getattr(operator, _name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
    _forward_both_ways(_name, getattr(operator, f"__{_name}__"))
_forward_both_ways("divmod", divmod)
