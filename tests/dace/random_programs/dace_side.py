"""Turns a program's source into a graph with the installed DaCe, and runs the C++ that DaCe generates from it."""

import contextlib
import functools
import gzip
import io
import json
import runpy
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import dace
import numpy as np
from common import SIZES
from mixed_inputs import INPUTS
from reference import Values, parameters

VERSION = f"dace{dace.__version__[0]}"
HEADER = "import math\n\nimport dace\nimport numpy as np\nfrom common import K, M, N\n\n"
STANDARD = "-std=c++14" if VERSION == "dace1" else "-std=c++20"
COMPILER = ["g++", STANDARD, "-O0", "-fwrapv", "-w", f"-I{Path(dace.__file__).parent}/runtime/include"]


class DaceFailure(Exception):
    pass


def annotation(value: Any) -> str:
    name = "bool_" if value.dtype == bool else value.dtype.name
    return f"dace.{name}{('', '[N]', '[M, 6]')[value.ndim]}"


def with_signature(source: str) -> str:
    signature = ", ".join(f"{name}: {annotation(INPUTS[name])}" for name in parameters(source))
    return source.replace("def program():", f"def program({signature}):") + "\n"


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def save_graph(source_file: Path, simplify: bool, graph_file: Path) -> None:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # DaCe also prints what it raises.
            function = runpy.run_path(str(source_file), run_name="random")["program"]
            graph = dace.program(function).to_sdfg(simplify=simplify)
            text = json.dumps(graph.to_json())
    except Exception as error:  # Each version's frontend lacks something.
        raise DaceFailure(first_line(error)) from error
    if any(isinstance(kind, dace.callback) for kind in graph.symbols.values()):
        raise DaceFailure("it would call back into Python")
    graph_file.write_bytes(gzip.compress(text.encode()))


@functools.cache
def precompiled_header(work: Path) -> Path:
    header = work / "runtime.h"
    if not header.with_suffix(".h.gch").exists():
        header.write_text("#include <dace/dace.h>\n")
        subprocess.run([*COMPILER, header], check=True)
    return header


def initial_values(graph: Any) -> Values:
    values = {}
    for name, data in graph.arglist().items():
        if name not in INPUTS | SIZES and not name.startswith("__return"):
            raise DaceFailure(f"it takes {name} for an argument")
        shape = [int(dace.symbolic.evaluate(extent, SIZES)) for extent in data.shape]
        given = (INPUTS | SIZES).get(name, np.zeros(shape))
        values[name] = np.array(given, data.dtype.as_numpy_dtype(), ndmin=1)
    return values


def main_function(graph: Any, values: Values) -> str:
    """It reads each argument from standard input and prints it afterwards, so a crash ends only that process."""
    reads, writes = [], []
    for name, data in graph.arglist().items():
        extent = f"[{values[name].size}]" if isinstance(data, dace.data.Array) else ""
        reads.append(f"static {data.dtype.ctype} {name}{extent}; fread(&{name}, sizeof {name}, 1, stdin);")
        writes.append(f"fwrite(&{name}, sizeof {name}, 1, stdout);")
    state = f"__dace_init_{graph.name}({graph.init_signature(for_call=True)})"
    call = f"__program_{graph.name}({', '.join([state, *values])});"
    return "\n".join(["int main() {", *reads, call, *writes, "}"])


def run_source(source_file: Path, given: bytes, work: Path) -> bytes:
    """One call of g++ is many times faster than DaCe's own build."""
    with tempfile.TemporaryDirectory() as scratch:
        binary = Path(scratch) / "program"
        command = [*COMPILER, "-include", str(precompiled_header(work)), str(source_file), "-o", str(binary)]
        built = subprocess.run(command, capture_output=True, text=True, check=False)
        if built.returncode != 0:
            raise DaceFailure("does not compile: " + built.stderr.split("error: ", 1)[-1].splitlines()[0][:200])
        try:
            return subprocess.run([binary], input=given, capture_output=True, timeout=3, check=True).stdout
        except subprocess.SubprocessError as error:
            raise DaceFailure("crashes or does not end") from error


def compiled_results(graph_file: Path, work: Path) -> Values:
    """From the file, since saving can change a graph."""
    folder = graph_file.parent
    try:
        graph = dace.SDFG.from_file(str(graph_file))
        values = initial_values(graph)
        code = graph.generate_code()[0].clean_code.replace('#include "../../include/hash.h"', "")
        (folder / "dace.cpp").write_text(code + main_function(graph, values))
    except Exception as error:  # Its validation and its code generator fail in many ways.
        raise DaceFailure(f"generates no code: {first_line(error)}") from error
    printed = run_source(folder / "dace.cpp", b"".join(value.tobytes() for value in values.values()), work)
    results = {}
    for name, value in values.items():
        results[name], printed = np.frombuffer(printed, value.dtype, value.size), printed[value.nbytes :]
    return results
