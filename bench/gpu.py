#!/usr/bin/env python3
"""Check and time CUDA code on the GPU, the most telling cases first. Needs NumPy and nvcc, but no network.

Each row gives the median time of a call, the bytes per second (by the traffic that `sdfuse explain` estimates) and
their share of a measured device-to-device copy. It is saved as soon as it is known. A folder of stored cases, such as
CLOUDSC's or ICON's, is timed before the project's own programs.
"""

import argparse
import contextlib
import importlib
import importlib.util
import json
import multiprocessing
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from gpu_case import compare, open_device, time_sdfuse
from gpu_subjects import OwnProgram, Subject, subjects_for
from saved_cases import BIN, HERE, Failure

TESTS = ("runtime_test", "cuda_test", "launch_test", "algorithms_test")
# Each stands for a kind of kernel.
TELLING = (
    *("vertical_advection", "horizontal_diffusion", "long_chain", "atax", "softmax", "jacobi2d", "hydrostatic"),
    *("csr_spmv", "heat3d", "mvt", "harris_corners", "microphysics", "until_converged", "transposed_consumer"),
)
BYTES_FOR_A_JOB = 16 << 30

Figures = dict[str, Any]
Task = Callable[[Subject, argparse.Namespace, Connection], Figures]


class Worker:
    """A task in a process of its own. It answers once when it is ready, and again with its figures."""

    def __init__(self, task: Task, subject: Subject, options: argparse.Namespace) -> None:
        self.options, self.started = options, time.monotonic()
        self.line, other_end = multiprocessing.Pipe()
        options.number += 1
        self.process = multiprocessing.get_context("fork").Process(target=self._serve, args=(task, subject, other_end))
        self.process.start()
        other_end.close()
        self.figures: Figures = {}

    def _serve(self, task: Task, subject: Subject, line: Connection) -> None:
        os.setpgid(0, 0)  # So that its compilers end with it.
        os.dup2(2, 1)
        try:
            line.send(task(subject, self.options, line))
        except Exception as error:
            line.send({"failure": str(error).strip()[-1000:] or type(error).__name__})

    def await_answer(self) -> None:
        end = min(self.started + self.options.limit, self.options.deadline)
        if not self.line.poll(max(0, end - time.monotonic())):
            self.figures = {"skipped": "out of time"} if end == self.options.deadline else {"failure": "too slow"}
            return
        try:
            self.figures = self.line.recv()
        except EOFError:
            self.figures = {"failure": "its process has died"}

    def finish(self) -> Figures:
        if not self.figures:
            self.started = time.monotonic()
            self.line.send({})
            self.await_answer()
        self.stop()
        return self.figures

    def stop(self) -> None:
        if self.process.is_alive() and self.process.pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
        self.process.join()


def probe(_: Subject, options: argparse.Namespace, line: Connection) -> Figures:
    """In a worker too, since a process that has used CUDA cannot fork others that do."""
    device = open_device(options)
    return {"device": device.name, "copy_rate": device.copy_rate()}


def reference(case: Any, sizes: dict[str, int]) -> Figures:
    results = case.run_reference(case.inputs(sizes), sizes)
    return {name: results[name] for name in case.outputs}


def time_dace(subject: Subject, options: argparse.Namespace, line: Connection) -> Figures:
    # The programs were loaded without DaCe.
    for name in [name for name in sys.modules if name.partition(".")[0] in ("dace", "programs")]:
        del sys.modules[name]
    module = importlib.import_module(f"programs.{subject.group}")
    kind = importlib.import_module("programs.common").Case
    case = next(case for case in vars(module).values() if isinstance(case, kind) and case.name == subject.name)
    contestant = importlib.import_module("gpu_dace").Contestant(case, options.folder / f"dace-{case.name}")
    contestant.bind(case.inputs(case.bench), case.bench)
    contestant.seconds()
    compare(subject, contestant.outputs(), reference(case, case.bench), "DaCe")
    sizes = options.sizes[subject.name]
    inputs = case.inputs(sizes)
    line.send({})
    line.recv()
    contestant.bind(inputs, sizes)
    contestant.seconds()
    return {"seconds": statistics.median(contestant.seconds() for _ in range(options.repeats))}


def time_jax(subject: Subject, options: argparse.Namespace, line: Connection) -> Figures:
    assert isinstance(subject, OwnProgram)
    peers, case = importlib.import_module("gpu_peers"), subject.case
    platform = "cpu" if options.rehearse else "gpu"
    checked = case.name in peers.PROGRAMS and peers.measure(case.name, case.inputs(case.check), 1, platform)
    if not checked:
        return {"skipped": "-"}
    compare(subject, checked[0], reference(case, case.check), "JAX")
    inputs = case.inputs(options.sizes[case.name])
    line.send({})
    line.recv()
    return {"seconds": peers.measure(case.name, inputs, options.repeats, platform)[1]}


def run_batch(
    task: Task, batch: list[Subject], options: argparse.Namespace, take: Callable[[Subject, Figures], None]
) -> None:
    """All are prepared at once, but each is timed with nothing else running."""
    with contextlib.ExitStack() as running:
        workers = []
        for subject in batch:
            workers.append(Worker(task, subject, options))
            running.callback(workers[-1].stop)
        for worker in workers:
            worker.await_answer()
            if worker.figures:
                worker.stop()
        for subject, worker in zip(batch, workers, strict=True):
            take(subject, worker.finish())


class Results:
    """Prints each row, and adds a line of JSON to a file."""

    def __init__(self, options: argparse.Namespace, device: Figures) -> None:
        self.options, self.device = options, device
        self.outcomes: dict[str, int] = dict.fromkeys(("seconds", "failure", "skipped"), 0)
        options.save.parent.mkdir(parents=True, exist_ok=True)
        self._save({"started": time.strftime("%FT%TZ", time.gmtime())} | device)
        print(f"{device['device']}: a copy reads and writes {device['copy_rate'] / 1e9:.0f} GB/s")
        print(f"{'case':26}{'contestant':12}{'ms':>10}{'GB/s':>9}{'of copy':>9}", flush=True)

    def _save(self, figures: Figures) -> None:
        with self.options.save.open("a") as file:
            print(json.dumps(figures), file=file)

    def taker(self, contestant: str) -> Callable[[Subject, Figures], None]:
        return lambda subject, figures: self.add(subject, contestant, figures)

    def add(self, subject: Subject, contestant: str, figures: Figures) -> None:
        outcome = next(key for key in self.outcomes if key in figures)
        if contestant == "sdfuse":
            self.outcomes[outcome] += 1
        elif figures == {"skipped": "-"}:
            return
        self._save({"case": subject.name, "contestant": contestant} | figures)
        cells = f"{1e3 * figures[outcome]:10.3f}" if outcome == "seconds" else f"{outcome}: {figures[outcome]}"
        if "traffic_bytes" in figures:
            self.options.sizes[subject.name] = figures["sizes"]
            rate = figures["traffic_bytes"] / figures["seconds"]
            cells += f"{rate / 1e9:9.1f}{rate / self.device['copy_rate']:9.0%}"
        print(f"{subject.name:26}{contestant:12}{cells}", flush=True)


def peers(options: argparse.Namespace) -> dict[str, Task]:
    has_dace = not options.rehearse and all(map(importlib.util.find_spec, ("dace", "cupy")))
    found = {"DaCe": has_dace and time_dace, "JAX": importlib.util.find_spec("jax") and time_jax}
    return {name: task for name, task in found.items() if task and options.peers}


def run_cases(subjects: list[Subject], contestants: dict[str, Task], options: argparse.Namespace) -> int:
    """Returns the number of failures."""
    device: Figures = {}
    run_batch(probe, subjects[:1], options, lambda _, figures: device.update(figures))
    if "device" not in device:
        raise Failure(*device.values())
    options.copy_rate = device["copy_rate"]
    results = Results(options, device)
    for first in range(0, len(subjects), options.jobs):
        batch = subjects[first:][: options.jobs]
        if time.monotonic() >= options.deadline:
            for subject in batch:
                results.add(subject, "sdfuse", {"skipped": "out of time"})
            continue
        run_batch(time_sdfuse, batch, options, results.taker("sdfuse"))
        timed = [subject for subject in batch if isinstance(subject, OwnProgram) and subject.name in options.sizes]
        for name, task in contestants.items():
            run_batch(task, list(timed), options, results.taker(name))
    print("{seconds} timed, {failure} failed, {skipped} skipped".format(**results.outcomes), f"in {options.save}")
    return results.outcomes["failure"]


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


def most_telling_first(subjects: list[Subject]) -> list[Subject]:
    """Stored cases lead, but after the first of each group they let the telling programs pass."""
    leaders = {subject.group: subject for subject in reversed(subjects) if not isinstance(subject, OwnProgram)}

    def rank(subject: Subject) -> int:
        if isinstance(subject, OwnProgram):
            return TELLING.index(subject.name) if subject.name in TELLING else len(TELLING) + 1
        return -1 if subject in leaders.values() else len(TELLING) // 2

    return sorted(subjects, key=rank)


def parse_options() -> argparse.Namespace:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    jobs = max(1, min(len(os.sched_getaffinity(0)), memory // BYTES_FOR_A_JOB))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="programs, groups, folders of cases, 'all' or 'tests' (default: all)")
    add("--rehearse", action="store_true", help="the same steps with code for the CPU, at small sizes")
    add("--peers", action="store_true", help="also time DaCe and JAX, where they are installed")
    add("--arch", help="such as sm_90 (default: the GPU's)")
    add("--repeats", type=int, default=5, help="timed samples of each contestant")
    add("--limit", type=float, default=120, help="seconds to prepare one case, and again to time it")
    add("--budget", type=float, default=450, help="seconds after which the remaining cases are skipped")
    add("--jobs", type=int, default=jobs, help="cases to prepare at once")
    add("--save", type=Path, default=HERE.parent / "build/gpu-results.jsonl", help="the file to add the figures to")
    options = parser.parse_args()
    if min(options.repeats, options.jobs) < 1 or min(options.limit, options.budget) <= 0:
        parser.error("--repeats, --jobs, --limit and --budget must be positive")
    options.deadline, options.number, options.sizes = time.monotonic() + options.budget, 0, {}
    return options


def main() -> int:
    options = parse_options()
    contestants = peers(options)
    bundled = sorted(map(str, HERE.parent.glob("gpu-cases/*/")))
    try:
        subjects = subjects_for([name for name in options.names or [*bundled, "all"] if name != "tests"])
        with tempfile.TemporaryDirectory() as folder:
            options.folder = Path(folder)
            failures = run_cases(most_telling_first(subjects), contestants, options) if subjects else 0
        failures += run_tests(options.jobs) if "tests" in options.names else 0
    except (Failure, OSError) as error:
        print(f"gpu.py: {error}", file=sys.stderr)
        return 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
