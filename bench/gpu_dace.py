"""One benchmark program under DaCe's auto_optimize for the GPU."""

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

    def bind(self, values: dict[str, Any], sizes: dict[str, int]) -> None:
        values = {name: np.asarray(value) for name, value in values.items()}
        self.inputs = {name: cupy.asarray(value) for name, value in values.items() if value.ndim > 0}
        self.arrays = {name: array.copy() for name, array in self.inputs.items()}
        scalars = {name: value[()] for name, value in values.items() if value.ndim == 0}
        self.arguments = self.compiled.construct_arguments(**self.arrays, **scalars, **sizes)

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
            arrays = self.arrays | {f"__return_{number}": value for number, value in enumerate(returned)}
        else:
            arrays = self.arrays | ({} if returned is None else {"__return": returned})
        return {name: cupy.asnumpy(array) for name, array in arrays.items()}
