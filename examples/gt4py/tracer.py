"""Run GT4Py stencils under sdfuse, by way of GT4Py's DaCe back end, and compare with its NumPy back end."""

import sys
import tempfile
import warnings
from typing import Any

import dace
import numpy as np
import stencils
from gt4py import storage
from gt4py.cartesian import config, gtscript

import sdfuse

NX, NY, NZ = 68, 52, 40
HALO = 2
STEPS = 3
ORIGIN = (HALO, HALO, 0)
DOMAIN = (NX - 2 * HALO, NY - 2 * HALO, NZ)
TOLERANCE = 1e-13  # NumPy and the C library may round exp differently.

Arguments = dict[str, Any]


def model(backend: str) -> Any:
    """The time loop over one back end's stencils. Lazy stencils are not compiled unless Python calls them."""
    diffuse = gtscript.lazy_stencil(backend=backend, definition=stencils.diffuse)
    mix = gtscript.lazy_stencil(backend=backend, definition=stencils.mix)
    rain_out = gtscript.lazy_stencil(backend=backend, definition=stencils.rain_out)

    def tracer(q, smooth, wind, rain, dt):  # type: ignore[no-untyped-def]  # DaCe takes the types from the arguments.
        for _ in range(STEPS):
            diffuse(q, smooth, 0.02, origin=ORIGIN, domain=DOMAIN)
            mix(smooth, wind, q, dt, origin=ORIGIN, domain=DOMAIN)
            rain_out(q, rain, dt, origin=ORIGIN, domain=DOMAIN)

    return tracer


def initial_state(backend: str) -> Arguments:
    """The same values in the memory layout that the back end prefers."""
    rng = np.random.default_rng(1)
    fields = {name: storage.from_array(rng.random((NX, NY, NZ)), backend=backend) for name in ("q", "smooth", "wind")}
    return fields | {"rain": storage.zeros((NX, NY), backend=backend, dimensions="IJ"), "dt": np.float64(0.3)}


def main() -> int:
    warnings.filterwarnings("ignore", module="dace")
    with tempfile.TemporaryDirectory() as folder:
        config.cache_settings["root_path"] = folder
        expected = initial_state("numpy")
        model("numpy")(**expected)

        state = initial_state("dace:cpu")
        sdfg = dace.program(model("dace:cpu")).to_sdfg(**state)
        sdfuse.compile(sdfg)(**state)

    errors = {name: np.abs(state[name] - expected[name]).max() for name in ("q", "smooth", "rain")}
    for name, error in errors.items():
        print(f"{name}: mean {state[name].mean():.6f}, largest difference from the NumPy back end {error:.1e}")
    return 0 if all(error <= TOLERANCE for error in errors.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
