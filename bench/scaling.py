"""Show how the time and memory of `sdfuse opt` grow with the graph, on generated programs of 100 to 10,000 maps.

Each figure is the least of several runs of the whole process: its CPU time, and its peak resident memory. It needs
GNU time. The exit status is 1 if ten times the maps take more than 15 times either.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

SIZES = (100, 1000, 10000)
MOST_GROWTH = 15

# A shape gives the right-hand side of each map. Map n writes t<n>, t0 is the input, and the last array the output.
Shape = Callable[[int], Iterator[str]]


def chain(maps: int) -> Iterator[str]:
    for n in range(maps):
        yield f"t{n}[i] * 0.5 + {n}"


def interleaved(maps: int) -> Iterator[str]:
    for n in range(maps - 1):
        yield f"t{max(n - 7, 0)}[i] * 0.5 + {n}"
    yield " + ".join(f"t{maps - 1 - back}[i]" for back in range(8))


def diamonds(maps: int) -> Iterator[str]:
    for top in range(0, maps - 2, 3):
        yield f"t{top}[i] * 0.5"
        yield f"t{top}[i] + {top}"
        yield f"t{top + 1}[i] * t{top + 2}[i]"


def stencils(maps: int) -> Iterator[str]:
    for n in range(maps):
        yield f"t{n}[i - 1] + t{n}[i + 1] * 0.5"


def fan(maps: int) -> Iterator[str]:
    """Half of the maps read the input, and the others add their results up."""
    width = maps // 2
    for n in range(width):
        yield f"t0[i] * {n + 2}"
    for n in range(width):
        yield f"t{width + n}[i] + t{n + 1}[i]"


SHAPES: dict[str, Shape] = {shape.__name__: shape for shape in (chain, interleaved, diamonds, stencils, fan)}


def program(shape: Shape, maps: int) -> str:
    values = list(shape(maps))
    lines = ["program scaling", "symbol N", "in t0: f64[N]", f"out t{len(values)}: f64[N]"]
    lines += [f"tmp t{n}: f64[N]" for n in range(1, len(values))]
    for n, value in enumerate(values, 1):
        margin = n if shape is stencils else 0
        lines.append(f"map i in {margin}:N - {margin} {{ t{n}[i] = {value} }}")
    return "\n".join(lines) + "\n"


def measure(command: list[str | Path]) -> tuple[float, float]:
    """CPU seconds and megabytes. A child starts with its parent's peak memory, so GNU time stands between."""
    with tempfile.NamedTemporaryFile("r") as report:
        process = subprocess.Popen(["time", "-f", "%M", "-o", report.name, *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{command[0]} failed")
        return usage.ru_utime + usage.ru_stime, int(report.read()) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run scaling")
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--sdfuse", type=Path, default=Path(__file__).resolve().parent.parent / "build/bin/sdfuse")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--emit", action="store_true", help="also schedule and generate code")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.shapes) - set(SHAPES):
        parser.error(f"no such shape: {', '.join(sorted(unknown))}")

    print(f"{'shape':12}{'maps':>7}{'seconds':>10}{'growth':>8}{'MB':>8}{'growth':>8}")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "scaling.sfg"
        action = ["emit", "-o", folder] if options.emit else ["opt"]
        command = [options.sdfuse, *action, file, "--target", options.target, "--size=N=10000000"]
        for name in options.shapes:
            last: tuple[float, float] | None = None
            for maps in SIZES:
                file.write_text(program(SHAPES[name], maps))
                runs = [measure(command) for _ in range(options.runs)]
                seconds, memory = (min(figures) for figures in zip(*runs, strict=True))
                growth = [seconds / last[0], memory / last[1]] if last else []
                worst = max([worst, *growth])
                cells = [f"{ratio:.1f}x" for ratio in growth] or ["", ""]
                print(f"{name:12}{maps:7}{seconds:10.3f}{cells[0]:>8}{memory:8.1f}{cells[1]:>8}".rstrip(), flush=True)
                last = seconds, memory
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
