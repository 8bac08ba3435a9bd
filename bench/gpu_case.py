"""One case of gpu.py, in a process of its own, so that it can be ended at its time limit.

It compiles the case, checks it and makes the inputs to time, while other cases do the same. Then it says that it is
ready, and times the case when it is told to.
"""

import argparse
import ctypes
import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from emitted import Emitted, Sizes, Values
from gpu_device import Gpu, Host
from gpu_subjects import Subject
from saved_cases import Failure

# A shorter sample would measure the launch as much as the kernel.
LEAST_SECONDS = 1e-3
# A case that takes so long at its bench size is not made larger, and its samples end after ten times as long.
SLOW_SECONDS = 0.2


def open_device(options: argparse.Namespace) -> Host:
    return Host() if options.rehearse else Gpu(options.folder, options.arch)


class Call:
    """The entry with its arguments. Their memory is on the host until `on_device`."""

    def __init__(self, device: Host, code: Emitted, library: ctypes.CDLL, values: Values, sizes: Sizes) -> None:
        self.device, self.code, self.library, self.sizes = device, code, library, sizes
        self.scalars = {argument.name: values[argument.name] for argument in code.arguments if argument.is_by_value}
        arrays = [argument for argument in code.arguments if not argument.is_by_value]
        self.arrays = {argument.name: argument.laid_out(values.get(argument.name), sizes) for argument in arrays}
        self.written = [argument.name for argument in arrays if argument.role != "in"]
        self.allocated: list[int] = []

    def _allocate(self, size: int) -> int:
        self.allocated.append(self.device.allocate(size))
        return self.allocated[-1]

    def _upload(self, name: str) -> int:
        memory = self.arrays[name][0]
        address = self._allocate(memory.nbytes)
        self.device.copy(address, memory.ctypes.data, memory.nbytes)
        return address

    @contextmanager
    def on_device(self) -> Iterator[tuple[Callable[[], None], dict[str, int]]]:
        addresses = {name: self._upload(name) for name in self.arrays}
        arguments = self.code.entry_arguments(self.scalars, addresses, self.sizes)
        arguments.append(ctypes.c_void_p(self._allocate(self.code.workspace_size(self.library, self.sizes))))
        arguments += self.device.handles(self.code, self.library)
        entry = self.library[f"{self.code.source.stem}_run"]

        def run() -> None:
            if status := entry(*arguments):
                raise Failure(f"the entry returns {status}")

        yield run, addresses
        while self.allocated:
            self.device.release(self.allocated.pop())

    def results(self) -> tuple[Values, float]:
        """And the seconds of the call."""
        with self.on_device() as (run, addresses):
            seconds = self.device.seconds(run)
            for name in self.written:
                memory = self.arrays[name][0]
                self.device.copy(memory.ctypes.data, addresses[name], memory.nbytes)
        return {name: self.arrays[name][1] for name in self.written}, seconds

    def time(self, repeats: int) -> tuple[float, int]:
        """The median seconds of a call, and the calls in a sample. Each sample starts from the same inputs."""
        with self.on_device() as (run, addresses):
            originals = {name: self._upload(name) for name in self.written}

            def sample(calls: int) -> float:
                for name, original in originals.items():
                    self.device.copy(addresses[name], original, self.arrays[name][0].nbytes)
                return self.device.seconds(lambda: [run() for _ in range(calls)]) / calls

            sample(1)  # It loads the kernels.
            calls = math.ceil(LEAST_SECONDS / max(sample(1), LEAST_SECONDS / 1000))
            samples: list[float] = []
            while len(samples) < repeats and sum(samples) < 10 * SLOW_SECONDS:
                samples.append(sample(calls))
        return statistics.median(samples), calls


def compare(subject: Subject, results: Values, expected: Values, contestant: str) -> None:
    for name, wanted in expected.items():
        rtol, atol = (subject.rtol, subject.atol) if wanted.dtype.kind == "f" else (0, 0)
        got = np.asarray(results[name])
        if got.size != wanted.size or not np.allclose(got.reshape(wanted.shape), wanted, rtol, atol, True):
            raise Failure(f"{contestant} computes a wrong {name}, of {wanted.size} elements")


class Case:
    def __init__(self, subject: Subject, options: argparse.Namespace) -> None:
        self.subject, self.options, self.device = subject, options, open_device(options)
        self.emitted = 0

    def emit(self, subject: Subject, sizes: Sizes) -> Emitted:
        self.emitted += 1
        folder = Path(self.options.folder, f"{self.options.number}-{self.emitted}")
        return Emitted(subject.graph, sizes, subject.defines, self.device.target, folder)

    def traffic_at(self, sizes: Sizes) -> int:
        return self.emit(self.subject, sizes).traffic_bytes

    def check(self, subject: Subject, code: Emitted, library: ctypes.CDLL) -> float:
        """Returns the seconds at the largest size."""
        seconds = 0.0
        for sizes in subject.known:
            if not self.options.rehearse or sizes == subject.small or sizes != subject.bench:
                results, seconds = Call(self.device, code, library, subject.inputs(code, sizes), sizes).results()
                compare(subject, results, subject.expected(code, sizes), "sdfuse")
        return seconds

    def prepare(self) -> Call:
        subject = self.subject
        # Even at the speed of a copy, with a quarter to spare.
        sizes = subject.timed_sizes(self.traffic_at, 1.25 * LEAST_SECONDS * self.options.copy_rate)
        code = self.emit(subject, sizes)
        library = self.device.build(code)
        if self.check(subject, code, library) > SLOW_SECONDS:
            sizes = subject.bench
        if (twin := subject.small_twin()) is not subject:
            small = self.emit(twin, twin.small)
            self.check(twin, small, self.device.build(small))
        elif self.options.rehearse:
            sizes = subject.small
        return Call(self.device, code, library, subject.inputs(code, sizes), sizes)


def time_sdfuse(subject: Subject, options: argparse.Namespace, line: Connection) -> dict[str, Any]:
    case = Case(subject, options)
    call = case.prepare()
    traffic = case.traffic_at(call.sizes)
    line.send({})
    line.recv()
    seconds, calls = call.time(options.repeats)
    return {"seconds": seconds, "calls_in_a_sample": calls, "traffic_bytes": traffic, "sizes": dict(call.sizes)}
