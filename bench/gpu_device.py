"""The GPU's memory, clock and compiler, and the host's in their place for a rehearsal."""

import ctypes
import os
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from emitted import Emitted
from saved_cases import HERE, Failure, run

SHARED = ("-shared", "-Xcompiler=-fPIC")


def nvcc() -> Path:
    found = os.environ.get("SDFUSE_NVCC") or shutil.which("nvcc")
    if not found:
        raise Failure("there is no nvcc in PATH (--rehearse needs none)")
    return Path(found)


class Host:
    name = "A rehearsal on the CPU at small sizes, whose times mean nothing"
    target = ["--target=cpu"]
    copy_bytes = 1 << 20

    def __init__(self) -> None:
        self._memory: dict[int, Any] = {}

    def allocate(self, size: int) -> int:
        memory = np.empty(size + 1, np.uint8)
        self._memory[memory.ctypes.data] = memory
        return int(memory.ctypes.data)

    def release(self, address: int) -> None:
        del self._memory[address]

    def copy(self, target: int, source: int, size: int) -> None:
        ctypes.memmove(target, source, size)

    def seconds(self, work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    def build(self, code: Emitted) -> ctypes.CDLL:
        built, flags = code.folder / "code.so", code.code["compile_flags"]
        run("c++", *flags, "-shared", "-fPIC", code.source, "-o", built, *code.code["link_flags"])
        return ctypes.CDLL(str(built))

    def handles(self, code: Emitted, library: ctypes.CDLL) -> list[Any]:
        """What the entry takes after the workspace."""
        return []

    def copy_rate(self) -> float:
        """The bytes that a copy reads and writes in a second."""
        size = self.copy_bytes
        memory = self.allocate(2 * size)
        noise = np.frombuffer(np.random.default_rng(1).bytes(size), np.uint8)
        self.copy(memory, noise.ctypes.data, size)
        seconds = statistics.median(self.seconds(lambda: self.copy(memory + size, memory, size)) for _ in range(11))
        self.release(memory)
        return 2 * size / seconds


class Gpu(Host):
    copy_bytes = 1 << 29  # Far beyond any cache.

    def __init__(self, folder: Path, arch: str | None) -> None:
        probe = folder / "probe.so"
        if not probe.exists():
            run(nvcc(), *SHARED, HERE / "gpu_probe.cu", "-o", probe)
        self._probe = ctypes.CDLL(str(probe))
        self._probe.gpu_error.restype = ctypes.c_char_p
        name, number = ctypes.create_string_buffer(256), ctypes.c_int()
        self._call("describe", name, ctypes.c_size_t(len(name)), ctypes.byref(number))
        self.name = f"{name.value.decode()} (sm_{number.value})"
        self.target = ["--target=cuda", f"--arch={arch or f'sm_{number.value}'}"]

    def _call(self, function: str, *arguments: Any) -> None:
        if status := self._probe[f"gpu_{function}"](*arguments):
            raise Failure(f"cannot use the GPU: {self._probe.gpu_error(status).decode()}")

    def allocate(self, size: int) -> int:
        address = ctypes.c_void_p()
        self._call("allocate", ctypes.byref(address), ctypes.c_size_t(size + 1))
        return address.value or 0

    def release(self, address: int) -> None:
        self._call("release", ctypes.c_void_p(address))

    def copy(self, target: int, source: int, size: int) -> None:
        self._call("copy", ctypes.c_void_p(target), ctypes.c_void_p(source), ctypes.c_size_t(size))

    def seconds(self, work: Callable[[], object]) -> float:
        milliseconds = ctypes.c_float()
        self._call("start_clock")
        work()
        self._call("stop_clock", ctypes.byref(milliseconds))
        return milliseconds.value / 1e3

    def build(self, code: Emitted) -> ctypes.CDLL:
        built, toolkit = code.folder / "code.so", nvcc().resolve().parents[1]
        search = f"-Xlinker=-rpath={toolkit / 'lib64'}:{toolkit / 'lib'}"
        run(nvcc(), *code.code["compile_flags"], *SHARED, search, code.source, "-o", built, *code.code["link_flags"])
        return ctypes.CDLL(str(built))

    def handles(self, code: Emitted, library: ctypes.CDLL) -> list[Any]:
        blas = ctypes.c_void_p()
        if code.code["link_flags"] and library.cublasCreate_v2(ctypes.byref(blas)):
            raise Failure("cuBLAS fails to start")
        return [None, blas] if blas else [None]
