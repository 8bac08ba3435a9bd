#!/usr/bin/env python3
"""Run the GPU tests, then check and time every benchmark program on the GPU. Needs NumPy and nvcc, but no network.

Each row gives the median time of a call, the bytes per second (by the traffic that `sdfuse explain` estimates) and
their share of a measured device-to-device copy. Where DaCe 2 and CuPy are installed, each program is timed under
DaCe's auto_optimize too, and where JAX is, one program of each group in JAX.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from saved_cases import BIN, HERE, Failure, Trial, load_cases, run

TESTS = ("runtime_test", "cuda_test", "launch_test", "algorithms_test")
COLUMNS = {"sdfuse ms": 11, "GB/s": 9, "of copy": 9, "DaCe ms": 11, "JAX ms": 10}
HAS_DACE = all(map(importlib.util.find_spec, ("dace", "cupy")))


class DacePeer:
    """A process of gpu_dace.py that has built and checked the program, and waits to time it."""

    def __init__(self, trial: Trial, options: argparse.Namespace) -> None:
        self.limit: float = options.limit
        self.verdict = ""
        words = [HERE / "gpu_dace.py", trial.case.group, trial.case.name, trial.folder, str(options.repeats)]
        log = trial.folder / "dace.log"
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, *words],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        if not self.answer():
            print(f"{trial.case.name} in DaCe: {self.verdict} {log.read_text().strip()[-200:]!r}", file=sys.stderr)
            return
        try:
            trial.compare_folder("dace", "DaCe")
        except Failure:
            self.stop("wrong")

    def stop(self, verdict: str) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.verdict = verdict

    def answer(self) -> bytes:
        assert self.process.stdout
        in_time = select.select([self.process.stdout], [], [], self.limit)[0]
        line = self.process.stdout.readline() if in_time else b""
        if not line:
            self.stop("fails" if in_time else "too slow")
        return line

    def cell(self) -> str:
        assert self.process.stdin
        if not self.verdict:
            self.process.stdin.write(b"\n")
            if line := self.answer():
                self.stop(f"{1e3 * float(line):.3f}")
        return self.verdict


def prepare(case: Any, folder: Path, options: argparse.Namespace) -> tuple[Trial, DacePeer | None]:
    """Checks the case at every size, which also fills the compile cache, and returns what is to be timed."""
    target = ["--target", "cuda-emu" if options.rehearse else "cuda", "--arch", options.arch]
    for label in ("edge", "check") if options.rehearse else ("edge", "check", "bench"):
        trial = Trial(case, label, folder, target)
        trial.check()
        if label == "check":  # At the largest size, unoptimized code can keep one thread busy for minutes.
            trial.check("-O0")
    return trial, DacePeer(trial, options) if HAS_DACE and not options.rehearse else None


def jax_seconds(trial: Trial, options: argparse.Namespace) -> float | None:
    if not importlib.util.find_spec("jax"):
        return None
    import gpu_peers

    if trial.case.name not in gpu_peers.PROGRAMS:
        return None
    inputs = {file.stem: np.load(file) for file in trial.folder.glob("*.npy")}
    timed = gpu_peers.measure(trial.case.name, inputs, options.repeats, "cpu" if options.rehearse else "gpu")
    if timed is None:
        return None
    trial.compare(timed[0], "JAX")
    return timed[1]


def measure(trial: Trial, dace: DacePeer | None, copy_rate: float | None, options: argparse.Namespace) -> list[str]:
    in_dace = dace.cell() if dace else "-"
    seconds = trial.seconds(options.repeats)
    rate = trial.traffic_bytes() / max(seconds, 1e-9)
    in_jax = jax_seconds(trial, options)
    return [
        f"{1e3 * seconds:.3f}",
        f"{rate / 1e9:.1f}",
        f"{rate / copy_rate:.0%}" if copy_rate else "-",
        in_dace,
        f"{1e3 * in_jax:.3f}" if in_jax else "-",
    ]


def print_row(name: str, cells: list[str]) -> None:
    print(name.ljust(22), *map(str.rjust, cells, COLUMNS.values()), sep="", flush=True)


def run_cases(cases: list[Any], copy_rate: float | None, folder: Path, options: argparse.Namespace) -> int:
    """Returns the number of failures. Cases are prepared several at once, but timed with nothing else running."""
    failures = 0
    print_row("case", list(COLUMNS))
    for first in range(0, len(cases), options.jobs):
        with ThreadPoolExecutor(options.jobs) as pool:
            batch = {case.name: pool.submit(prepare, case, folder, options) for case in cases[first:][: options.jobs]}
        for name, prepared in batch.items():
            try:
                print_row(name, measure(*prepared.result(), copy_rate, options))
            except Failure as failure:
                print(f"{name:22}FAILED: {failure}", flush=True)
                failures += 1
            shutil.rmtree(folder / name)
    return failures


def run_tests(jobs: int) -> int:
    """Returns the number of test programs that fail. Each is run in shards, since most of the time goes to nvcc."""

    def run_shard(name: str, shard: int) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"GTEST_TOTAL_SHARDS": str(jobs), "GTEST_SHARD_INDEX": str(shard)}
        command: list[str | Path] = [BIN / name, "--gtest_brief=1"]
        return subprocess.run(command, cwd=HERE.parent, env=environment, capture_output=True, text=True, check=False)

    failures = 0
    with ThreadPoolExecutor(jobs) as pool:
        started = {name: [pool.submit(run_shard, name, shard) for shard in range(jobs)] for name in TESTS}
        for name, futures in started.items():
            shards = [future.result() for future in futures]
            failed = [shard.stdout + shard.stderr for shard in shards if shard.returncode != 0]
            report = "".join(shard.stdout for shard in shards)
            passed, skipped = (
                sum(map(int, re.findall(rf"{word} +] (\d+) test", report))) for word in ("PASSED", "SKIPPED")
            )
            print(f"{name}: {passed} passed, {skipped} skipped", *failed, sep="\n", flush=True)
            failures += bool(failed)
    return failures


def probe_device(folder: Path, options: argparse.Namespace) -> float | None:
    """Returns the bytes per second of a device copy, and fills in the architecture."""
    nvcc = os.environ.get("SDFUSE_NVCC") or shutil.which("nvcc")
    if nvcc:
        run(nvcc, HERE / "gpu_probe.cu", "-o", folder / "probe")
    if options.rehearse:
        options.arch = options.arch or "sm_90"
        print("A rehearsal on the emulator at small sizes. Its times mean nothing.")
        return None
    if not nvcc:
        raise Failure("there is no nvcc in PATH")
    device = json.loads(run(folder / "probe"))
    options.arch = options.arch or device["arch"]
    print(f"{device['name']} ({device['arch']}): a copy reads and writes {device['bytes_per_second'] / 1e9:.0f} GB/s")
    return float(device["bytes_per_second"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="cases, groups or 'tests' (default: all)")
    parser.add_argument("--rehearse", action="store_true", help="use cuda-emu and small sizes; needs no GPU")
    parser.add_argument("--arch", help="such as sm_90 (default: the GPU's)")
    parser.add_argument("--repeats", type=int, default=5, help="timed calls of each contestant")
    parser.add_argument("--limit", type=float, default=90, help="seconds for DaCe to build and run one program")
    parser.add_argument("--jobs", type=int, default=min(16, os.cpu_count() or 1), help="cases to compile at once")
    options = parser.parse_args()
    cases = load_cases()
    if unknown := set(options.names) - {"tests"} - {name for case in cases for name in (case.name, case.group)}:
        parser.error(f"no such case or group: {', '.join(sorted(unknown))}")
    if options.repeats < 1 or options.jobs < 1:
        parser.error("--repeats and --jobs must be at least 1")
    cases = [case for case in cases if not options.names or {case.name, case.group} & set(options.names)]

    with tempfile.TemporaryDirectory() as scratch:
        try:
            copy_rate = probe_device(Path(scratch), options)
            failures = run_tests(options.jobs) if not options.names or "tests" in options.names else 0
            failures += run_cases(cases, copy_rate, Path(scratch), options)
        except (Failure, OSError) as error:
            print(f"gpu.py: {error}", file=sys.stderr)
            return 1
    print(f"{len(cases)} cases, {failures} failures")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
