"""Time sdfuse's CPU code at bench size against its peers and the memory's limit, after checking every result.

A figure is the median of the ratios within each round, with half the distance between their quartiles.
"""

import argparse
import importlib
import inspect
import os
import sys
import warnings
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import limit
import report
from contestants import Call, SdfuseProgram, Sizes, alternate, dace_call
from trial import HERE, SDFUSE, WORK, Trial, absolute, find_cases, in_own_process, limit_threads, saved_graph

RIVALS = ("DaCe", "NumPy", "Numba", "JAX", "exact", "fast")
MUST_VECTORIZE = {"long_chain", "diamond", "bias_activation", "black_scholes", "mixed_types"}


def working_dace(graph: Path, trial: Trial, sizes: Sizes) -> tuple[Call, str]:
    """auto_optimize's code, or where that fails or is wrong, the simplified graph's and the reason."""
    import dace

    dace.Config.set("progress", value=False)
    sdfg = dace.SDFG.from_file(str(graph))
    try:
        call = dace_call(sdfg, True, graph.parent / "dace-optimized", trial.values, sizes)
        if trial.wrong_output(call) is None:
            return call, ""
        note = "auto_optimize is wrong"
    except Exception as error:  # noqa: BLE001 (DaCe fails in many ways)
        note = f"auto_optimize fails with {type(error).__name__}"
    call = dace_call(sdfg, False, graph.parent / "dace-simplified", trial.values, sizes)
    return trial.checked(call, "DaCe"), note


def written_for(peer: str, case: Any, trial: Trial) -> Call | None:
    """The case as a user of that peer would write it, if there is such a version."""
    module = importlib.import_module(f"peers.{peer.lower()}_cases")
    if case.name not in vars(module):
        return None
    function = getattr(module, case.name)
    trial.reset()  # JAX copies its arguments now.
    available = {**trial.values, **case.bench}
    arguments = [available[name] for name in inspect.signature(function).parameters]
    return trial.checked(module.bound(function, arguments, case.outputs), peer)


def measure(name: str, options: argparse.Namespace) -> report.Row:
    warnings.simplefilter("ignore")
    case = find_cases(options.corpus)[name]
    graph = saved_graph(case)
    inputs = case.inputs(case.bench)
    results = case.run_reference({key: value.copy() for key, value in inputs.items()}, case.bench)
    trial = Trial(inputs, {output: results[output] for output in case.outputs}, case.rtol, case.atol)
    row = report.Row(name, case.group, limit.least_bytes(name, trial.values, trial.expected, case.bench))

    hints = [] if options.no_hints else [f"--size={symbol}={value}" for symbol, value in case.bench.items()]
    calls = limit.streaming_loops(graph.parent)
    for mode in ["precise", *(mode for mode in ("exact", "fast") if mode in options.against)]:
        program = SdfuseProgram(options.sdfuse, graph, ["--fp", mode, *hints], graph.parent / mode)
        calls[mode] = trial.checked(program.bind(trial.values, case.bench), f"sdfuse --fp {mode}")
        if mode == "precise":
            row.vectorized, row.vector_loops = program.vectorized_loops()
    if "DaCe" in options.against:
        calls["DaCe"], row.note = working_dace(graph, trial, case.bench)
    if "NumPy" in options.against:
        calls["NumPy"] = lambda: case.run_reference({key: trial.values[key] for key in inputs}, case.bench)
    for peer in ("Numba", "JAX"):
        if peer in options.against and (call := written_for(peer, case, trial)):
            calls[peer] = call

    row.seconds = alternate(calls, trial.reset, options.rounds)
    share = row.least_bytes / limit.LOOP_BYTES["stream"]
    row.seconds["limit"] = [seconds * share for seconds in row.seconds["stream"]]
    return row


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run kernels")
    parser.add_argument("names", nargs="*", metavar="NAME", help="cases or groups (default: all)")
    parser.add_argument("--against", nargs="*", choices=RIVALS, default=RIVALS, help="peers, and other --fp modes")
    parser.add_argument("--corpus", type=absolute, default=HERE, help="a folder with a programs/ package like bench's")
    parser.add_argument("--sdfuse", type=absolute, default=SDFUSE, help="the program to test")
    parser.add_argument("--no-hints", action="store_true", help="do not tell sdfuse the sizes")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9, help="timed calls of each contestant, at least 2")
    parser.add_argument("--plot", type=absolute, metavar="FILE", help="also draw the ratios, as .svg or .png")
    options = parser.parse_args()
    cases = find_cases(options.corpus).values()
    if unknown := set(options.names) - {label for case in cases for label in (case.name, case.group)}:
        parser.error(f"no such case or group: {', '.join(sorted(unknown))}")
    options.names = [case.name for case in cases if not options.names or {case.name, case.group} & set(options.names)]
    return options


def main() -> int:
    options = parse_options()
    limit_threads(options.threads)
    WORK.mkdir(parents=True, exist_ok=True)
    os.chdir(WORK)  # DaCe leaves files wherever it fails.

    table = report.Table(options.against)
    failures = []
    for name in options.names:
        try:
            row = in_own_process(measure, name, options)
        except (RuntimeError, BrokenProcessPool) as error:
            failures.append(f"{name}: {error}")
            continue
        table.add(row)
        if name in MUST_VECTORIZE and not 0 < row.vectorized == row.vector_loops:
            failures.append(f"{name}: the compiler vectorized {row.vectorized} of {row.vector_loops} vector loops")
    table.summarize()
    if options.plot:
        table.plot(options.plot)
    for failure in failures:
        print("FAILED", failure, file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
