"""Memory on a GPU, as DLPack and the CUDA Array Interface describe it."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sdfuse import _native
from sdfuse._native import Error

DLPACK_CUDA = 2
DLPACK_MANAGED = 13
# Both protocols forbid 0 as ambiguous, and call the default stream 1, as CUDA itself may.
LEGACY_STREAM = 1
_NO_STREAM = -1
_TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


@functools.cache
def gpu(device: int) -> _native.Device:
    return _native.Device(device)


def dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[d + 1 :]) for d in range(len(shape))]


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """The elements from the first to the last."""
    return 0 if 0 in shape else 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))


def capsule_of(interface: Mapping[str, Any], what: str, device: int, owner: Any) -> Any:
    """A `__cuda_array_interface__` as a DLPack capsule."""
    dtype, shape = np.dtype(interface["typestr"]), interface["shape"]
    if interface.get("mask") is not None:
        raise Error(f"{what} has masked elements, which sdfuse cannot skip")
    if dtype.kind not in _TYPE_CODES or not dtype.isnative or dtype.itemsize > np.dtype(complex).itemsize:
        raise Error(f"{what} has an element type that sdfuse does not know")
    strides = interface.get("strides") or [stride * dtype.itemsize for stride in dense_strides(shape)]
    if any(stride % dtype.itemsize for stride in strides):
        raise Error(f"the strides of {what} are no whole number of elements")
    steps = [stride // dtype.itemsize for stride in strides]
    code, bits = _TYPE_CODES[dtype.kind], 8 * dtype.itemsize
    return _native.device_capsule(interface["data"][0] or 0, code, bits, shape, steps, device, owner)


class DeviceArray:
    """A result on a GPU, for a library that sdfuse cannot ask for memory. Any library's `from_dlpack` takes it."""

    def __init__(self, shape: Sequence[int], strides: Sequence[int], dtype: Any, device: int, stream: int) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.strides = tuple(stride * self.dtype.itemsize for stride in strides)
        self._device, self._stream = device, stream or LEGACY_STREAM
        self._memory = gpu(device).zeros(max(span(shape, strides), 1) * self.dtype.itemsize, stream)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": (0 if 0 in self.shape else self._memory.address, False),
            "stream": self._stream,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._device

    def __dlpack__(
        self, *, stream: int | None = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("this array can be shared on its own GPU, but not copied")
        if (stream or LEGACY_STREAM) not in (self._stream, _NO_STREAM):
            gpu(self._device).order(self._stream, stream or LEGACY_STREAM)
        return capsule_of(self.__cuda_array_interface__, "the array", self._device, self._memory)
