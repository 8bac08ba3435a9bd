"""The benchmark programs from their saved graphs, through the command line. This needs NumPy, but not DaCe."""

import importlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import numpy as np

HERE = Path(__file__).resolve().parent
BIN = HERE.parent / "build" / "bin"


class Failure(Exception):
    """A command has failed, or a result is wrong."""


def run(*command: str | Path, **environment: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | environment)
    if done.returncode != 0:
        raise Failure(done.stderr.strip()[-1000:] or f"{command[0]} ended with status {done.returncode}")
    return done.stdout


def load_cases() -> list[Any]:
    """The graphs are saved already, so the inputs and references need no more of DaCe than its names."""
    sys.modules["dace"] = MagicMock(program=lambda function: SimpleNamespace(f=function))
    modules = [importlib.import_module(f"programs.{path.stem}") for path in sorted(HERE.glob("programs/[a-z]*.py"))]
    kind = importlib.import_module("programs.common").Case
    return [case for module in modules for case in vars(module).values() if isinstance(case, kind)]


def options_for(case: Any, label: str) -> list[str]:
    """The graph, and its sizes of that label."""
    graph = HERE / "graphs" / f"{case.name}.sdfgz"
    return [str(graph), *(f"--size={name}={value}" for name, value in case.sizes[label].items())]


class Trial:
    """One case at one size: its inputs, in a folder, and what a run must make of them."""

    def __init__(self, case: Any, label: str, folder: Path, target: list[str]) -> None:
        self.case, self.label, self.folder = case, label, folder / case.name / label
        sizes = case.sizes[label]
        self.options = [*options_for(case, label), *target]
        self.folder.mkdir(parents=True)
        values = case.inputs(sizes)
        for name, value in values.items():
            np.save(self.folder / f"{name}.npy", value)
        results = case.run_reference(values, sizes)
        self.expected = {name: results[name] for name in case.outputs}

    def compare(self, results: Mapping[str, Any], contestant: str) -> None:
        for name, wanted in self.expected.items():
            rtol, atol = (self.case.rtol, self.case.atol) if wanted.dtype.kind == "f" else (0, 0)
            got = np.asarray(results[name])
            if got.size != wanted.size or not np.allclose(got.reshape(wanted.shape), wanted, rtol, atol, True):
                raise Failure(f"{contestant} computes a wrong {name} at {self.label} size")

    def compare_folder(self, name: str, contestant: str) -> None:
        folder = self.folder / name
        self.compare({output: np.load(folder / f"{output}.npy") for output in self.expected}, contestant)
        shutil.rmtree(folder)

    def check(self, *options: str) -> None:
        """The second call, whose results are saved, is replayed from a CUDA Graph."""
        out = self.folder / "out"
        run(BIN / "sdfuse", "run", *self.options, *options, "--in", self.folder, "--out", out, "--repeat=2")
        self.compare_folder("out", " ".join(["sdfuse", *options]))
