"""Holds the benchmark programs to their golden texts and kernel counts, and their results to NumPy's."""

import argparse
import difflib
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "bench"))

from saved_cases import BIN, Failure, Trial, load_cases, options_for, run  # noqa: E402


def optimized_text(case: Any) -> str:
    """At the benchmark's sizes. A program that is the same for both targets stands once."""
    figures, programs = "", {}
    for target in ("cpu", "cuda"):
        options = [*options_for(case, "bench"), "--target", target]
        after = json.loads(run(BIN / "sdfuse", "explain", *options, "--json"))["after"]
        figures += f"# {target}: kernels {after['kernels']}, temporary bytes {after['temporary_bytes']}\n"
        programs[target] = run(BIN / "sdfuse", "opt", *options)
    if programs["cpu"] == programs["cuda"]:
        return f"{figures}\n{programs['cpu']}"
    return figures + "".join(f"\n# For {target}\n{text}" for target, text in programs.items())


def check_text(case: Any, renew: bool) -> None:
    file, text = HERE / "programs" / f"{case.name}.txt", optimized_text(case)
    if renew:
        file.write_text(text)
    golden = file.read_text() if file.exists() else ""
    if text != golden:
        lines = difflib.unified_diff(golden.splitlines(), text.splitlines(), file.name, "now", lineterm="")
        raise Failure("\n".join(["if this change is meant, run scripts/renew-goldens", *lines]))


def check_results(case: Any) -> None:
    for target in ("cpu", "cuda-emu"):
        with tempfile.TemporaryDirectory() as folder:
            for label in ("check", "edge"):
                Trial(case, label, Path(folder), ["--target", target]).check()


def passes(case: Any, options: argparse.Namespace) -> bool:
    try:
        check_text(case, options.renew)
        if options.results:
            check_results(case)
    except Failure as failure:
        print(f"FAILED {case.name}: {failure}", flush=True)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renew", action="store_true", help="write the golden texts")
    parser.add_argument("--results", action="store_true", help="also compile and run each, on cpu and cuda-emu")
    options = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda case: passes(case, options), load_cases()))
    print(f"{sum(passed)} of {len(passed)} programs passed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
