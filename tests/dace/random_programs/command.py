"""Passes random NumPy programs through DaCe, and compares what sdfuse computes from each graph with NumPy.

It fails on a fault, and on a refusal of a graph that DaCe runs correctly.
"""

import argparse
import collections
import json
import os
import sys
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path

import dace_side
from comparison import Kind, Setup, Trial, Verdict
from generator import generate
from shrinker import shrink

ROOT = Path(__file__).resolve().parents[3]


def source_of(seed: int) -> str:
    return generate(seed, has_bare_return=dace_side.VERSION != "dace1")


def is_simplified(seed: int) -> bool:
    return seed % 5 != 4


def judge(setup: Setup, seed: int, resume: bool) -> Verdict:
    folder = setup.work / str(seed)
    record = folder / "verdict.json"
    if resume and record.exists():
        return Verdict(**json.loads(record.read_text()))
    verdict = Trial(setup, folder, source_of(seed), is_simplified(seed)).judge()
    record.write_text(json.dumps(asdict(verdict)))
    return verdict


def print_shrunk(setup: Setup, seed: int, kind: Kind) -> None:
    folder = setup.work / f"{seed}-shrunk"

    def verdict_of(source: str) -> Verdict:
        return Trial(setup, folder, source, is_simplified(seed)).judge()

    def still_fails(source: str) -> bool:
        """An error of DaCe in one statement can hide a fault in another, which is then the one to follow."""
        nonlocal kind
        found = verdict_of(source).kind
        if found == Kind.FAULT:
            kind = found
        return found == kind

    source = shrink(source_of(seed), still_fails)
    print(f"{dace_side.with_signature(source)}# {kind}: {verdict_of(source).detail}\n", flush=True)


def run(options: argparse.Namespace, work: Path) -> int:
    setup = Setup(options.sdfuse.resolve(), options.target, work.resolve() / dace_side.VERSION)
    setup.work.mkdir(parents=True, exist_ok=True)
    os.chdir(setup.work)  # DaCe drops each invalid graph into the current folder.
    counts: collections.Counter[Kind] = collections.Counter()
    for seed in range(options.first, options.first + options.count):
        verdict = judge(setup, seed, options.resume)
        counts[verdict.kind] += 1
        if verdict.kind != Kind.RIGHT:
            print(f"{dace_side.VERSION} seed {seed}: {verdict.kind}: {verdict.detail}", flush=True)
            if options.shrink:
                print_shrunk(setup, seed, verdict.kind)
    print(f"{dace_side.VERSION}: " + "; ".join(f"{counts[kind]} {kind}" for kind in Kind))
    return 1 if counts[Kind.FAULT] or counts[Kind.REFUSED] else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--sdfuse", type=Path, default=os.environ.get("SDFUSE", ROOT / "build/bin/sdfuse"))
    parser.add_argument("--target", choices=("interp", "cpu", "cuda-emu"), default="interp")
    parser.add_argument("--work", type=Path, help="keep graphs and results here, and use those that are there")
    parser.add_argument("--resume", action="store_true", help="also use the verdicts that are there")
    parser.add_argument("--shrink", action="store_true", help="print the smallest program with each verdict")
    options = parser.parse_args()
    if not options.sdfuse.is_file():
        parser.error(f"there is no {options.sdfuse}")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        return run(options, options.work or Path(scratch))


if __name__ == "__main__":
    sys.exit(main())
