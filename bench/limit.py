"""The limit of a case: its least traffic, at the bandwidth of a streaming loop.

Each array crosses the memory bus once if it is read, and once if it is written. It crosses again only in the next time
step, or after a reduction over all of it whose result the program needs first. Arithmetic counts as free.
"""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
from contestants import Call, Sizes, Values, aligned, run

STREAM_LENGTH = 1 << 24
STREAM_BYTES = 3 * 8 * STREAM_LENGTH

# In place, so that it moves no bytes but those it counts: a store to a line that was not read would fetch that line.
STREAM_SOURCE = """
void stream(double* restrict a, const double* restrict b, long length) {
#pragma omp parallel for simd schedule(static)
  for (long i = 0; i < length; ++i) a[i] += 0.5 * b[i];
}
"""

# The crossings of each step beyond one for each array.
FURTHER_CROSSINGS = {
    "adam8": " ".join(f"{kind}{n}" for kind in "wmv" for n in range(8)),
    "cg_step": "r p ap r r x p",
    "covariance": "table",
    "distant_fusion": "x table y",
    "fdtd2d": "ez hx hy",
    "four_edges": "p",
    "gemver": "mat mat",
    "heat3d": "temp",
    "jacobi1d": "rod",
    "jacobi2d": "phi",
    "mesh_diffusion": "value",
    "microphysics": "temp vapour water",
    "periodic_advection": "tracer",
    "reshape_views": "stream",
    "restrict_prolong": "fine",
    "scalar_branch": "grad grad weights",
    "sedimentation": "q",
    "shallow_water": "h hu hv",
    "until_converged": "u",
    "variance": "samples",
    "vertical_advection": "q",
}


def least_bytes(name: str, values: Values, expected: Values, sizes: Sizes) -> int:
    crossing = [*values, *FURTHER_CROSSINGS.get(name, "").split()]
    total = sum(np.asarray(values[array]).nbytes for array in crossing)
    if name == "rising_parcel":  # It reads no level above the one where a parcel stops.
        total -= 8 * int(np.maximum(expected["top"] - 1, 0).sum())
    return total * int(expected["sweeps"][0] if name == "until_converged" else sizes.get("T", 1))


def streaming_loop(folder: Path) -> Call:
    """A call that moves STREAM_BYTES."""
    source, library = folder / "stream.c", folder / "stream.so"
    source.write_text(STREAM_SOURCE)
    run("gcc", "-O3", "-march=native", "-fopenmp", "-shared", "-fPIC", source, "-o", library)
    stream = ctypes.CDLL(str(library)).stream
    arrays: list[Any] = [aligned(np.ones(STREAM_LENGTH)) for _ in range(2)]
    return lambda: stream(*(array.ctypes.data_as(ctypes.c_void_p) for array in arrays), ctypes.c_long(STREAM_LENGTH))
