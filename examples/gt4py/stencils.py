"""One time step of a tracer model, as GT4Py stencils: horizontal diffusion, vertical mixing and rain."""

# A stencil is parsed by GT4Py and never run by Python, so its names do not follow Python's rules.
# mypy: disable-error-code="index, no-any-return, untyped-decorator, valid-type"
# ruff: noqa: F841

import numpy as np
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import BACKWARD, FORWARD, IJ, PARALLEL, computation, exp, interval, sqrt

Field = gtscript.Field[np.float64]
Surface = gtscript.Field[IJ, np.float64]


@gtscript.function
def laplacian(q: Field) -> Field:
    return 4.0 * q - (q[1, 0, 0] + q[-1, 0, 0] + q[0, 1, 0] + q[0, -1, 0])


def diffuse(q: Field, smooth: Field, strength: np.float64) -> None:
    """Fourth-order diffusion with a flux limiter."""
    with computation(PARALLEL), interval(...):
        lap = laplacian(q)
        flux_x = lap[1, 0, 0] - lap
        flux_x = 0.0 if flux_x * (q[1, 0, 0] - q) > 0.0 else flux_x
        flux_y = lap[0, 1, 0] - lap
        flux_y = 0.0 if flux_y * (q[0, 1, 0] - q) > 0.0 else flux_y
        smooth = q - strength * (flux_x - flux_x[-1, 0, 0] + flux_y - flux_y[0, -1, 0])


def mix(smooth: Field, wind: Field, q: Field, dt: np.float64) -> None:
    """Implicit vertical mixing: a tridiagonal solve in each column."""
    with computation(PARALLEL), interval(...):
        rate = dt * sqrt(abs(wind))
    with computation(FORWARD):
        with interval(0, 1):
            upper = -rate / (1.0 + rate)
            rhs = smooth / (1.0 + rate)
        with interval(1, None):
            pivot = 1.0 + rate[0, 0, -1] * (1.0 + upper[0, 0, -1]) + rate
            upper = -rate / pivot
            rhs = (smooth + rate[0, 0, -1] * rhs[0, 0, -1]) / pivot
    with computation(BACKWARD):
        with interval(-1, None):
            q = rhs
        with interval(0, -1):
            q = rhs - upper * q[0, 0, 1]


def rain_out(q: Field, rain: Surface, dt: np.float64) -> None:
    """What exceeds saturation falls to the ground."""
    with computation(BACKWARD), interval(...):
        if q > 0.5:
            fallen = min((q - 0.5) * (1.0 - exp(-dt)), 0.02)
            q -= fallen
            rain += fallen
