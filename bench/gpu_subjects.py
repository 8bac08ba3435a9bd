"""What the GPU's benchmarks take: this project's programs, and cases that are stored in a folder of their own."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from emitted import Emitted, Sizes, Values
from saved_cases import HERE, Failure, load_cases

# ECMWF's own GPU runs of CLOUDSC have so many.
COLUMNS = 163_840
# A smaller size counts levels, steps or bins, or the length of a row beside far more rows.
LEAST_GROWING_SIZE, GROWING_RANGE = 101, 16


class Subject(ABC):
    """A graph with sizes: `bench`, at which the CPU is timed too, and those at which its results are known."""

    name: str
    group: str
    graph: Path
    defines: Mapping[str, float] = {}
    bench: Sizes
    small: Sizes
    known: Sequence[Sizes]
    rtol: float
    atol: float

    @abstractmethod
    def inputs(self, code: Emitted, sizes: Sizes) -> Values: ...

    @abstractmethod
    def expected(self, code: Emitted, sizes: Sizes) -> Values: ...

    @abstractmethod
    def scalars(self, code: Emitted, sizes: Sizes) -> Values:
        """At least the scalar inputs, without the cost of large arrays."""

    def timed_sizes(self, traffic_at: Callable[[Sizes], int], least_bytes: float) -> Sizes:
        return self.bench

    def small_twin(self) -> "Subject":
        """For a graph that has its sizes compiled in, the same program at sizes whose results are known."""
        return self


class OwnProgram(Subject):
    def __init__(self, case: Any) -> None:
        self.case, self.name, self.group, self.rtol, self.atol = case, case.name, case.group, case.rtol, case.atol
        self.graph = HERE / "graphs" / f"{case.name}.sdfgz"
        self.bench, self.small, self.known = case.bench, case.check, [case.edge, case.check, case.bench]

    def inputs(self, code: Emitted, sizes: Sizes) -> Values:
        return dict(self.case.inputs(sizes))

    def expected(self, code: Emitted, sizes: Sizes) -> Values:
        results = self.case.run_reference(self.case.inputs(sizes), sizes)
        return {name: results[name] for name in self.case.outputs}

    def scalars(self, code: Emitted, sizes: Sizes) -> Values:
        return self.inputs(code, self.small)

    def timed_sizes(self, traffic_at: Callable[[Sizes], int], least_bytes: float) -> Sizes:
        least_size = max(LEAST_GROWING_SIZE, max(self.bench.values()) // GROWING_RANGE)

        def grown(factor: int) -> Sizes:
            return {name: size * factor if size >= least_size else size for name, size in self.bench.items()}

        traffic = traffic_at(self.bench)
        power = round(math.log2(traffic_at(grown(2)) / traffic))
        return grown(math.ceil((least_bytes / traffic) ** (1 / power))) if power > 0 else self.bench


def repeated(value: Any, shape: Sequence[int]) -> Any:
    for axis, length in enumerate(shape):
        if length != value.shape[axis]:
            value = value.take(np.arange(length) % value.shape[axis], axis)
    return value


class StoredCase(Subject):
    """A folder with case.json and check/. Larger inputs are the stored ones, repeated."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.facts = facts = json.loads((folder / "case.json").read_text())
        self.group, self.rtol, self.atol = facts["group"], facts["rtol"], facts["atol"]
        self.graph, self.defines = folder / facts.get("graph", "dace2.sdfgz"), facts.get("defines", {})
        self.small = facts["sizes"]["check"]
        self.bench = facts["sizes"].get("bench", self.small)
        self.known = [self.small, self.bench] if self.bench != self.small else [self.small]

    def _load(self, part: str, code: Emitted, sizes: Sizes, wanted: Callable[[Any], bool]) -> Values:
        files = {argument: self.folder / "check" / part / f"{argument.name}.npy" for argument in code.arguments}
        return {
            argument.name: self._grown(argument.name, np.load(file), argument.shape_at(sizes), sizes)
            for argument, file in files.items()
            if file.exists() and wanted(argument)
        }

    def _grown(self, name: str, value: Any, shape: Sequence[int], sizes: Sizes) -> Any:
        if shape or value.dtype.kind != "i":
            return repeated(value, shape)
        # Such as the number of the last column.
        return next((sizes[symbol] for symbol, size in self.small.items() if size == value != sizes[symbol]), value)

    def inputs(self, code: Emitted, sizes: Sizes) -> Values:
        return self._load("in", code, sizes, lambda _: True)

    def expected(self, code: Emitted, sizes: Sizes) -> Values:
        return self._load("out", code, sizes, lambda argument: argument.name in self.facts["outputs"])

    def scalars(self, code: Emitted, sizes: Sizes) -> Values:
        return self._load("in", code, sizes, lambda argument: argument.is_by_value)

    def timed_sizes(self, traffic_at: Callable[[Sizes], int], least_bytes: float) -> Sizes:
        return {name: size if size == self.small[name] else max(size, COLUMNS) for name, size in self.bench.items()}


class LargeMesh(StoredCase):
    """A stored case of GT4Py with a `large.sdfgz`. Its mesh is made of copies of the stored one."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.graph, self.known = folder / "large.sdfgz", []
        self.bench, self.defines = self.facts["large"]["sizes"], self.facts["large"]["defines"]

    def _grown(self, name: str, value: Any, shape: Sequence[int], sizes: Sizes) -> Any:
        grown = repeated(value, shape)
        if not name.startswith("gt_conn_"):
            return grown
        first_of_copy = np.arange(shape[0])[:, None] // len(value) * (int(value.max()) + 1)
        return np.where(grown < 0, grown, grown + first_of_copy)

    def timed_sizes(self, traffic_at: Callable[[Sizes], int], least_bytes: float) -> Sizes:
        return self.bench

    def small_twin(self) -> Subject:
        return StoredCase(self.folder)


def stored_in(folder: Path) -> list[Subject]:
    """The case in the folder, or those in its subfolders that have a size worth measuring."""
    files = [*folder.glob("case.json")] or sorted(folder.glob("*/case.json"))
    if not files:
        raise Failure(f"there is no case.json in {folder} or directly below it")
    cases = [(LargeMesh if (file.parent / "large.sdfgz").exists() else StoredCase)(file.parent) for file in files]
    return [case for case in cases if case.bench != case.small]


def subjects_for(words: Sequence[str]) -> list[Subject]:
    """Each word is a program's name, a group, `all` or a folder. Stored cases come first."""
    own: list[Subject] = [OwnProgram(case) for case in load_cases()]
    names = {"all", *(subject.name for subject in own), *(subject.group for subject in own)}
    if unknown := [word for word in words if word not in names and not Path(word).is_dir()]:
        raise Failure(f"there is no program, group or folder {unknown[0]}")
    stored = [subject for word in words if word not in names for subject in stored_in(Path(word).resolve())]
    return stored + [subject for subject in own if {"all", subject.name, subject.group} & set(words)]
