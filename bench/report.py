"""The results of bench/kernels.py as a Markdown table, a summary and a plot."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from contestants import speedup
from limit import LOOP_BYTES

PEERS = ("DaCe", "NumPy", "Numba", "JAX")
MODES = ("exact", "fast")


@dataclass
class Row:
    name: str
    group: str
    least_bytes: int
    seconds: dict[str, list[float]] = field(default_factory=dict)
    vectorized: int = 0
    vector_loops: int = 0
    note: str = ""  # Why DaCe's simplified graph was timed.

    def quartiles(self, column: str) -> tuple[float, float, float]:
        """A contestant's time over sdfuse's. For the limit, sdfuse's time over it."""
        ours, theirs = self.seconds["precise"], self.seconds[column]
        return speedup(theirs, ours) if column == "limit" else speedup(ours, theirs)

    def ratio(self, column: str) -> float:
        return self.quartiles(column)[1]

    def over_best_peer(self) -> float:
        return min(self.ratio(peer) for peer in PEERS if peer in self.seconds)

    def cell(self, column: str) -> str:
        if column not in self.seconds:
            return ""
        low, middle, high = self.quartiles(column)
        digits = 2 if middle < 10 else 1
        return f"{middle:.{digits}f} ±{(high - low) / 2:.{digits}f}" + ("†" if column == "DaCe" and self.note else "")


def print_cells(name: str, cells: Sequence[str]) -> None:
    print(f"| {name:20} |", " | ".join(f"{cell:>11}" for cell in cells), "|", flush=True)


def describe(label: str, ratios: dict[str, float]) -> None:
    least, most = (pick(ratios, key=ratios.__getitem__) for pick in (min, max))
    print(
        f"{label}: geometric mean {statistics.geometric_mean(ratios.values()):.2f}, "
        f"median {statistics.median(ratios.values()):.2f}, "
        f"from {ratios[least]:.2f} ({least}) to {ratios[most]:.2f} ({most})"
    )


class Table:
    """Prints each row as it comes."""

    def __init__(self, rivals: Sequence[str]) -> None:
        self.rows: list[Row] = []
        self.columns = ["limit", *(name for name in PEERS + MODES if name in rivals)]
        print_cells("Case", ["ms", "Over limit", *self.columns[1:]])
        print_cells("---", ["---:"] * (1 + len(self.columns)))

    def add(self, row: Row) -> None:
        self.rows.append(row)
        print_cells(row.name, [f"{1e3 * statistics.median(row.seconds['precise']):.1f}", *map(row.cell, self.columns)])

    def summarize(self) -> None:
        if not self.rows:
            return
        print()
        for row in self.rows:
            if row.note:
                print(f"† {row.name}: {row.note}, so this is DaCe's simplified graph")
        for loop, count in LOOP_BYTES.items():
            rates = [count / statistics.median(row.seconds[loop]) / 1e9 for row in self.rows]
            print(f"{loop} loop: median {statistics.median(rates):.0f} GB/s, from {min(rates):.0f} to {max(rates):.0f}")
        for column in self.columns:
            if ratios := {row.name: row.ratio(column) for row in self.rows if column in row.seconds}:
                describe(column, ratios)
        if "DaCe" in self.columns:
            describe("best peer", {row.name: row.over_best_peer() for row in self.rows})
            for group in dict.fromkeys(row.group for row in self.rows):
                describe(f"DaCe, {group}", {row.name: row.ratio("DaCe") for row in self.rows if row.group == group})
        if sweeps := {row.name: row.ratio("limit") for row in self.rows if row.group in ("stencil", "column")}:
            describe("limit, stencil and column", sweeps)

    def plot(self, file: Path) -> None:
        import matplotlib as mpl
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 1 + 0.19 * len(self.rows)), layout="constrained")
        axes = figure.subplots()
        styles = {"limit": ("|", "#555555"), "DaCe": ("o", "#0072b2"), "NumPy": ("s", "#e69f00")}
        styles |= {"Numba": ("^", "#009e73"), "JAX": ("D", "#cc79a7")}
        for column, (marker, colour) in styles.items():
            timed = {place: row.ratio(column) for place, row in enumerate(self.rows) if column in row.seconds}
            ratios = [1 / ratio if column == "limit" else ratio for ratio in timed.values()]
            if timed:
                axes.plot(ratios, list(timed), marker, color=colour, label=column, markersize=5, markeredgewidth=1.2)
        axes.axvline(1, color="black", linewidth=1)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel("Time relative to sdfuse: right of the line is slower")
        axes.set_yticks(range(len(self.rows)), [row.name for row in self.rows], fontsize=8)
        axes.set_ylim(len(self.rows), -1)
        axes.grid(color="#e4e4e4")
        figure.legend(loc="outside upper center", ncols=len(styles), frameon=False)
        with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sdfuse"}):
            figure.savefig(file, metadata={"Date": None})
