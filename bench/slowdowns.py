"""Time the fuzzer's programs against their own -O0 code, with right and wrong hints, and list those that lose."""

import argparse
import re
import sys
from collections.abc import Iterator

import numpy as np
from contestants import SdfuseProgram, Values, aligned, alternate
from emitted import Emitted
from report import describe
from saved_cases import BIN, run
from trial import SDFUSE, WORK, in_own_process, limit_threads

SIZES = {"K": 24, "M": 96, "N": 1024, "T": 3}
HINTS = {
    "right": SIZES,
    "none": {},
    "small": dict.fromkeys(SIZES, 4),
    "skewed": {"K": 4096, "M": 100_000, "N": 4, "T": 1000},
}
MOST_SLOWDOWN = 1.2
# Less is the time of waking a thread, or of filling the caches after a pause.
LEAST_SECONDS = 50e-6


def programs(first: int, count: int) -> Iterator[tuple[str, str]]:
    """Those with further symbols test extreme integers, which say nothing of speed."""
    printed = run(BIN / "sdfuse_fuzz", str(first), str(count), "--print")
    for seed, text in re.findall(r"^# seed (\d+):.*?\n(program .*?)(?=^#|\Z)", printed, re.MULTILINE | re.DOTALL):
        if set(re.findall(r"\w+", re.findall(r"^symbol (.*)", text, re.MULTILINE)[0])) <= SIZES.keys():
            yield seed, text


def inputs_of(code: Emitted) -> Values:
    random = np.random.default_rng(1)
    given = {"first": 1, "last": SIZES["N"] - 1, "mode": 1}
    values = {}
    for argument in code.arguments:
        shape = argument.shape_at(SIZES)
        numbers = {"f": random.uniform(-1, 1, shape), "i": random.integers(-3, 6, shape)}
        value = given.get(argument.name, numbers.get(argument.dtype.kind, random.integers(0, 2, shape)))
        values[argument.name] = aligned(argument.laid_out(value, SIZES)[0])
    return values


def measure(seed: str, text: str, options: argparse.Namespace) -> dict[str, float]:
    """The best time of -O0, and under each kind of hints."""
    graph = WORK / "random" / seed / "program.sfg"
    graph.parent.mkdir(parents=True, exist_ok=True)
    graph.write_text(text)
    words = {label: [f"--size={name}={size}" for name, size in HINTS[label].items()] for label in options.hints}
    words["O0"] = ["-O0"]
    values = inputs_of(Emitted(graph, {}, {}, [], graph.parent))
    before = {name: value.copy() for name, value in values.items()}

    def reset() -> None:
        for name, value in before.items():
            np.copyto(values[name], value)

    calls = {
        label: SdfuseProgram(SDFUSE, graph, given, graph.parent / label).bind(values, SIZES)
        for label, given in words.items()
    }
    return {label: min(seconds) for label, seconds in alternate(calls, reset, options.rounds).items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run slowdowns")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="of seeds")
    parser.add_argument("--hints", nargs="+", choices=HINTS, default=list(HINTS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9, help="timed calls of each contestant")
    options = parser.parse_args()
    limit_threads(options.threads)
    gains: dict[str, dict[str, float]] = {label: {} for label in options.hints}
    losses = 0
    for seed, text in programs(options.first, options.count):
        seconds = in_own_process(measure, seed, text, options)
        plain = seconds.pop("O0")
        for label, ours in seconds.items():
            gains[label][f"seed {seed}"] = plain / ours
            if ours > MOST_SLOWDOWN * plain + LEAST_SECONDS:
                losses += 1
                print(f"seed {seed}, hints {label}: {1e3 * ours:.2f} ms, and {1e3 * plain:.2f} at -O0", flush=True)
    for label, ratios in gains.items():
        describe(f"-O0 over hints {label}, {len(ratios)} programs", ratios)
    print(f"{losses} took over {MOST_SLOWDOWN} times as long as at -O0")
    return int(losses > 0)


if __name__ == "__main__":
    sys.exit(main())
