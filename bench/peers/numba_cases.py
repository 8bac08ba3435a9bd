"""Two cases of each group in Numba: loops fused by hand under `prange`, with the default flags."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import njit, prange

Array = Any


def bound(function: Callable[..., Any], arguments: Sequence[Any], outputs: Sequence[str]) -> Callable[[], object]:
    """A function updates its arguments, or returns the one output."""
    return lambda: {outputs[0]: result} if (result := function(*arguments)) is not None else None


@njit(parallel=True)
def long_chain(x: Array, y: Array, gain: float, out: Array) -> None:
    for i in prange(x.size):
        a = gain * x[i] + y[i]
        b = a * a + 1.0
        f = abs(max((math.sqrt(b) - x[i]) / b, -0.25) * y[i] - a)
        out[i] = min(3.0 - (f * f + 0.5 * f), 2.5) * gain


@njit
def normal_cdf(d: float) -> float:
    t = 1.0 / (1.0 + 0.2316419 * abs(d))
    series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    tail = 0.3989422804014327 * math.exp(-0.5 * d * d) * series
    return 1.0 - tail if d > 0.0 else tail


@njit(parallel=True)
def black_scholes(spot: Array, strike: Array, years: Array, rate: float, sigma: float, call: Array, put: Array) -> None:
    for i in prange(spot.size):
        spread = sigma * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (rate + 0.5 * sigma * sigma) * years[i]) / spread
        p1, p2 = normal_cdf(d1), normal_cdf(d1 - spread)
        discounted = strike[i] * math.exp(-rate * years[i])
        call[i] = spot[i] * p1 - discounted * p2
        put[i] = discounted * (1.0 - p2) - spot[i] * (1.0 - p1)


@njit(parallel=True)
def jacobi2d(phi: Array, source: Array, T: int) -> None:
    rows, columns = phi.shape
    update = np.empty_like(phi)
    for _ in range(T):
        for i in prange(1, rows - 1):
            for j in range(1, columns - 1):
                update[i, j] = 0.25 * (phi[i - 1, j] + phi[i + 1, j] + phi[i, j - 1] + phi[i, j + 1] - source[i, j])
        phi[1:-1, 1:-1] = update[1:-1, 1:-1]


@njit(parallel=True)
def horizontal_diffusion(q: Array, strength: Array, smoothed: Array) -> None:
    levels, rows, columns = smoothed.shape
    for k in prange(levels):
        p = q[k]
        lap = np.empty((rows + 2, columns + 2))
        for i in range(rows + 2):
            for j in range(columns + 2):
                lap[i, j] = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2] - 4.0 * p[i + 1, j + 1]
        for i in range(rows):
            for j in range(columns):
                here, value = lap[i + 1, j + 1], p[i + 2, j + 2]
                east = limited(lap[i + 1, j + 2] - here, p[i + 2, j + 3] - value)
                west = limited(here - lap[i + 1, j], value - p[i + 2, j + 1])
                north = limited(lap[i + 2, j + 1] - here, p[i + 3, j + 2] - value)
                south = limited(here - lap[i, j + 1], value - p[i + 1, j + 2])
                smoothed[k, i, j] = value - strength[k, i, j] * (east - west + north - south)


@njit
def limited(flux: float, gradient: float) -> float:
    return flux if flux * gradient < 0.0 else 0.0


@njit(parallel=True)
def vertical_advection(q: Array, w: Array, forcing: Array, dt: float) -> None:
    levels, rows, columns = q.shape
    last = levels - 1
    for i in prange(rows):
        upper, rhs = np.empty((levels, columns)), np.empty((levels, columns))
        for j in range(columns):
            outflow = 0.5 * dt * w[1, i, j]
            upper[0, j] = outflow / (1.0 + outflow)
            rhs[0, j] = (q[0, i, j] + dt * forcing[0, i, j]) / (1.0 + outflow)
        for k in range(1, last):
            for j in range(columns):
                above, below = -0.5 * dt * w[k, i, j], 0.5 * dt * w[k + 1, i, j]
                pivot = 1.0 / (1.0 + above + below - above * upper[k - 1, j])
                upper[k, j] = below * pivot
                rhs[k, j] = (q[k, i, j] + dt * forcing[k, i, j] - above * rhs[k - 1, j]) * pivot
        for j in range(columns):
            inflow = -0.5 * dt * w[last, i, j]
            known = q[last, i, j] + dt * forcing[last, i, j] - inflow * rhs[last - 1, j]
            q[last, i, j] = known / (1.0 + inflow - inflow * upper[last - 1, j])
        for k in range(last - 1, -1, -1):
            for j in range(columns):
                q[k, i, j] = rhs[k, j] - upper[k, j] * q[k + 1, i, j]


@njit(parallel=True)
def two_stream(
    optical_depth: Array, temp: Array, incoming: Array, skin: Array, albedo: Array, net: Array, warming: Array
) -> None:
    levels, columns = temp.shape
    for i in prange(columns):
        transmission, emission = np.empty(levels), np.empty(levels)
        beam = net[0, i] = incoming[i]
        for k in range(levels):
            transmission[k] = math.exp(-1.66 * optical_depth[k, i])
            emission[k] = 5.67e-8 * temp[k, i] ** 4 * (1.0 - transmission[k])
            beam = net[k + 1, i] = beam * transmission[k] + emission[k]
        beam = albedo[i] * beam + (1.0 - albedo[i]) * 5.67e-8 * skin[i] ** 4
        net[levels, i] -= beam
        for k in range(levels - 1, -1, -1):
            beam = beam * transmission[k] + emission[k]
            net[k, i] -= beam
            warming[k, i] = net[k, i] - net[k + 1, i]


@njit(parallel=True)
def softmax(logits: Array) -> Array:
    result = np.empty_like(logits)
    for i in prange(logits.shape[0]):
        weights = np.exp(logits[i] - logits[i].max())
        result[i] = weights / weights.sum()
    return result


@njit(parallel=True)
def variance(samples: Array) -> Array:
    mean = np.sum(samples) / samples.size
    return np.sum((samples - mean) ** 2) / (samples.size - 1)


@njit(parallel=True)
def atax(mat: Array, vec: Array) -> Array:
    return (mat @ vec) @ mat


@njit(parallel=True)
def gemver(
    mat: Array,
    col_a: Array,
    row_a: Array,
    col_b: Array,
    row_b: Array,
    probe: Array,
    offset: Array,
    inner_scale: float,
    outer_scale: float,
    middle: Array,
    result: Array,
) -> None:
    for i in prange(mat.shape[0]):
        for j in range(mat.shape[1]):
            mat[i, j] += col_a[i] * row_a[j] + col_b[i] * row_b[j]
    middle[:] = inner_scale * (probe @ mat) + offset
    result[:] = outer_scale * (mat @ middle)


@njit(parallel=True)
def csr_spmv(row_start: Array, column: Array, entry: Array, x: Array, b: Array, residual: Array) -> None:
    for row in prange(b.size):
        product = 0.0
        for at in range(row_start[row], row_start[row + 1]):
            product += entry[at] * x[column[at]]
        residual[row] = b[row] - product


@njit(parallel=True)
def until_converged(rhs: Array, u: Array, tolerance: float, sweeps: Array) -> None:
    fresh = np.empty(u.size - 2)
    excess, count = 1.0, 0
    while excess > 0.0 and count < 100:
        largest = 0.0
        for i in prange(fresh.size):
            fresh[i] = (rhs[i + 1] + u[i] + u[i + 2]) / 8.0
            largest = max(largest, abs(fresh[i] - u[i + 1]))
        u[1:-1] = fresh
        excess, count = largest - tolerance, count + 1
    sweeps[0] = count
