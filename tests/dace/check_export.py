"""Check that DaCe 1.0.2 loads, validates, compiles and runs what sdfuse exports, with the right results.

A case is the name of a graph in bench/graphs, which is optimized and compared with its NumPy reference, or a .sfg
file, which is exported as it is and compared with sdfuse's interpreter on awkward values. The default is every graph
and every file in tests/dace/programs.
"""

import argparse
import importlib
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dace
import numpy as np
from dace.codegen import compiler

ROOT = Path(__file__).resolve().parents[2]
DACE = Path(dace.__file__).parent
# Instead of DaCe's default flags, whose -ffast-math changes results.
EXACT_FLAGS = ["-std=c++14", "-fPIC", "-O1", "-fopenmp", "-ffp-contract=off", "-fwrapv", "-w"]
AWKWARD_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, 0.5, -2.5, 3.0, 1e30, np.inf, -np.inf, np.nan]
TEXT_SIZES = (400, 1, 0)

Values = dict[str, Any]


class CheckError(Exception):
    pass


@dataclass
class Trial:
    """One call, and what it must leave. Without a tolerance even the signs of zeros must agree."""

    label: str
    inputs: Values
    expected: Values
    rtol: float = 0
    atol: float = 0


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise CheckError(done.stderr.strip()[:2000])


class DirectBuild:
    """Compiles DaCe's generated code with one call of g++, which is many times faster than DaCe's CMake build."""

    def __init__(self, folder: Path) -> None:
        self.command = ["g++", *EXACT_FLAGS, f"-I{DACE}/runtime/include"]
        self.header = folder / "runtime.h"
        self.header.write_text("#include <dace/dace.h>\n")
        run(*self.command, self.header)
        self.loader = folder / "loader.so"
        run(*self.command, "-shared", DACE / "codegen/tools/dacestub.cpp", "-o", self.loader)

    def __call__(self, sdfg: Any) -> Any:
        folder = Path(compiler.generate_program_folder(None, sdfg.generate_code(), sdfg.build_folder))
        (folder / "include/hash.h").touch()
        library = folder / f"lib{sdfg.name}.so"
        run(*self.command, "-include", self.header, "-shared", *folder.glob("src/cpu/*.cpp"), "-o", library)
        shutil.copy(self.loader, folder / f"libdacestub_{sdfg.name}.so")
        return compiler.load_from_file(sdfg, str(library))


def corpus_cases() -> dict[str, Any]:
    sys.path.insert(0, str(ROOT / "bench"))
    paths = sorted(ROOT.glob("bench/programs/[a-z]*.py"))
    modules = [importlib.import_module(f"programs.{path.stem}") for path in paths]
    kind = importlib.import_module("programs.common").Case
    return {case.name: case for module in modules for case in vars(module).values() if isinstance(case, kind)}


def corpus_trials(case: Any) -> Iterator[Trial]:
    for label in ("check", "edge"):
        sizes = case.sizes[label]
        results = case.run_reference(case.inputs(sizes), sizes)
        expected = {name: results[name] for name in case.outputs}
        returned = {name: np.zeros_like(value) for name, value in expected.items() if name.startswith("__return")}
        yield Trial(f"{label} sizes", case.inputs(sizes) | returned | sizes, expected, case.rtol, case.atol)


def awkward_values(rng: np.random.Generator, dtype: Any, shape: list[int]) -> Any:
    if dtype.kind == "b":
        return np.array(rng.random(shape) < 0.5)
    if dtype.kind == "f":
        return np.where(rng.random(shape) < 0.5, rng.choice(AWKWARD_FLOATS, shape), rng.normal(0, 9, shape)).astype(
            dtype
        )
    limits = np.iinfo(dtype)
    choices = [limits.min, limits.min + 1, limits.max, 31, 32, 63, 64, *range(max(limits.min, -4), 10)]
    return np.array(rng.choice(np.array(choices, dtype), shape))


def text_trials(sdfuse: Path, source: Path, sdfg: Any, folder: Path) -> Iterator[Trial]:
    """The first symbol takes each of TEXT_SIZES, and the others small values."""
    run(sdfuse, "opt", "-O0", source, "-o", folder / "program.json")
    program = json.loads((folder / "program.json").read_text())
    rng = np.random.default_rng(1)
    for first_size in TEXT_SIZES:
        sizes = {name: 4 + position if position else first_size for position, name in enumerate(program["symbols"])}
        # The export renames what DaCe reserves.
        inputs: Values = {name if name in sdfg.symbols else f"{name}_": size for name, size in sizes.items()}
        names = {argument["name"]: name for argument, name in zip(program["arguments"], sdfg.arg_names, strict=True)}
        for argument in program["arguments"]:
            data = sdfg.arrays[names[argument["name"]]]
            shape = [int(dace.symbolic.evaluate(extent, inputs)) for extent in data.shape if argument.get("shape")]
            values = awkward_values(rng, data.dtype.as_numpy_dtype(), shape)
            np.save(folder / f"{argument['name']}.npy", values)
            is_array = isinstance(data, dace.data.Array)
            order: Any = "F" if is_array and data.strides[0] == 1 else "C"
            inputs[names[argument["name"]]] = np.array(values, order=order, ndmin=1) if is_array else values[()]
        options = [f"--size={name}={size}" for name, size in sizes.items()]
        run(sdfuse, "run", source, "-O0", "--target=interp", "--in", folder, "--out", folder / "out", *options)
        yield Trial(str(sizes), inputs, {names[path.stem]: np.load(path) for path in folder.glob("out/*.npy")})


def compare(trial: Trial) -> None:
    if not trial.expected:
        raise CheckError("the program has no output")
    for name, expected in trial.expected.items():
        got = trial.inputs[name]
        wanted = np.reshape(expected, got.shape)
        if wanted.dtype.kind != "f":
            same = got == wanted
        elif trial.rtol:
            same = np.isclose(got, wanted, trial.rtol, trial.atol, equal_nan=True)
        else:
            same = (got == wanted) & (np.signbit(got) == np.signbit(wanted)) | np.isnan(got) & np.isnan(wanted)
        if not same.all():
            at = tuple(np.argwhere(~same)[0])
            raise CheckError(f"at {trial.label}, {name}{list(at)} is {got[at]} instead of {wanted[at]}")


def check(name: str, options: argparse.Namespace, build: DirectBuild | None, folder: Path) -> None:
    is_text = name.endswith(".sfg")
    source = Path(name) if is_text else ROOT / f"bench/graphs/{name}.sdfgz"
    run(options.sdfuse, "opt", source, "-o", folder / "export.sdfg", *(["-O0"] if is_text else []))
    sdfg = dace.SDFG.from_file(str(folder / "export.sdfg"))
    sdfg.validate()
    sdfg.build_folder = str(folder / "build")
    trials = list(text_trials(options.sdfuse, source, sdfg, folder) if is_text else corpus_trials(corpus_cases()[name]))
    if is_text and not build:
        with dace.config.set_temporary("compiler", "cpu", "args", value=" ".join(EXACT_FLAGS)):
            compiled = sdfg.compile()
    else:
        compiled = build(sdfg) if build else sdfg.compile()
    for trial in trials:
        compiled(**trial.inputs)
        compare(trial)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--sdfuse", type=Path, default=ROOT / "build/bin/sdfuse")
    parser.add_argument("--cmake", action="store_true", help="compile with DaCe's own build, which takes longer")
    options = parser.parse_args()
    graphs = sorted(path.stem for path in ROOT.glob("bench/graphs/*.sdfgz"))
    names = options.cases or [*graphs, *sorted(map(str, ROOT.glob("tests/dace/programs/*.sfg")))]
    if unknown := [name for name in names if name not in graphs and not name.endswith(".sfg")]:
        parser.error(f"no such case: {', '.join(unknown)}")
    # Loading a library built with -ffast-math makes the whole process flush tiny floats to zero.
    names.sort(key=lambda name: not name.endswith(".sfg"))
    warnings.simplefilter("ignore")
    dace.Config.set("compiler", "allow_view_arguments", value=True)
    failures = 0
    with tempfile.TemporaryDirectory() as work:
        build = None if options.cmake else DirectBuild(Path(work))
        for name in names:
            try:
                check(name, options, build, Path(tempfile.mkdtemp(dir=work)))
                print(f"ok     {name}", flush=True)
            except Exception as error:  # DaCe fails in many ways.
                failures += 1
                print(f"FAILED {name}: {type(error).__name__}: {error}", flush=True)
    print(f"{len(names) - failures} of {len(names)} exports give the expected results under DaCe {dace.__version__}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
