"""Compares sdfuse with NumPy on one program, and asks DaCe's compiled code who is to blame for a difference.

What does not depend on sdfuse stays in the trial's folder, and is used again as long as the source is the same.
"""

import enum
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import dace_side
import numpy as np
from common import SIZES
from mixed_inputs import INPUTS
from reference import Values, numpy_results, parameters

# The values that a run left, or why it left none.
Outcome = Values | str


class Kind(enum.StrEnum):
    RIGHT = "right"
    REJECTED = "rejected by DaCe"
    INVALID = "refused, and wrong in DaCe"
    REFUSED = "refused"
    WRONG_ALIKE = "wrong in DaCe, same values"
    WRONG_UNLIKE = "wrong in DaCe, other values"
    FAULT = "fault"


@dataclass
class Verdict:
    kind: Kind
    detail: str = ""


@dataclass
class Setup:
    sdfuse: Path
    target: str
    work: Path


class Crash(Exception):
    pass


class Trial:
    def __init__(self, setup: Setup, folder: Path, source: str, simplify: bool) -> None:
        self.setup, self.folder, self.source, self.simplify = setup, folder, source, simplify
        self.tolerance = 2e-5 if "float32" in dace_side.with_signature(source) else 1e-10
        self.graph_file = folder / "graph.sdfgz"

    def prepare(self) -> None:
        text = f"# simplify={self.simplify}\n{dace_side.HEADER}{dace_side.with_signature(self.source)}"
        source_file, rejection = self.folder / "source.py", self.folder / "rejected.txt"
        if (self.graph_file.exists() or rejection.exists()) and source_file.read_text() == text:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.folder / "inputs").mkdir(parents=True)
        source_file.write_text(text)
        for name, value in (SIZES | {name: INPUTS[name] for name in parameters(self.source)}).items():
            np.save(self.folder / "inputs" / name, value)
        np.savez(self.folder / "numpy.npz", **numpy_results(self.source))
        try:
            dace_side.save_graph(source_file, self.simplify, self.graph_file)
        except dace_side.DaceFailure as failure:
            rejection.write_text(str(failure))

    def dace_outcome(self) -> Outcome:
        results, failure_file = self.folder / "dace.npz", self.folder / "dace-failure.txt"
        if not results.exists() and not failure_file.exists():
            try:
                np.savez(results, **dace_side.compiled_results(self.graph_file, self.setup.work))
            except dace_side.DaceFailure as failure:
                failure_file.write_text(str(failure))
        return dict(np.load(results)) if results.exists() else failure_file.read_text()

    def sdfuse(self, command: str, *options: str | Path) -> str:
        """Gives its error message, if any."""
        try:
            line: list[str | Path] = [self.setup.sdfuse, command, self.graph_file, *options]
            done = subprocess.run(line, capture_output=True, text=True, timeout=60, check=False)
        except subprocess.TimeoutExpired:
            return "does not end"
        message = done.stderr.strip().replace(str(self.graph_file), "graph")[:400]
        if done.returncode not in (0, 1) or "internal error" in message:
            raise Crash(f"sdfuse {command} ends with status {done.returncode}: {message}")
        return message if done.returncode else ""

    def sdfuse_outcome(self, *options: str) -> Outcome:
        with tempfile.TemporaryDirectory() as out:
            folders: list[str | Path] = ["--in", self.folder / "inputs", "--out", out]
            if error := self.sdfuse("run", "--target", self.setup.target, *folders, *options):
                return error
            return dict(INPUTS) | {path.stem: np.load(path) for path in Path(out).glob("*.npy")}

    def difference(self, outcome: Outcome, expected: Values) -> str:
        if isinstance(outcome, str):
            return outcome
        for name, values in expected.items():
            wanted, got = np.ravel(values), np.ravel(outcome.get(name, []))
            if got.size != wanted.size:
                return f"{name} has {got.size} elements instead of {wanted.size}"
            if wanted.dtype.kind == "f":
                same = np.isclose(got, wanted, self.tolerance, self.tolerance, equal_nan=True)
            else:
                same = got == wanted
            if not same.all():
                at = np.argmin(same)
                return f"{name}[{at}] is {got[at]} instead of {wanted[at]}"
        return ""

    def compare(self) -> Verdict:
        expected = dict(np.load(self.folder / "numpy.npz"))
        imported = self.sdfuse_outcome("-O0")
        ours = self.difference(imported, expected)
        if not ours:
            optimized = self.difference(self.sdfuse_outcome(), expected)
            return Verdict(Kind.FAULT, f"only when optimized: {optimized}") if optimized else Verdict(Kind.RIGHT)
        compiled = self.dace_outcome()
        theirs = self.difference(compiled, expected)
        detail = f"sdfuse: {ours}; DaCe: {theirs or 'right'}"
        if isinstance(imported, str) and self.sdfuse("opt", "-O0"):
            return Verdict(Kind.INVALID if theirs else Kind.REFUSED, detail)
        if not theirs:
            return Verdict(Kind.FAULT, detail)
        if isinstance(compiled, str) or self.difference(imported, {name: compiled.get(name, []) for name in expected}):
            return Verdict(Kind.WRONG_UNLIKE, detail)
        return Verdict(Kind.WRONG_ALIKE, detail)

    def judge(self) -> Verdict:
        self.prepare()
        if not self.graph_file.exists():
            return Verdict(Kind.REJECTED, (self.folder / "rejected.txt").read_text())
        try:
            return self.compare()
        except Crash as crash:
            return Verdict(Kind.FAULT, str(crash))
