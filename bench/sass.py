"""Count what the CUDA code does on an H100, without one: blocks, instructions for each byte, sectors and divisions.

The host code runs against a stub, which gives each launch with its parameters. Sample warps are then followed through
the SASS that nvcc makes for sm_90. The bytes are those of `sdfuse explain`. A row is a kernel that moves a tenth of
them or more, and a star marks a figure that misses the goal for the program's group.
"""

import argparse
import ctypes
import json
import math
import re
import shutil
import sys
import sysconfig
import tempfile
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import sass_code
from emitted import Emitted
from gpu_subjects import Subject, subjects_for
from sass_thread import Launch, Thread, Trace
from saved_cases import HERE, Failure, run

WARP, SECTOR = 32, 32
NOTABLE_SHARE = 0.1
MOST_LAUNCHES = 1_000_000  # Since every fetched value is 0, a loop may never end.
MOST_INSTRUCTIONS = 3_000_000  # Of one thread.
ENOUGH_INSTRUCTIONS = 40_000  # Of all samples of a launch.
INSTRUCTIONS_FOR_SECTORS = 3000  # So far all lanes of a warp are followed.
TEAM_WARPS = 4  # Where warps wait for each other, the first has other work than the rest, so they count in such groups.
SAMPLED_WARPS = 24
LONG_LOOP = 16
ON_LAUNCH = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


@dataclass(frozen=True)
class Goal:
    blocks: int
    instructions: float
    sectors: float


GOALS = {
    "pointwise": Goal(528, 6, 1.05),
    "stencil": Goal(528, 6, 1.3),
    "column": Goal(132, 8, 1.1),
    "reduce": Goal(264, 4, 1.15),
    "linalg": Goal(264, 4, 1.15),
    "irregular": Goal(264, 6, 1.1),
}


@dataclass
class Counts:
    """Of one kernel in one call of its program."""

    program: str
    kernel: str
    group: str
    share: float
    times: int
    blocks: int
    instructions_per_byte: float
    sectors_over_least: float
    divisions_in_loops: int
    guessed_branches: int
    is_cut_short: bool
    warnings: list[str]
    misses: list[str]


def launches_of(subject: Subject, code: Emitted) -> dict[str, list[Launch]]:
    emulator, headers = HERE.parent / "runtime/emu", code.folder / "include"
    shutil.copytree(HERE / "sass_host", headers)
    shutil.copy(emulator / "stand_in/emu_device.h", headers)
    shutil.copy(emulator / "abi.h", headers / "emu_abi.h")
    built = code.folder / "host.so"
    run("c++", "-x", "c++", "-std=c++17", "-w", "-shared", "-fPIC", f"-I{headers}", code.source, "-o", built)
    library = ctypes.CDLL(str(built))
    by_address: dict[int, list[Launch]] = defaultdict(list)

    def note(kernel: int, config: int, parameters: int, size: int) -> int:
        extents = tuple((ctypes.c_uint * 6).from_address(config))
        by_address[kernel].append(Launch(extents[:3], extents[3:], ctypes.string_at(parameters, size)))
        return len(by_address[kernel]) > MOST_LAUNCHES

    callback = ON_LAUNCH(note)
    ctypes.c_void_p.in_dll(library, "on_launch").value = ctypes.cast(callback, ctypes.c_void_p).value
    # The host never touches the device's memory, so any aligned address will do.
    addresses = {argument.name: number + 2 << 40 for number, argument in enumerate(code.arguments)}
    arguments = code.entry_arguments(subject.scalars(code, code.sizes), addresses, code.sizes)
    if status := library[f"{code.source.stem}_run"](*arguments, ctypes.c_void_p(1 << 40), None, None):
        raise Failure(f"the host code returns {status}")
    names = {launch["kernel"] for launch in code.report["launches"]}
    found = {name: by_address[ctypes.cast(library[name], ctypes.c_void_p).value or 0] for name in names}
    return {name: launches for name, launches in found.items() if launches}


def machine_code(source: Path, flags: list[str]) -> dict[str, list[sass_code.Instruction]]:
    from_pip = Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/nvdisasm")
    nvcc, nvdisasm = shutil.which("nvcc"), next(from_pip, None) or shutil.which("nvdisasm")
    if not nvcc or not nvdisasm:
        raise Failure("this needs nvcc in PATH, and nvdisasm there or from bench/requirements-sass.txt")
    run(nvcc, "-cubin", *flags, source, "-o", source.with_suffix(".cubin"))
    return sass_code.parse(run(nvdisasm, "--print-code", source.with_suffix(".cubin")))


def count_sectors(lanes: list[Trace]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for request in set().union(*(lane.accesses for lane in lanes)):
        accesses = {lane.accesses[request] for lane in lanes if request in lane.accesses}
        if any(address is None for address, _ in accesses):
            counts["gathers"] += 1
            continue
        counts["sectors"] += len({(address or 0) // SECTOR for address, _ in accesses})
        counts["least"] += math.ceil(sum(size for _, size in accesses) / SECTOR)
    return counts


def sample(code: list[sass_code.Instruction], launch: Launch) -> dict[str, float]:
    """Means over some warps. Each runs as many instructions as the busier of its first and last lane."""
    blocks, threads = math.prod(launch.grid), math.prod(launch.block)
    warps = math.ceil(threads / WARP)
    total: Counter[str] = Counter()
    fewest = min(warps, TEAM_WARPS) if any(instruction.name == "BAR" for instruction in code) else 1
    while total["warps"] % fewest or (
        total["warps"] < min(SAMPLED_WARPS, blocks * warps) and total["instructions"] < ENOUGH_INSTRUCTIONS
    ):
        # Steps of the golden ratio spread evenly, whatever the grid's rows are.
        block = int(blocks * ((0.5 + total["warps"] * (math.sqrt(5) - 1) / 2) % 1))
        lanes = range(threads)[total["warps"] % warps * WARP :][:WARP]
        ends = [Thread(code, launch, block, lane).run(MOST_INSTRUCTIONS) for lane in {lanes[0], lanes[-1]}]
        busier = max(ends, key=lambda trace: trace.instructions)
        if total["instructions"] < INSTRUCTIONS_FOR_SECTORS or total["warps"] < fewest:
            total += count_sectors([Thread(code, launch, block, lane).run(INSTRUCTIONS_FOR_SECTORS) for lane in lanes])
        total += Counter(warps=1, instructions=busier.instructions, divisions=busier.repeated_divisions)
        total += Counter(guesses=busier.guesses, cut_short=int(not busier.has_ended))
        total["long_loops"] += max(busier.visits.values(), default=0) >= LONG_LOOP
    means = {name: count / total["warps"] for name, count in total.items()}
    return means | {"issued": means["instructions"] * WARP * warps * blocks}


def goal_of(group: str, code: Emitted) -> Goal:
    goal = GOALS[group]
    if group == "pointwise" and re.search(r"\b(exp|log)\w*\(", json.dumps(code.program["body"])):
        return replace(goal, instructions=12)
    if group == "stencil" and all(argument.type != "f64" for argument in code.arguments if argument.shape):
        return replace(goal, instructions=10)
    return goal


def count(subject: Subject, folder: Path, options: list[str]) -> list[Counts]:
    code = Emitted(subject.graph, subject.bench, subject.defines, ["--target=cuda", "--arch=sm_90", *options], folder)
    listed_bytes: Counter[str] = Counter()
    listed_times: Counter[str] = Counter()
    for site in code.report["launches"]:
        listed_bytes[site["kernel"]] += site["bytes"] * site["times"]
        listed_times[site["kernel"]] += site["times"]
    kernels = machine_code(code.source, code.code["compile_flags"])
    launches, rows = launches_of(subject, code), []
    for name, moved in listed_bytes.items():
        if moved < NOTABLE_SHARE * listed_bytes.total() or name not in launches:
            continue
        chosen = {launches[name][len(launches[name]) * sixth // 6] for sixth in (1, 3, 5)}
        mean: dict[str, float] = defaultdict(float)
        for launch in chosen:
            for key, value in sample(kernels[name], launch).items():
                mean[key] += value / len(chosen)
        by_habit = "irregular" if mean["gathers"] else "column" if mean["long_loops"] else "pointwise"
        row = Counts(
            program=subject.name,
            kernel=name,
            group=subject.group if subject.group in GOALS else by_habit,
            share=moved / listed_bytes.total(),
            times=len(launches[name]),
            blocks=round(sum(math.prod(launch.grid) for launch in launches[name]) / len(launches[name])),
            instructions_per_byte=mean["issued"] * listed_times[name] / max(moved, 1),
            sectors_over_least=mean["sectors"] / mean["least"] if mean["least"] else 1,
            divisions_in_loops=math.ceil(mean["divisions"]),
            guessed_branches=math.ceil(mean["guesses"]),
            is_cut_short=mean["cut_short"] > 0,
            warnings=sorted({entry["kind"] for entry in code.report["warnings"] if entry["kernel"] in (name, "")}),
            misses=[],
        )
        goal = goal_of(row.group, code)
        holds = {
            "blocks": row.blocks >= goal.blocks,
            "instructions": round(row.instructions_per_byte, 1) <= goal.instructions and not row.is_cut_short,
            "sectors": round(row.sectors_over_least, 2) <= goal.sectors,
            "divisions": row.divisions_in_loops == 0,
        }
        rows.append(replace(row, misses=[figure for figure, is_held in holds.items() if not is_held]))
    return rows


def table_row(row: Counts) -> str:
    figures = {
        "blocks": f"{row.blocks:,}",
        "instructions": f"{'over ' * row.is_cut_short}{row.instructions_per_byte:.1f}",
        "sectors": f"{row.sectors_over_least:.2f}",
        "divisions": str(row.divisions_in_loops),
    }
    marked = [text + "*" * (figure in row.misses) for figure, text in figures.items()]
    return "| " + " | ".join([row.program, row.group, f"{row.share:.0%}", *marked, ", ".join(row.warnings)]) + " |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run sass")
    parser.add_argument("names", nargs="*", metavar="NAME", help="programs, groups or folders of cases (default: all)")
    parser.add_argument("--option", action="append", default=[], help="for sdfuse, such as --option=--fp=fast")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each kernel")
    options = parser.parse_args()
    try:
        subjects = subjects_for(options.names or ["all"])
    except Failure as failure:
        parser.error(str(failure))
    if not options.json:
        print("| Program | Group | Of its bytes | Blocks | Instructions a byte | Sectors | Divisions | Warnings |")
        print("|---|---|--:|--:|--:|--:|--:|---|")
    held = failures = 0
    for subject in subjects:
        try:
            with tempfile.TemporaryDirectory() as folder:
                rows = count(subject, Path(folder), options.option)
        except Failure as failure:
            print(f"{subject.name}: {failure}", file=sys.stderr)
            failures += 1
            continue
        for row in rows:
            print(json.dumps(asdict(row)) if options.json else table_row(row), flush=True)
        held += not any(row.misses for row in rows)
    print(f"{held} of {len(subjects)} programs meet every goal", file=sys.stderr)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
