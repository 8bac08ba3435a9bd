"""The limit of a case: its least traffic, at the bandwidth of a streaming loop.

Each array crosses the memory bus once if it is read, and once if it is written. It crosses again only in the next time
step, or after a reduction over all of it whose result the program needs first. Arithmetic counts as free.
"""

import ctypes
import functools
from pathlib import Path

import numpy as np
from contestants import Call, Sizes, Values, aligned, run

STREAM_LENGTH = 1 << 24
LOOP_BYTES = {"stream": 24 * STREAM_LENGTH, "copy": 16 * STREAM_LENGTH, "scan": 16 * STREAM_LENGTH}

# `stream` sets the limit. It works in place, so that it moves no bytes but those it counts: `copy` also fetches each
# line that it overwrites. That and `scan`, which only reads, show what other mixes of traffic can reach.
STREAM_SOURCE = """
void stream(double* restrict a, const double* restrict b, long length) {
#pragma omp parallel for simd schedule(static)
  for (long i = 0; i < length; ++i) a[i] += 0.5 * b[i];
}

void copy(double* restrict a, const double* restrict b, long length) {
#pragma omp parallel for simd schedule(static)
  for (long i = 0; i < length; ++i) a[i] = 0.5 * b[i];
}

unsigned long scan(const unsigned long* a, const unsigned long* b, long length) {
  unsigned long bits = 0;
#pragma omp parallel for simd schedule(static) reduction(^ : bits)
  for (long i = 0; i < length; ++i) bits ^= a[i] + b[i];
  return bits;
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


def streaming_loops(folder: Path) -> dict[str, Call]:
    """Calls that move LOOP_BYTES."""
    source, library = folder / "stream.c", folder / "stream.so"
    source.write_text(STREAM_SOURCE)
    run("gcc", "-O3", "-march=native", "-fopenmp", "-shared", "-fPIC", source, "-o", library)
    loops = ctypes.CDLL(str(library))
    pointers = [aligned(np.ones(STREAM_LENGTH)).ctypes.data_as(ctypes.c_void_p) for _ in range(2)]
    return {name: functools.partial(loops[name], *pointers, ctypes.c_long(STREAM_LENGTH)) for name in LOOP_BYTES}
