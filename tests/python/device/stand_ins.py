"""The stand-in driver, and as much of CuPy, PyTorch, JAX and Numba as sdfuse meets."""

import contextlib
import ctypes
import sys
from collections import namedtuple
from types import SimpleNamespace

import numpy as np

driver = ctypes.CDLL("libcuda.so.1")
driver.stand_in_take_log.restype = ctypes.c_char_p
driver.stand_in_allocate.restype = ctypes.c_void_p
Call = namedtuple("Call", "name device stream detail")

_capsule_pointer = ctypes.pythonapi.PyCapsule_GetPointer
_capsule_pointer.restype, _capsule_pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]


class Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = [("data", ctypes.c_void_p), ("device_type", ctypes.c_int32), ("device", ctypes.c_int32)]

    @staticmethod
    def of(capsule):
        return Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))


class BlasHandle(ctypes.Structure):
    _fields_ = [
        ("stream", ctypes.c_ssize_t),
        ("pointer_mode", ctypes.c_int),
        ("math", ctypes.c_int),
        ("has_callers_workspace", ctypes.c_bool),
    ]


def take_log():
    lines = [line.split() for line in driver.stand_in_take_log().decode().splitlines()]
    return [Call(name, *map(int, numbers)) for name, *numbers in lines]


def current_context():
    device = ctypes.c_int()
    return None if driver.cuCtxGetDevice(ctypes.byref(device)) else device.value


def view_of(address, shape, dtype, strides=None):
    interface = {"data": (address, False), "shape": shape, "typestr": np.dtype(dtype).str, "strides": strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface | {"version": 3}))


class Memory:
    """`values` shows the device's memory to the test."""

    def __init__(self, values, device=0):
        given = np.asarray(values)
        self.number = device
        self.values = view_of(driver.stand_in_allocate(max(given.nbytes, 1), device), given.shape, given.dtype)
        self.values[...] = given
        self.asked_for = []

    def seen_as(self, values):
        self.values = values
        return self


class DlpackArray(Memory):
    def __dlpack_device__(self):
        return 2, self.number

    def __dlpack__(self, *, stream=None):
        assert type(stream) is int and stream != 0
        self.asked_for.append(stream)
        capsule = self.values.__dlpack__()
        Tensor.of(capsule).device_type, Tensor.of(capsule).device = self.__dlpack_device__()
        return capsule


class InterfaceArray(Memory):
    stream = None
    extra = {}

    @property
    def __cuda_array_interface__(self):
        return self.values.__array_interface__ | {"stream": self.stream} | self.extra


# The libraries' current device, and their current stream on each.
state = SimpleNamespace(device=0, streams={0: 0, 1: 21, 2: 22})


@contextlib.contextmanager
def on_device(number):
    previous, state.device = state.device, number
    yield
    state.device = previous


class CuPyArray(DlpackArray):
    __module__ = "cupy"
    device = property(lambda self: on_device(self.number))
    data = property(lambda self: self)


def _cupy_ndarray(shape, dtype, memory, strides):
    return memory.seen_as(view_of(memory.values.ctypes.data, shape, dtype, strides))


class TorchTensor(DlpackArray):
    __module__ = "torch"
    device = property(lambda self: self.number)
    requires_grad = False

    def __dlpack__(self, *, stream=None, max_version=None):
        if self.requires_grad or state.device != self.number:
            raise BufferError("it needs a gradient, or is not on the current device")
        return super().__dlpack__(stream=stream)

    def as_strided(self, shape, strides):
        return _cupy_ndarray(shape, self.values.dtype, self, tuple(step * self.values.itemsize for step in strides))


class JaxArray(DlpackArray):
    __module__ = "jaxlib._jax"
    STREAM = 77


def _adopt(kind, source, address, device):
    array = kind([], device).seen_as(view_of(address, source.shape, source.dtype, source.strides))
    array.owner = source
    return array


def _jax_from_dlpack(source):
    capsule = source.__dlpack__(stream=JaxArray.STREAM)
    return _adopt(JaxArray, source, Tensor.of(capsule).data, Tensor.of(capsule).device)


class NumbaArray(InterfaceArray):
    __module__ = "numba.cuda.cudadrv.devicearray"


def _numba_as_cuda_array(source, sync=True):
    array = _adopt(NumbaArray, source, source.__cuda_array_interface__["data"][0], source.__dlpack_device__()[1])
    array.stream = source.__cuda_array_interface__["stream"]
    return array


sys.modules["cupy"] = SimpleNamespace(
    cuda=SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=state.streams[state.device])),
    zeros=lambda shape, dtype: CuPyArray(np.zeros(shape, dtype), state.device),
    ndarray=_cupy_ndarray,
)
sys.modules["torch"] = SimpleNamespace(
    cuda=SimpleNamespace(
        device=on_device, current_stream=lambda device: SimpleNamespace(cuda_stream=state.streams[device])
    ),
    float64=np.float64,
    zeros=lambda shape, dtype, device: TorchTensor(np.zeros(shape, dtype), device),
)
sys.modules["jax.dlpack"] = SimpleNamespace(from_dlpack=_jax_from_dlpack)
sys.modules["numba.cuda"] = SimpleNamespace(as_cuda_array=_numba_as_cuda_array)
