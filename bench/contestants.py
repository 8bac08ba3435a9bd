"""Programs built by sdfuse and by DaCe, called on the same arrays in one process."""

import copy
import ctypes
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Values = dict[str, Any]
Sizes = Mapping[str, int]
Call = Callable[[], object]

SCALAR_TYPES = {"bool": ctypes.c_bool, "float": ctypes.c_float, "double": ctypes.c_double} | {
    f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def aligned(value: Any) -> Any:
    """A copy of an array that starts on a cache line. Scalars stay as they are."""
    if np.ndim(value) == 0:
        return value
    raw = np.empty(value.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    result = raw[start : start + value.nbytes].view(value.dtype).reshape(value.shape)
    result[...] = value
    return result


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.strip()[-2000:]}")
    return done.stdout + done.stderr


class SdfuseProgram:
    """The output of `sdfuse emit`, compiled as its first lines say."""

    def __init__(self, sdfuse: Path, graph: Path, options: Sequence[str], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        emitted = [Path(line) for line in run(sdfuse, "emit", graph, "-o", folder, *options).splitlines()]
        source = next(path for path in emitted if path.suffix == ".cpp")
        self.name = source.stem
        self.text = source.read_text()
        self.header = source.with_suffix(".h").read_text()
        self.report = self._compile(source)
        self.library = ctypes.CDLL(str(source.with_suffix(".so")))

    def _compile(self, source: Path) -> str:
        built, report = source.with_suffix(".built"), source.with_suffix(".report")
        if not built.exists() or built.read_text() != self.text:
            flags = self.text.partition("// Build with: ")[2].partition("\n")[0].split()
            libraries = ["-lm", "-lblas"] if "<cblas.h>" in self.text else ["-lm"]
            output = ["-shared", "-fPIC", "-fopt-info-vec-optimized", "-o", str(source.with_suffix(".so"))]
            report.write_text(run("g++", *flags, *output, source, *libraries))
            built.write_text(self.text)
        return report.read_text()

    def _parameters(self, function: str) -> list[tuple[str, str]]:
        declared = re.findall(rf"^\w+ {self.name}_{function}\(([^)]*)\);", self.header, re.MULTILINE)[0]
        return re.findall(r"(\w+\*?)\s+(\w+)\s*(?:,|$)", declared)

    def bind(self, values: Values, sizes: Sizes) -> Call:
        """A call of the entry on these arrays, with a workspace of its own."""
        known = {name.strip("_"): value for name, value in {**values, **sizes}.items()}
        workspace_size = self.library[f"{self.name}_workspace_size"]
        workspace_size.restype = ctypes.c_size_t
        needed = workspace_size(*(ctypes.c_int64(sizes[name]) for _, name in self._parameters("workspace_size")))
        known["workspace"] = aligned(np.zeros(max(needed, 1), np.uint8))
        arguments = [
            known[name.strip("_")].ctypes.data_as(ctypes.c_void_p)
            if kind.endswith("*")
            else SCALAR_TYPES[kind](np.asarray(known[name.strip("_")]).item())
            for kind, name in self._parameters("run")
        ]
        entry = self.library[f"{self.name}_run"]

        def call() -> None:
            if status := entry(*arguments):
                raise RuntimeError(f"{self.name} returned {status}")

        return call

    def vectorized_loops(self) -> tuple[int, int]:
        """How many of the loops marked `omp simd` the compiler reports as vectorized, and how many there are."""
        reported = {int(line) for line in re.findall(r":(\d+):\d+: optimized: loop vectorized", self.report)}
        lines = self.text.splitlines()
        starts = [number + 1 for number, line in enumerate(lines) if line == "#pragma omp simd"]

        def is_reported(start: int) -> bool:
            end = lines.index(lines[start].partition("for")[0] + "}", start)
            return any(line in reported for line in range(start, end + 2))

        return sum(map(is_reported, starts)), len(starts)


def dace_call(sdfg: Any, optimize: bool, folder: Path, values: Values, sizes: Sizes) -> Call:
    """DaCe's code with its default flags, called without its argument checks. A finished build is reused."""
    import dace
    from dace.sdfg.utils import load_precompiled_sdfg
    from dace.transformation.auto.auto_optimize import auto_optimize

    if not (folder / "complete").exists():
        sdfg = copy.deepcopy(sdfg)
        if optimize:
            auto_optimize(sdfg, dace.DeviceType.CPU)
        sdfg.build_folder = str(folder)
        sdfg.compile()
        (folder / "complete").touch()
    compiled = load_precompiled_sdfg(str(folder))
    with dace.config.set_temporary("compiler", "allow_view_arguments", value=True):
        arguments = compiled._construct_args({**values, **sizes})
    return lambda: compiled.fast_call(*arguments)


def wait_until_idle() -> None:
    """A thread pool spins for a while after its work, which would slow a contestant that has another."""
    pause = 0.005
    for _ in range(100):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 4:
            return


def alternate(calls: Mapping[str, Call], reset: Call, rounds: int) -> dict[str, list[float]]:
    """The seconds of each call in each round, on fresh inputs. The order is reversed from round to round."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for number in range(rounds):
        for name in list(calls)[:: -1 if number % 2 else 1]:
            reset()
            wait_until_idle()
            start = time.perf_counter()
            calls[name]()
            seconds[name].append(time.perf_counter() - start)
    return seconds


def speedup(seconds: Sequence[float], baseline: Sequence[float]) -> tuple[float, float, float]:
    """The first quartile, the median and the third quartile of the ratios within each round."""
    low, middle, high = statistics.quantiles((b / a for a, b in zip(seconds, baseline, strict=True)), n=4)
    return low, middle, high
