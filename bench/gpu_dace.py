"""One benchmark program under DaCe's auto_optimize for the GPU, in a process of its own, since DaCe may hang or crash.

python gpu_dace.py GROUP NAME FOLDER REPEATS

It builds the program, runs it once on FOLDER/*.npy, saves the outputs in FOLDER/dace and prints an empty line. When it
has read a line, it prints the median seconds of a call.
"""

import importlib
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import cupy
import dace
import numpy as np
from dace.transformation.auto.auto_optimize import auto_optimize


class Contestant:
    def __init__(self, case: Any, folder: Path) -> None:
        sdfg = case.program.to_sdfg(simplify=True)
        auto_optimize(sdfg, dace.DeviceType.GPU, use_gpu_storage=True)
        sdfg.build_folder = str(folder / "dace-build")
        self.compiled = sdfg.compile()
        values = {file.stem: np.load(file) for file in folder.glob("*.npy")}
        self.inputs = {name: cupy.asarray(value) for name, value in values.items() if value.ndim > 0}
        self.arrays = {name: array.copy() for name, array in self.inputs.items()}
        scalars = {name: value[()] for name, value in values.items() if value.ndim == 0}
        self.arguments = self.compiled.construct_arguments(**self.arrays, **scalars, **case.bench)

    def seconds(self) -> float:
        """Of one call on fresh inputs, without DaCe's argument checks."""
        for name, array in self.inputs.items():
            cupy.copyto(self.arrays[name], array)
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        self.compiled.fast_call(*self.arguments)
        cupy.cuda.runtime.deviceSynchronize()
        return time.perf_counter() - start

    def outputs(self) -> dict[str, Any]:
        returned = self.compiled.convert_return_values()
        if isinstance(returned, tuple):
            return self.arrays | {f"__return_{number}": value for number, value in enumerate(returned)}
        return self.arrays | {"__return": returned}


def main() -> None:
    group, name, folder, repeats = sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])
    cases = vars(importlib.import_module(f"programs.{group}")).values()
    kind = importlib.import_module("programs.common").Case
    case = next(case for case in cases if isinstance(case, kind) and case.name == name)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # DaCe and its compilers print too.
    contestant = Contestant(case, folder)
    contestant.seconds()
    outputs = contestant.outputs()
    (folder / "dace").mkdir()
    for output in case.outputs:
        np.save(folder / "dace" / f"{output}.npy", cupy.asnumpy(outputs[output]))
    print(file=answers, flush=True)
    input()
    print(statistics.median(contestant.seconds() for _ in range(repeats)), file=answers, flush=True)


if __name__ == "__main__":
    main()
