"""One set of arrays that all contestants work on, and what they must leave in it."""

import importlib
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from contestants import Call, Values, aligned

HERE = Path(__file__).resolve().parent
WORK = HERE.parent / "build" / "bench"
SDFUSE = HERE.parent / "build" / "bin" / "sdfuse"

Result = TypeVar("Result")


class Trial:
    """A contestant writes its results into `values`, or returns them by name."""

    def __init__(self, inputs: Values, expected: Values, rtol: float, atol: float) -> None:
        self.expected, self.rtol, self.atol = expected, rtol, atol
        self.before = {name: inputs.get(name, np.zeros_like(value)) for name, value in expected.items()}
        self.values = {name: aligned(value) for name, value in (inputs | self.before).items()}

    def reset(self) -> None:
        for name, value in self.before.items():
            np.copyto(self.values[name], value)

    def wrong_output(self, call: Call) -> str | None:
        self.reset()
        returned = call()
        results = self.values | (returned if isinstance(returned, dict) else {})
        for name, wanted in self.expected.items():
            exact = wanted.dtype.kind not in "fc"
            got = np.reshape(results[name], wanted.shape)
            if not (np.array_equal(got, wanted) if exact else np.allclose(got, wanted, self.rtol, self.atol, True)):
                return name
        return None

    def checked(self, call: Call, label: str) -> Call:
        if name := self.wrong_output(call):
            raise RuntimeError(f"{label} computes a wrong {name}")
        return call


def find_cases(corpus: Path = HERE) -> dict[str, Any]:
    """The cases of a folder with a programs/ package like bench's."""
    sys.path.insert(0, str(corpus))
    files = [*sorted(corpus.glob("programs/[a-z]*.py")), *sorted(corpus.glob("programs/*/[a-z]*.py"))]
    modules = [importlib.import_module(".".join(file.relative_to(corpus).with_suffix("").parts)) for file in files]
    kind = importlib.import_module("programs.common").Case
    return {case.name: case for module in modules for case in vars(module).values() if isinstance(case, kind)}


def saved_graph(case: Any) -> Path:
    """The simplified SDFG, which both optimizers start from."""
    graph: Path = WORK / case.name / "program.sdfg"
    if not graph.exists():
        graph.parent.mkdir(parents=True, exist_ok=True)
        case.program.to_sdfg(simplify=True).save(str(graph))
    return graph


def limit_threads(count: int) -> None:
    """For the processes started from here on. JAX has no setting for it, but counts the processors it may use."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[variable] = str(count)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def in_own_process(function: Callable[..., Result], *arguments: object) -> Result:
    """It returns its memory, and a crash in generated code ends it alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def absolute(path: str) -> Path:
    return Path(path).resolve()
