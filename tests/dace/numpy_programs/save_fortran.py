"""Saves the graph that the installed DaCe makes of each routine in routines.f90, and what gfortran's code computes."""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

import dace
import numpy as np
from dace.frontend.fortran.fortran_parser import create_sdfg_from_string
from save import HERE, elements, without_noise, write

SOURCE = HERE / "routines.f90"
INPUTS = {
    "k": np.array([-3, 2, 7, -2, 0, -1, -7, 4], np.int32),
    "d": np.array([-2.75, 0.5, 2.5, -1.5, 0.25, 3.0, -0.5, 8.0]),
    "o": np.zeros(16),
}
# DaCe's front end starts from a main program, and returns the graph of the routine with this suffix.
SUFFIX = "_test_function"
MAIN = "program main\ninteger k(8)\ndouble precision d(8), o(16)\ncall {}(k, d, o)\nend\n"


def results(library, name):
    arrays = {key: value.copy() for key, value in INPUTS.items()}
    library[name + "_"](*(array.ctypes.data_as(ctypes.c_void_p) for array in arrays.values()))
    inputs, outputs = ({key: elements(value) for key, value in values.items()} for values in (INPUTS, arrays))
    return {"sizes": {}, "inputs": inputs, "outputs": outputs}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["gfortran", "-shared", "-fPIC", SOURCE, "-o", Path(scratch, "routines.so")], check=True)
        library = ctypes.CDLL(Path(scratch, "routines.so"))
    for routine in re.finditer(r"^subroutine (\w+).*?^end subroutine\n", SOURCE.read_text(), re.DOTALL | re.MULTILINE):
        name = routine[1]
        try:
            source = MAIN.format(name + SUFFIX) + routine[0].replace(name, name + SUFFIX, 1)
            graph = create_sdfg_from_string(source, name)
            graph.simplify()
        except Exception as error:  # Each version's frontend lacks something.
            print(f"{name}: DaCe {dace.__version__} cannot parse it: {type(error).__name__}: {error}"[:300])
            continue
        write(HERE / "saved" / f"fortran_{name}.json.gz", results(library, name))
        write(HERE / "saved" / f"fortran_{name}.dace{dace.__version__[0]}.sdfgz", without_noise(graph.to_json()))


if __name__ == "__main__":
    main()
