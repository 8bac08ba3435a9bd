"""Array operations that fuse, with the same bits on every target. docs/algorithms.md gives each one's exact meaning.

An array is a contiguous NumPy array of float32, float64 or uint32, taken flat and without a copy, or one from `array`
or `scratch`. The output comes first. Alone a call runs at once; under `with sdfuse.fuse():` it runs with the others.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from sdfuse import _native
from sdfuse._arrays import require_plain as _require_plain
from sdfuse._native import Error
from sdfuse._pending import Pending as Pending
from sdfuse._pending import resolved as _resolved
from sdfuse._recording import TYPES as _TYPES
from sdfuse._scope import configure as configure
from sdfuse._scope import current_context as _context
from sdfuse._scope import run_or_record as _run_or_record

Array = npt.NDArray[Any] | _native.Array


def _type_number(dtype: npt.DTypeLike) -> int:
    if np.dtype(dtype) not in _TYPES:
        raise Error(f"an array cannot be of {np.dtype(dtype)}")
    return _TYPES.index(np.dtype(dtype))


def _number(value: Any) -> Any:
    """As it is now, since a scope may record its calls again."""
    _require_plain("value", value)
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else _resolved(value)


def _call(function: Callable[..., _native.Scalar | None], arrays: Mapping[str, Array], *scalars: float) -> Any:
    return _run_or_record(function, arrays, [_number(scalar) for scalar in scalars])


def _key(key: int) -> int:
    if not 0 <= key < 2**32:
        raise Error(f"the key {key} does not fit 32 bits")
    return key


def array(size: int, dtype: npt.DTypeLike = np.float32) -> _native.Array:
    """Zeros that stay on the target that last used them. `copy` moves their values to and from NumPy."""
    return _context().array(_type_number(dtype), size)


def scratch(size: int, dtype: npt.DTypeLike = np.float32) -> _native.Array:
    """For use inside scopes. It is zeros at the start of each, and takes no memory if fusion removes it."""
    return _context().scratch(_type_number(dtype), size)


def copy(out: Array, x: Array) -> None:
    _call(_native.copy, {"out": out, "x": x})


def fill(out: Array, value: float) -> None:
    _call(_native.fill, {"out": out}, value)


def sequence(out: Array, start: float, step: float) -> None:
    _call(_native.sequence, {"out": out}, start, step)


def fill_uniform(out: Array, key: int) -> None:
    """Floats in [0, 1), each a hash of the key and its index."""
    _call(_native.fill_uniform, {"out": out}, _key(key))


def fill_words(out: Array, key: int) -> None:
    _call(_native.fill_words, {"out": out}, _key(key))


def add(out: Array, a: Array, b: Array) -> None:
    _call(_native.add, {"out": out, "a": a, "b": b})


def sub(out: Array, a: Array, b: Array) -> None:
    _call(_native.sub, {"out": out, "a": a, "b": b})


def mul(out: Array, a: Array, b: Array) -> None:
    _call(_native.mul, {"out": out, "a": a, "b": b})


def div(out: Array, a: Array, b: Array) -> None:
    _call(_native.div, {"out": out, "a": a, "b": b})


def scale(out: Array, x: Array, factor: float) -> None:
    _call(_native.scale, {"out": out, "x": x}, factor)


def clip(out: Array, x: Array, lo: float, hi: float) -> None:
    _call(_native.clip, {"out": out, "x": x}, lo, hi)


def abs(out: Array, x: Array) -> None:
    _call(_native.abs, {"out": out, "x": x})


def neg(out: Array, x: Array) -> None:
    _call(_native.neg, {"out": out, "x": x})


def sign(out: Array, x: Array) -> None:
    _call(_native.sign, {"out": out, "x": x})


def relu(out: Array, x: Array) -> None:
    _call(_native.relu, {"out": out, "x": x})


def floor(out: Array, x: Array) -> None:
    _call(_native.floor, {"out": out, "x": x})


def ceil(out: Array, x: Array) -> None:
    _call(_native.ceil, {"out": out, "x": x})


def round(out: Array, x: Array) -> None:
    _call(_native.round, {"out": out, "x": x})


def sqrt(out: Array, x: Array) -> None:
    _call(_native.sqrt, {"out": out, "x": x})


def rsqrt(out: Array, x: Array) -> None:
    _call(_native.rsqrt, {"out": out, "x": x})


def exp(out: Array, x: Array) -> None:
    _call(_native.exp, {"out": out, "x": x})


def expm1(out: Array, x: Array) -> None:
    _call(_native.expm1, {"out": out, "x": x})


def log(out: Array, x: Array) -> None:
    _call(_native.log, {"out": out, "x": x})


def log1p(out: Array, x: Array) -> None:
    _call(_native.log1p, {"out": out, "x": x})


def sin(out: Array, x: Array) -> None:
    _call(_native.sin, {"out": out, "x": x})


def cos(out: Array, x: Array) -> None:
    _call(_native.cos, {"out": out, "x": x})


def tan(out: Array, x: Array) -> None:
    _call(_native.tan, {"out": out, "x": x})


def tanh(out: Array, x: Array) -> None:
    _call(_native.tanh, {"out": out, "x": x})


def sigmoid(out: Array, x: Array) -> None:
    _call(_native.sigmoid, {"out": out, "x": x})


def sum(x: Array) -> Any:
    """In the tree order. Like `max`, `min` and `compact`, it returns a NumPy scalar, or in a scope a `Pending`."""
    return _call(_native.sum, {"x": x})


def max(x: Array) -> Any:
    return _call(_native.max, {"x": x})


def min(x: Array) -> Any:
    return _call(_native.min, {"x": x})


def sum_axis(out: Array, x: Array, axis: int, inner: int = 1) -> None:
    """`out[o * inner + n]` folds `x[(o * axis + k) * inner + n]` for ascending k: `axis` is a length."""
    _call(_native.sum_axis, {"out": out, "x": x}, axis, inner)


def prod_axis(out: Array, x: Array, axis: int, inner: int = 1) -> None:
    _call(_native.prod_axis, {"out": out, "x": x}, axis, inner)


def mean_axis(out: Array, x: Array, axis: int, inner: int = 1) -> None:
    _call(_native.mean_axis, {"out": out, "x": x}, axis, inner)


def max_axis(out: Array, x: Array, axis: int, inner: int = 1) -> None:
    _call(_native.max_axis, {"out": out, "x": x}, axis, inner)


def min_axis(out: Array, x: Array, axis: int, inner: int = 1) -> None:
    _call(_native.min_axis, {"out": out, "x": x}, axis, inner)


def argmax_axis(out: Array, x: Array, axis: int, inner: int = 1) -> None:
    _call(_native.argmax_axis, {"out": out, "x": x}, axis, inner)


def argmin_axis(out: Array, x: Array, axis: int, inner: int = 1) -> None:
    _call(_native.argmin_axis, {"out": out, "x": x}, axis, inner)


def inclusive_scan(out: Array, x: Array) -> None:
    _call(_native.inclusive_scan, {"out": out, "x": x})


def exclusive_scan(out: Array, x: Array) -> None:
    _call(_native.exclusive_scan, {"out": out, "x": x})


def compact(out: Array, x: Array, flags: Array) -> Any:
    """Keeps the elements whose uint32 flag is not 0, and returns their number."""
    return _call(_native.compact, {"out": out, "x": x, "flags": flags})


def histogram(bins: Array, x: Array, lo: float, hi: float) -> None:
    """Adds to uint32 `bins`. The first and the last also count what lies outside [lo, hi)."""
    _call(_native.histogram, {"bins": bins, "x": x}, lo, hi)
