"""What each library of GPU arrays does in its own way: streams, devices and new arrays."""

import contextlib
import importlib
from collections.abc import Sequence
from typing import Any

from sdfuse import _native
from sdfuse._device_array import (
    DLPACK_CUDA,
    DLPACK_MANAGED,
    LEGACY_STREAM,
    DeviceArray,
    capsule_of,
    dense_strides,
    gpu,
    span,
)
from sdfuse._native import Error


class GpuArray:
    """The caller's array on a GPU. This class serves any library, through DLPack."""

    is_read_only = False

    def __init__(self, array: Any) -> None:
        self.array = array

    def device(self) -> int:
        return int(self.array.__dlpack_device__()[1])

    def stream(self) -> int | None:
        """The one on which its library works on it, if that can be known."""
        return None

    def export(self, stream: int, what: str) -> Any:
        """A DLPack capsule, whose values are ready for work on the stream."""
        try:
            with self._on_its_device():
                try:
                    return self.array.__dlpack__(stream=stream, max_version=(1, 0))
                except TypeError:  # The standard's way to meet a library that knows no versions.
                    return self.array.__dlpack__(stream=stream)
        except BufferError as error:
            raise Error(f"{what} cannot be shared: {error}") from error

    def zeros(self, shape: Sequence[int], strides: Sequence[int], dtype: Any, stream: int) -> Any:
        """A writable array beside this one."""
        return DeviceArray(shape, strides, dtype, self.device(), stream)

    def adopted(self, result: Any) -> Any:
        """What `zeros` gave, as an array of this library, once the program is enqueued."""
        namespace = getattr(self.array, "__array_namespace__", None)
        return namespace().from_dlpack(result) if namespace else result

    def _on_its_device(self) -> Any:
        return contextlib.nullcontext()


class _CuPyArray(GpuArray):
    def stream(self) -> int:
        with self._on_its_device():
            return int(importlib.import_module("cupy").cuda.get_current_stream().ptr) or LEGACY_STREAM

    def zeros(self, shape: Sequence[int], strides: Sequence[int], dtype: Any, stream: int) -> Any:
        cupy = importlib.import_module("cupy")
        with self._on_its_device():
            if list(strides) == dense_strides(shape):
                return cupy.zeros(tuple(shape), dtype)
            memory = cupy.zeros(span(shape, strides), dtype)
            return cupy.ndarray(tuple(shape), dtype, memory.data, tuple(step * dtype.itemsize for step in strides))

    def adopted(self, result: Any) -> Any:
        return result

    def _on_its_device(self) -> Any:
        return self.array.device


class _TorchTensor(GpuArray):
    def stream(self) -> int:
        return int(importlib.import_module("torch").cuda.current_stream(self.array.device).cuda_stream) or LEGACY_STREAM

    def zeros(self, shape: Sequence[int], strides: Sequence[int], dtype: Any, stream: int) -> Any:
        torch = importlib.import_module("torch")
        kind = {"dtype": getattr(torch, dtype.name), "device": self.array.device}
        if list(strides) == dense_strides(shape):
            return torch.zeros(tuple(shape), **kind)
        return torch.zeros(span(shape, strides), **kind).as_strided(tuple(shape), tuple(strides))

    def adopted(self, result: Any) -> Any:
        return result

    def _on_its_device(self) -> Any:
        return importlib.import_module("torch").cuda.device(self.array.device)


class _JaxArray(GpuArray):
    is_read_only = True  # JAX relies on it, but its capsules do not say so.

    def adopted(self, result: Any) -> Any:
        return importlib.import_module("jax.dlpack").from_dlpack(result)


class _InterfaceArray(GpuArray):
    """Through the CUDA Array Interface."""

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        address, self.is_read_only = array.__cuda_array_interface__["data"]
        self._holder = _native.device_holding(address or 0)

    def device(self) -> int:
        return _native.current_device() if self._holder is None else self._holder

    def stream(self) -> int | None:
        stream = self.array.__cuda_array_interface__.get("stream")
        return None if stream is None else int(stream) or LEGACY_STREAM

    def export(self, stream: int, what: str) -> Any:
        device = -1 if self._holder is None else self._holder
        capsule = capsule_of(self.array.__cuda_array_interface__, what, device, self.array)
        if (own := self.stream()) not in (None, stream):
            gpu(self.device()).order(own or LEGACY_STREAM, stream)
        return capsule


class _NumbaArray(_InterfaceArray):
    def stream(self) -> int:
        return super().stream() or LEGACY_STREAM

    def adopted(self, result: Any) -> Any:
        return importlib.import_module("numba.cuda").as_cuda_array(result, sync=False)


_KINDS = {"cupy": _CuPyArray, "torch": _TorchTensor, "jax": _JaxArray, "jaxlib": _JaxArray}


def on_gpu(value: Any) -> GpuArray | None:
    """None for anything that is not on a CUDA device."""
    has_dlpack = hasattr(value, "__dlpack_device__")
    if has_dlpack and value.__dlpack_device__()[0] not in (DLPACK_CUDA, DLPACK_MANAGED):
        return None
    if not has_dlpack and not hasattr(value, "__cuda_array_interface__"):
        return None
    libraries = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    if "numba" in libraries:
        return _NumbaArray(value)
    if not has_dlpack:
        return _InterfaceArray(value)
    return next((_KINDS[library] for library in libraries if library in _KINDS), GpuArray)(value)


def stream_handle(stream: Any) -> int:
    """Of a number, or a stream of CuPy, PyTorch, Numba or cuda.core."""
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    try:
        return int(getattr(stream, "ptr", getattr(stream, "cuda_stream", stream))) or LEGACY_STREAM
    except (TypeError, ValueError):
        raise Error(f"the stream must be a CUDA stream or its handle; this {type(stream).__name__} is not") from None
