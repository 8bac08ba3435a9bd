"""Time the array algorithms on the CPU, after checking their results.

The two contestants of a row alternate on the same arrays. The speed-up is the median of the ratios within each round,
with its quartiles.
"""

import argparse
import ctypes
import os
import statistics
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from contestants import alternate, speedup

MODULE = Path(__file__).resolve().parent.parent / "build" / "bench" / "libalgorithms_bench.so"
BINS = 256
ROW_LENGTH = 1024


class Operands(ctypes.Structure):
    _fields_ = (("size", ctypes.c_int64), *((name, ctypes.c_void_p) for name in ("x", "words", "flags", "out")))


class Cases:
    """The arrays, and the cases of algorithms_cases.cpp on them."""

    def __init__(self, size: int) -> None:
        random = np.random.default_rng(1)
        self.x = random.random(size, dtype=np.float32)
        self.words = random.integers(0, 2**32, size, dtype=np.uint32)
        self.flags = self.words & np.uint32(1)
        self.out = np.ones(size, dtype=np.uint32)
        self.floats = self.out.view(np.float32)
        self.operands = Operands(size, *(array.ctypes.data for array in (self.x, self.words, self.flags, self.out)))
        self.module = ctypes.CDLL(str(MODULE))
        self.module.bench_open.restype = ctypes.c_void_p
        self.module.bench_run.restype = ctypes.c_char_p
        self.bench = ctypes.c_void_p(self.module.bench_open())

    def run(self, name: str) -> float:
        result = ctypes.c_double()
        error = self.module.bench_run(self.bench, name.encode(), ctypes.byref(self.operands), ctypes.byref(result))
        if error:
            sys.exit(error.decode())
        return result.value

    def close(self) -> None:
        self.module.bench_close(self.bench)


@dataclass
class Row:
    case: str
    rival: str
    run_rival: Callable[[], Any]
    agrees: Callable[[float, Any], bool]
    """Whether the case's result, and what it has just left in the output, match the rival's."""
    aim: float | None = None


def rows(cases: Cases) -> list[Row]:
    x, out, floats = cases.x, cases.out, cases.floats
    scanned = np.ones_like(out)
    mask = cases.flags.astype(bool)
    matrix = x.reshape(-1, ROW_LENGTH)

    def same_words(_: float, theirs: Any) -> bool:
        return np.array_equal(out[: len(theirs)], theirs)

    def same_kept(count: float, theirs: Any) -> bool:
        return np.array_equal(floats[: int(count)], theirs)

    def close_sums(_: float, theirs: Any) -> bool:
        return np.allclose(floats[: len(theirs)], theirs, rtol=1e-4)

    return [
        Row("fused chain", "unfused", lambda: cases.run("chain"), lambda ours, theirs: bool(ours == theirs), aim=4),
        Row("sum", "np.sum", x.sum, lambda ours, theirs: bool(np.isclose(ours, theirs)), aim=1),
        Row("scan", "np.cumsum", lambda: np.cumsum(cases.words, dtype=np.uint32, out=scanned), same_words, aim=1),
        Row("histogram", "np.histogram", lambda: np.histogram(x, BINS, (0, 1))[0], same_words, aim=1),
        Row("max", "np.max", x.max, lambda ours, theirs: bool(ours == theirs)),
        Row("compact", "np.compress", lambda: np.compress(mask, x), same_kept),
        Row("row sums", "np.sum", lambda: matrix.sum(axis=1), close_sums),
        Row("column sums", "np.sum", lambda: matrix.sum(axis=0), close_sums),
    ]


def measure(cases: Cases, row: Row, rounds: int) -> str:
    expected = row.run_rival()
    if not row.agrees(cases.run(row.case), expected):
        sys.exit(f"{row.case}: the result differs from that of {row.rival}")
    seconds = alternate({"ours": lambda: cases.run(row.case), "theirs": row.run_rival}, lambda: None, rounds)
    low, middle, high = speedup(seconds["ours"], seconds["theirs"])
    ours, theirs = (1e3 * statistics.median(times) for times in seconds.values())
    verdict = "" if row.aim is None else f"{row.aim:g}: {'met' if middle >= row.aim else 'MISSED'}"
    ratio = f"{middle:.2f} ({low:.2f} to {high:.2f})"
    return f"{row.case:<12} {ours:>8.2f}  {row.rival:<13} {theirs:>8.2f}  {ratio:<24} {verdict}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run algorithms")
    parser.add_argument("--log2-size", type=int, default=25, choices=range(10, 31), metavar="N", help="default: 25")
    parser.add_argument("--rounds", type=int, default=21, choices=range(2, 1000), metavar="N", help="default: 21")
    options = parser.parse_args()
    threads = os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0)))
    print(f"2^{options.log2_size} f32 or u32 elements; threads: {threads} against 1 for NumPy {np.__version__}")
    print(f"{'case':<12} {'ms':>8}  {'against':<13} {'ms':>8}  {'speed-up':<24} aim")
    with closing(Cases(2**options.log2_size)) as cases:
        for row in rows(cases):
            print(measure(cases, row, options.rounds), flush=True)


if __name__ == "__main__":
    main()
