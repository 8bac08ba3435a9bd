"""Time sdfuse's CPU code at bench size, after checking its results.

By default it runs against DaCe's auto_optimize on five pointwise programs, and fails if the compiler does not
report all their vector loops as vectorized. With --against-O0 it runs against sdfuse's own unoptimized code.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from contestants import Call, SdfuseProgram, Values, aligned, alternate, dace_call, speedup

HERE = Path(__file__).resolve().parent
WORK = HERE.parent / "build" / "bench"
ONE_LOOP_CASES = ["long_chain", "diamond", "bias_activation", "black_scholes", "mixed_types"]


@dataclass
class Row:
    name: str
    group: str
    seconds: dict[str, list[float]]
    vectorized: tuple[int, int]
    least_bytes: int
    note: str = ""


class Trial:
    """One set of arrays that all contestants work on, and what they must leave in it."""

    def __init__(self, inputs: Values, expected: Values, rtol: float, atol: float) -> None:
        self.expected, self.rtol, self.atol = expected, rtol, atol
        self.before = {name: inputs.get(name, np.zeros_like(value)) for name, value in expected.items()}
        self.values = {name: aligned(value) for name, value in (inputs | self.before).items()}

    def reset(self) -> None:
        for name, value in self.before.items():
            np.copyto(self.values[name], value)

    def wrong_output(self, call: Call) -> str | None:
        self.reset()
        call()
        for name, wanted in self.expected.items():
            exact = wanted.dtype.kind != "f"
            got = self.values[name]
            if not (np.array_equal(got, wanted) if exact else np.allclose(got, wanted, self.rtol, self.atol, True)):
                return name
        return None

    def checked(self, call: Call, label: str) -> Call:
        if name := self.wrong_output(call):
            raise RuntimeError(f"{label} computes a wrong {name}")
        return call

    def least_bytes(self) -> int:
        return sum(np.asarray(value).nbytes for value in self.values.values())


def find_cases(corpus: Path) -> dict[str, Any]:
    sys.path.insert(0, str(corpus))
    modules = [importlib.import_module(f"programs.{path.stem}") for path in sorted(corpus.glob("programs/[a-z]*.py"))]
    kind = importlib.import_module("programs.common").Case
    return {case.name: case for module in modules for case in vars(module).values() if isinstance(case, kind)}


def sdfuse_options(options: argparse.Namespace, sizes: dict[str, int]) -> list[str]:
    return ["--fp", options.fp, *(f"--size={name}={value}" for name, value in sizes.items() if not options.no_hints)]


def working_dace(graph: Path, trial: Trial, sizes: dict[str, int]) -> tuple[Call, str]:
    """auto_optimize's code, or where that fails or is wrong, the simplified graph's."""
    import dace

    sdfg = dace.SDFG.from_file(str(graph))
    try:
        call = dace_call(sdfg, True, graph.parent / "dace-optimized", trial.values, sizes)
        if trial.wrong_output(call) is None:
            return call, ""
        note = "auto_optimize is wrong"
    except Exception as error:  # noqa: BLE001 (DaCe fails in many ways)
        note = f"auto_optimize fails with {type(error).__name__}"
    call = dace_call(sdfg, False, graph.parent / "dace-simplified", trial.values, sizes)
    return trial.checked(call, "DaCe"), f"{note}: DaCe's simplified graph"


def against_dace(name: str, options: argparse.Namespace) -> Row:
    warnings.simplefilter("ignore")
    case = find_cases(options.corpus)[name]
    graph = WORK / name / "program.sdfg"
    if not graph.exists():
        graph.parent.mkdir(parents=True, exist_ok=True)
        case.program.to_sdfg(simplify=True).save(str(graph))
    results = case.run_reference(case.inputs(case.bench), case.bench)
    trial = Trial(case.inputs(case.bench), {output: results[output] for output in case.outputs}, case.rtol, case.atol)
    program = SdfuseProgram(options.sdfuse, graph, sdfuse_options(options, case.bench), graph.parent / options.fp)
    ours = trial.checked(program.bind(trial.values, case.bench), "sdfuse")
    theirs, note = working_dace(graph, trial, case.bench)
    seconds = alternate({"sdfuse": ours, "baseline": theirs}, trial.reset, options.rounds)
    return Row(name, case.group, seconds, program.vectorized_loops(), trial.least_bytes(), note)


def enlarged(folder: Path, lengths: dict[int, int]) -> Values:
    """The arrays of a folder, with each axis whose length is a key repeated up to its value."""
    values = {}
    for file in sorted(folder.glob("*.npy")):
        value = np.load(file)
        for axis, length in enumerate(value.shape):
            if length in lengths:
                value = value.take(np.arange(lengths[length]) % length, axis)
        values[file.stem] = value
    return values


def against_unoptimized(name: str, options: argparse.Namespace) -> Row:
    """For a case whose bench size differs from its check size only in the number of independent columns."""
    folder = options.against_O0
    facts = json.loads((folder / "case.json").read_text())
    check, bench = facts["sizes"]["check"], facts["sizes"]["bench"]
    lengths = {check[symbol]: bench[symbol] for symbol in check if check[symbol] != bench[symbol]}
    inputs = enlarged(folder / "check" / "in", lengths)
    for setting in options.set:
        argument, _, symbol = setting.partition("=")
        inputs[argument] = np.full_like(inputs[argument], bench[symbol])
    trial = Trial(inputs, enlarged(folder / "check" / "out", lengths), facts["rtol"], facts["atol"])
    words = sdfuse_options(options, bench) + [f"-D{key}={value}" for key, value in facts.get("defines", {}).items()]
    graph = folder / facts.get("graph", "dace2.sdfgz")
    programs = {
        label: SdfuseProgram(options.sdfuse, graph, words + extra, WORK / name / f"{label}-{options.fp}")
        for label, extra in (("sdfuse", []), ("baseline", ["-O0"]))
    }
    calls = {label: trial.checked(program.bind(trial.values, bench), label) for label, program in programs.items()}
    seconds = alternate(calls, trial.reset, options.rounds)
    return Row(name, facts["group"], seconds, programs["sdfuse"].vectorized_loops(), trial.least_bytes())


def show(row: Row) -> float:
    ours, theirs = row.seconds["sdfuse"], row.seconds["baseline"]
    low, ratio, high = speedup(ours, theirs)
    print(
        f"{row.name:22}{1e3 * statistics.median(ours):10.2f}{1e3 * statistics.median(theirs):11.2f}{ratio:8.2f}x"
        f"{f'{low:.2f}-{high:.2f}':>14}{row.least_bytes / statistics.median(ours) / 1e9:7.1f}"
        f"{f'{row.vectorized[0]}/{row.vectorized[1]}':>12}  {row.note}".rstrip(),
        flush=True,
    )
    return ratio


def absolute(path: str) -> Path:
    return Path(path).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run [--python PATH]")
    parser.add_argument("names", nargs="*", metavar="NAME", default=ONE_LOOP_CASES, help="cases, groups, or all")
    parser.add_argument("--corpus", type=absolute, default=HERE, help="a folder with a programs/ package like bench's")
    parser.add_argument("--against-O0", type=absolute, metavar="CASE", help="a folder with case.json and check/")
    parser.add_argument("--set", action="append", default=[], metavar="INPUT=SYMBOL", help="such as kfdia=klon")
    parser.add_argument("--sdfuse", type=absolute, default=HERE.parent / "build/bin/sdfuse", help="the program to test")
    parser.add_argument("--fp", default="precise", choices=("exact", "precise", "fast"))
    parser.add_argument("--no-hints", action="store_true", help="do not tell sdfuse the sizes")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=15, help="timed calls of each contestant, at least 2")
    options = parser.parse_args()
    if not options.sdfuse.exists():
        parser.error(f"{options.sdfuse} does not exist: build sdfuse first")
    return options


def main() -> int:
    options = parse_options()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(options.threads)
    WORK.mkdir(parents=True, exist_ok=True)
    os.chdir(WORK)  # DaCe leaves files wherever it fails.
    if options.against_O0:
        measure, baseline, names = against_unoptimized, "-O0", [options.against_O0.name]
    else:
        measure, baseline, cases = against_dace, "DaCe", find_cases(options.corpus)
        names = [name for name, case in cases.items() if {name, case.group, "all"} & set(options.names)]

    print(f"{'case':22}{'sdfuse ms':>10}{baseline + ' ms':>11}{'speedup':>9}{'quartiles':>14}{'GB/s':>7}  vectorized")
    ratios: dict[str, list[float]] = {"all": []}
    failed = not names
    for name in names:
        # A process per case returns its memory, and survives a crash in generated code.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                row = pool.submit(measure, name, options).result()
            except (RuntimeError, BrokenProcessPool) as error:
                print(f"{name:22}FAILED: {error}", flush=True)
                failed = True
                continue
        ratio = show(row)
        for group in ("all", row.group):
            ratios.setdefault(group, []).append(ratio)
        must_vectorize = name in ONE_LOOP_CASES and options.fp != "exact"
        failed |= must_vectorize and not 0 < row.vectorized[0] == row.vectorized[1]
    for group, values in ratios.items():
        if len(values) > 1 and (group == "all" or len(ratios) > 2):
            print(f"geometric mean, {group}: {statistics.geometric_mean(values):.2f}x, least {min(values):.2f}x")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
