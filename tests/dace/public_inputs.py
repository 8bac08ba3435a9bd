"""Valid inputs for the public graphs whose subscripts come from data. It needs only Python's own library."""

import array
import itertools
import math
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Shape = list[int]
Element = Callable[[Sequence[int]], float]


def write_npy(path: Path, element_type: str, shape: Shape, element: Element) -> None:
    description, code = {"f64": ("<f8", "d"), "i32": ("<i4", "i"), "i64": ("<i8", "q")}[element_type]
    header = f"{{'descr': '{description}', 'fortran_order': False, 'shape': {tuple(shape)}}}\n".encode()
    values: Any = map(element, itertools.product(*map(range, shape)))
    elements = array.array(code, values).tobytes()
    path.write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + elements)


def constant(value: float) -> Element:
    return lambda _: value


def write_inputs(
    program: dict[str, Any], folder: Path, size_of: Callable[[str], int], element_of: Callable[[str], Element]
) -> None:
    """`program` is sdfuse JSON. Each symbol and each argument gets its own file."""
    folder.mkdir()
    sizes = {symbol: size_of(symbol) for symbol in program["symbols"]}
    for symbol, size in sizes.items():
        write_npy(folder / f"{symbol}.npy", "i64", [], constant(size))
    for argument in program["arguments"]:
        shape = [sum_of(extent, sizes) for extent in argument.get("shape", [])]
        write_npy(folder / f"{argument['name']}.npy", argument["type"], shape, element_of(argument["name"]))


def sum_of(extent: str, sizes: dict[str, int]) -> int:
    terms = re.findall(r"(-?) ?`?([\w.]+)`?", extent)
    return sum((int(term) if term.isdigit() else sizes[term]) * (-1 if sign else 1) for sign, term in terms)


class Torus:
    """A triangular mesh on a periodic grid of squares, each cut in two. Each table lists an entity's neighbours."""

    def __init__(self, side: int) -> None:
        def vertex(x: int, y: int) -> int:
            return x % side * side + y % side

        squares = list(itertools.product(range(side), repeat=2))
        cells = [
            [vertex(x, y), corner, vertex(x + 1, y + 1)]
            for x, y in squares
            for corner in (vertex(x + 1, y), vertex(x, y + 1))
        ]
        edges = sorted({tuple(sorted(pair)) for cell in cells for pair in itertools.combinations(cell, 2)})
        cell_edges = [[e for e, edge in enumerate(edges) if set(edge) <= set(cell)] for cell in cells]
        edge_cells = [[c for c, own in enumerate(cell_edges) if e in own] for e in range(len(edges))]
        quads = [[o for c in own for o in cell_edges[c] if o != e] for e, own in enumerate(edge_cells)]
        vertices = range(side * side)
        self.counts = {"cells": len(cells), "edges": len(edges), "verts": len(vertices)}
        self.tables: dict[tuple[str, str], Sequence[Sequence[int]]] = {
            ("cells", "edge"): cell_edges,
            ("cells", "neighbor"): [[sum(edge_cells[e]) - c for e in own] for c, own in enumerate(cell_edges)],
            ("edges", "cell"): edge_cells,
            ("edges", "quad"): quads,
            ("edges", "vertex"): edges,
            ("verts", "cell"): [[c for c, cell in enumerate(cells) if v in cell] for v in vertices],
            ("verts", "edge"): [[e for e, edge in enumerate(edges) if v in edge] for v in vertices],
        }


def write_icon(program: dict[str, Any], folder: Path) -> None:
    """ICON stores entities in blocks of `nproma`, and counts from 1. The last block of each kind is partly filled."""
    mesh, nproma, most_neighbours = Torus(4), 7, 6
    blocks = {kind: math.ceil(count / nproma) for kind, count in mesh.counts.items()}
    # The tables of where each boundary zone starts and ends. A torus has none, so all cover the whole mesh.
    first_zone, zones = -13, 28
    numbers = random.Random(1)

    def size_of(symbol: str) -> int:
        is_zone_table = re.search(r"(start|end)_(block|index)", symbol)
        if re.search(r"S?OA_", symbol):
            return first_zone if is_zone_table else 1
        if kind := re.search(r"nblks_(\w)", symbol):
            return next(count for name, count in blocks.items() if name.startswith(kind[1]))
        if symbol.endswith("nproma"):
            return nproma
        if re.search(r"A_z_\w+_d_1", symbol):
            return 91  # Levels
        return zones if is_zone_table else max(nproma, most_neighbours, *blocks.values())

    def element_of(name: str) -> Element:
        if table := re.search(r"(cells|edges|verts)__m_(\w+)_(idx|blk)$", name):
            rows = mesh.tables[table[1], table[2]]

            def neighbour(at: Sequence[int]) -> int:
                row = rows[min(at[1] * nproma + at[0], len(rows) - 1)]
                block, index = divmod(row[at[2] % len(row)], nproma)
                return 1 + (index if table[3] == "idx" else block)

            return neighbour
        if zone := re.search(r"(cells|edges|verts)__m_(start|end)_(block|index)$", name):
            block, index = divmod(mesh.counts[zone[1]] - 1 if zone[2] == "end" else 0, nproma)
            return constant(1 + (block if zone[3] == "block" else index))
        settings = {"nflatlev": 30, "nrdmax": 20, "ntnd": 2, "dtime": 2.0, "owner_mask": 1, "lextra_diffu": 1}
        settings |= dict.fromkeys(("ldeepatmo", "accel_node", "timer_intp", "veltend", "timers_level"), 0)
        for ending, value in settings.items():
            if name.endswith(ending):
                return constant(value)
        return lambda _: numbers.uniform(0.1, 1) if "ddqz" in name else numbers.uniform(-1, 1)

    write_inputs(program, folder, size_of, element_of)


def write_ecrad(program: dict[str, Any], folder: Path) -> None:
    """Two partly cloudy columns.

    As saved, the graph loops forever under a clear top level, and draws 140 random numbers for each column's levels.
    """
    columns, levels, points, bands, samples = 2, 140, 140, 16, 5
    numbers = random.Random(1)

    def size_of(symbol: str) -> int:
        if "SOA_" in symbol or "istartcol" in symbol:
            return 1
        if "nlev" in symbol:
            return levels
        if "SA_val" in symbol:
            return samples
        if re.search(r"_g(_lw)?_d_0", symbol):
            return points
        return levels + 1 if "_d_1" in symbol else columns

    def element_of(name: str) -> Element:
        settings = {"istartcol": 1, "iendcol": columns, "ncdf": samples, "nfsd": samples}
        for part, value in settings.items():
            if part in name:
                return constant(value)
        if "i_band" in name:
            return lambda at: 1 + at[0] * bands // points
        if "iseed" in name:
            return lambda _: numbers.randrange(1, 10**6)
        if name.endswith("fraction"):
            return lambda at: max(numbers.uniform(-0.5, 1), 0 if at[1] else 0.1)
        return lambda _: numbers.uniform(0.05, 1)

    write_inputs(program, folder, size_of, element_of)
