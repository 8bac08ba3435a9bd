"""Time `sdfuse opt`, as a whole process, against DaCe's load and auto_optimize of the same file.

Both are CPU seconds. DaCe's leave out the start of Python, its imports and a first call, and come from one run.
sdfuse's are the median of five runs around it. Where auto_optimize fails, the time until then counts.
"""

import argparse
import contextlib
import os
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import dace
from contestants import run
from dace.transformation.auto.auto_optimize import auto_optimize
from trial import SDFUSE, WORK, absolute, find_cases, saved_graph


def chain_graph(maps: int) -> Path:
    """One state with a chain of pointwise maps, as DaCe's simplification leaves it."""
    sdfg = dace.SDFG("chain")
    state = sdfg.add_state()
    for n in range(maps + 1):
        sdfg.add_array(f"t{n}", [dace.symbol("N")], dace.float64, transient=0 < n < maps)
    nodes = {f"t{n}": state.add_access(f"t{n}") for n in range(maps + 1)}
    for n in range(maps):
        source, target = f"t{n}", f"t{n + 1}"
        state.add_mapped_tasklet(
            f"step{n}",
            {"i": "0:N"},
            {"x": dace.Memlet(f"{source}[i]")},
            f"y = x * 0.5 + {n}",
            {"y": dace.Memlet(f"{target}[i]")},
            external_edges=True,
            input_nodes={source: nodes[source]},
            output_nodes={target: nodes[target]},
        )
    file = WORK / f"chain{maps}.sdfg"
    sdfg.save(str(file))
    return file


def dace_seconds(graph: Path) -> float:
    start = time.process_time()
    with contextlib.suppress(Exception):
        auto_optimize(dace.SDFG.from_file(str(graph)), dace.DeviceType.CPU)
    return time.process_time() - start


def sdfuse_seconds(command: Sequence[str | Path]) -> float:
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run(*command)
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)


def compare(name: str, graph: Path, options: argparse.Namespace) -> float:
    command = [options.sdfuse, "opt", graph, "-o", WORK / "optimized.json", *(f"-D{pair}" for pair in options.D)]
    runs = [sdfuse_seconds(command) for _ in range(2)]
    theirs = dace_seconds(graph)
    ours = statistics.median(runs + [sdfuse_seconds(command) for _ in range(3)])
    print(f"{name:22}{ours:10.4f}{theirs:10.2f}{theirs / ours:9.0f}x", flush=True)
    return theirs / ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run optimizer")
    parser.add_argument("files", nargs="*", type=absolute, metavar="SDFG", help="instead of the cases and the chain")
    parser.add_argument("-D", action="append", default=[], metavar="NAME=VALUE", help="for sdfuse")
    parser.add_argument("--chain", type=int, default=800, metavar="MAPS", help="0 leaves the chain out")
    parser.add_argument("--sdfuse", type=absolute, default=SDFUSE, help="the program to test")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    dace.Config.set("progress", value=False)
    sys.setrecursionlimit(100_000)
    WORK.mkdir(parents=True, exist_ok=True)
    os.chdir(WORK)  # DaCe leaves files wherever it fails.
    dace_seconds(chain_graph(2))

    print(f"{'graph':22}{'sdfuse s':>10}{'DaCe s':>10}{'ratio':>10}")
    for file in options.files:
        compare(file.name, file, options)
    if not options.files:
        ratios = [compare(name, saved_graph(case), options) for name, case in find_cases().items()]
        print(f"geometric mean {statistics.geometric_mean(ratios):.0f}x, from {min(ratios):.0f}x to {max(ratios):.0f}x")
        if options.chain:
            compare(f"chain of {options.chain} maps", chain_graph(options.chain), options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
