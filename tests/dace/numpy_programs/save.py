"""Saves each program's graph with the installed DaCe, and with --results what NumPy computes on random inputs.

python save.py [--results] [--form FORM] [--out FOLDER] [NAME...]
"""

import argparse
import gzip
import inspect
import json
import types
import zlib
from pathlib import Path

import composed
import dace
import discrete
import fields
import numpy as np
import shrunk
import solvers
import waves
from common import SIZES
from dace.transformation.auto.auto_optimize import auto_optimize
from mixed_inputs import INPUTS

HERE = Path(__file__).resolve().parent


def programs():
    for module in (solvers, waves, discrete, fields, composed, shrunk):
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if not name.endswith("_reference"):
                yield name, function, getattr(module, name + "_reference", function)


def write(path, document):
    path.write_bytes(gzip.compress(json.dumps(document, separators=(",", ":")).encode(), mtime=0))


def without_noise(value):
    """Drops what is random or names a machine, and what the import never reads."""
    if isinstance(value, list):
        return [without_noise(item) for item in value]
    if not isinstance(value, dict):
        return value
    noise = ("guid", "hash", "debuginfo", "source_files", "orig_sdfg", "transformation_hist")
    return {key: without_noise(item) for key, item in value.items() if key not in noise}


def random_value(annotation, random):
    """Floats are in (0, 1), and integers are below M."""
    is_scalar = isinstance(annotation, dace.typeclass)
    dtype = (annotation if is_scalar else annotation.dtype).as_numpy_dtype()
    sizes = () if is_scalar else annotation.shape
    shape = [int(eval(str(extent), {"int_floor": lambda a, b: a // b, "floor": int}, SIZES)) for extent in sizes]
    if dtype.kind in "iu":
        return random.integers(0, SIZES["M"], shape).astype(dtype)[()]
    real, imaginary = random.integers(1, 1000, [2, *shape]) / 1000
    return np.array(real + 1j * imaginary if dtype.kind == "c" else real, dtype)[()]


class Ranges:
    """Stands in for `dace.map`."""

    def __getitem__(self, ranges):
        if isinstance(ranges, slice):
            return range(ranges.start, ranges.stop)
        return ((i, j) for i in self[ranges[0]] for j in self[ranges[1]])


def in_numpy(function):
    stand_in = types.SimpleNamespace(map=Ranges(), int64=int, uint32=np.uint32, define_local_scalar=lambda kind: kind())
    scope = function.__globals__ | SIZES | {"dace": stand_in}
    for name, value in scope.items():
        if isinstance(value, dace.frontend.python.parser.DaceProgram):
            scope[name] = types.FunctionType(value.f.__code__, scope)
    return types.FunctionType(function.__code__, scope)


def elements(value):
    flat = np.ravel(value)
    return (np.column_stack((flat.real, flat.imag)).ravel() if flat.dtype.kind == "c" else flat).astype(float).tolist()


def results(name, function, reference):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if function.__module__ == shrunk.__name__:
        arguments = {key: INPUTS[key].copy() for key in function.__annotations__}
    else:
        arguments = {key: random_value(annotation, random) for key, annotation in function.__annotations__.items()}
    inputs = {key: elements(value) for key, value in arguments.items()}
    returned = in_numpy(reference)(**arguments)
    if isinstance(returned, tuple):
        arguments |= {f"__return_{position}": value for position, value in enumerate(returned)}
    elif returned is not None:
        arguments["__return"] = returned
    return {"sizes": SIZES, "inputs": inputs, "outputs": {key: elements(value) for key, value in arguments.items()}}


def graph_of(function, form):
    graph = dace.program(function).to_sdfg(simplify=form != "raw")
    if form == "optimized":
        graph.expand_library_nodes()
        auto_optimize(graph, dace.DeviceType.CPU)
    if form == "gpu":
        graph.apply_gpu_transformations()
    return graph


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--results", action="store_true")
    parser.add_argument("--form", choices=("raw", "optimized", "gpu"), help="instead of the simplified graph")
    parser.add_argument("--out", type=Path, default=HERE / "saved")
    options = parser.parse_args()
    options.out.mkdir(exist_ok=True)
    form = f"dace{dace.__version__[0]}" + (f"-{options.form}" if options.form else "")
    for name, function, reference in programs():
        if options.names and name not in options.names:
            continue
        if options.results:
            write(options.out / f"{name}.json.gz", results(name, function, reference))
        try:
            graph = graph_of(function, options.form)
        except Exception as error:  # Each version's frontend lacks something.
            print(f"{name}: DaCe {dace.__version__} cannot parse it: {type(error).__name__}: {error}"[:300], flush=True)
            continue
        if any(isinstance(kind, dace.callback) for kind in graph.symbols.values()):
            print(f"{name}: DaCe {dace.__version__} would call back into Python", flush=True)
            continue
        write(options.out / f"{name}.{form}.sdfgz", without_noise(graph.to_json()))


if __name__ == "__main__":
    main()
