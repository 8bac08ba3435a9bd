"""Time sdfuse's CPU code against its own -O0 code, on a case with stored inputs and expected outputs.

The case's bench size must differ from its check size only in the number of independent columns, which are repeated.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path

import numpy as np
from contestants import SdfuseProgram, Values, alternate, speedup
from trial import SDFUSE, WORK, Trial, absolute, in_own_process, limit_threads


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


def measure(options: argparse.Namespace) -> dict[str, list[float]]:
    folder = options.case
    facts = json.loads((folder / "case.json").read_text())
    check, bench = facts["sizes"]["check"], facts["sizes"]["bench"]
    lengths = {check[symbol]: bench[symbol] for symbol in check if check[symbol] != bench[symbol]}
    inputs = enlarged(folder / "check" / "in", lengths)
    for setting in options.set:
        argument, _, symbol = setting.partition("=")
        inputs[argument] = np.full_like(inputs[argument], bench[symbol])
    trial = Trial(inputs, enlarged(folder / "check" / "out", lengths), facts["rtol"], facts["atol"])

    words = ["--fp", options.fp, *(f"--size={symbol}={value}" for symbol, value in bench.items())]
    words += [f"-D{key}={value}" for key, value in facts.get("defines", {}).items()]
    graph = folder / facts.get("graph", "dace2.sdfgz")
    calls = {}
    for label, extra in (("optimized", []), ("O0", ["-O0"])):
        program = SdfuseProgram(options.sdfuse, graph, words + extra, WORK / folder.name / f"{label}-{options.fp}")
        calls[label] = trial.checked(program.bind(trial.values, bench), label)
    return alternate(calls, trial.reset, options.rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run unoptimized")
    parser.add_argument("case", type=absolute, help="a folder with case.json and check/")
    parser.add_argument("--set", action="append", default=[], metavar="INPUT=SYMBOL", help="such as kfdia=klon")
    parser.add_argument("--sdfuse", type=absolute, default=SDFUSE, help="the program to test")
    parser.add_argument("--fp", default="precise", choices=("exact", "precise", "fast"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9, help="timed calls of each contestant, at least 2")
    options = parser.parse_args()
    limit_threads(options.threads)
    seconds = in_own_process(measure, options)
    low, ratio, high = speedup(seconds["optimized"], seconds["O0"])
    times = ", ".join(f"{label} {1e3 * statistics.median(values):.1f} ms" for label, values in seconds.items())
    print(f"{options.case.name}: {times}; {ratio:.2f} times as fast, quartiles {low:.2f} to {high:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
