"""Two cases of each group in JAX: array expressions and `lax` loops under `jit`, with the default flags."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)

Array = Any
Arrays = tuple[Array, ...]


def bound(function: Callable[..., Any], arguments: Sequence[Any], outputs: Sequence[str]) -> Callable[[], object]:
    """A function returns all outputs. Its arguments are JAX's own arrays before the clock starts; sizes are static."""
    compiled = jax.jit(function, static_argnums=[n for n, value in enumerate(arguments) if isinstance(value, int)])
    resident = [value if isinstance(value, int) else jnp.array(value.copy()) for value in arguments]
    return lambda: dict(zip(outputs, jax.block_until_ready(compiled(*resident)), strict=True))


def long_chain(x: Array, y: Array, gain: Array) -> Arrays:
    a = gain * x + y
    b = a * a + 1.0
    f = jnp.abs(jnp.maximum((jnp.sqrt(b) - x) / b, -0.25) * y - a)
    return (jnp.minimum(3.0 - (f**2 + 0.5 * f), 2.5) * gain,)


def normal_cdf(d: Array) -> Array:
    t = 1.0 / (1.0 + 0.2316419 * jnp.abs(d))
    series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    tail = 0.3989422804014327 * jnp.exp(-0.5 * d * d) * series
    return jnp.where(d > 0.0, 1.0 - tail, tail)


def black_scholes(spot: Array, strike: Array, years: Array, rate: Array, sigma: Array) -> Arrays:
    spread = sigma * jnp.sqrt(years)
    d1 = (jnp.log(spot / strike) + (rate + 0.5 * sigma * sigma) * years) / spread
    p1, p2 = normal_cdf(d1), normal_cdf(d1 - spread)
    discounted = strike * jnp.exp(-rate * years)
    return spot * p1 - discounted * p2, discounted * (1.0 - p2) - spot * (1.0 - p1)


def jacobi2d(phi: Array, source: Array, T: int) -> Arrays:
    def step(_: Array, p: Array) -> Array:
        around = p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]
        return p.at[1:-1, 1:-1].set(0.25 * (around - source[1:-1, 1:-1]))

    return (lax.fori_loop(0, T, step, phi),)


def horizontal_diffusion(q: Array, strength: Array) -> Arrays:
    lap = q[:, :-2, 1:-1] + q[:, 2:, 1:-1] + q[:, 1:-1, :-2] + q[:, 1:-1, 2:] - 4.0 * q[:, 1:-1, 1:-1]
    east = jnp.diff(lap[:, 1:-1], axis=2)
    east = jnp.where(east * jnp.diff(q[:, 2:-2, 1:-1], axis=2) < 0.0, east, 0.0)
    north = jnp.diff(lap[:, :, 1:-1], axis=1)
    north = jnp.where(north * jnp.diff(q[:, 1:-1, 2:-2], axis=1) < 0.0, north, 0.0)
    return (q[:, 2:-2, 2:-2] - strength * (jnp.diff(east, axis=2) + jnp.diff(north, axis=1)),)


def vertical_advection(q: Array, w: Array, forcing: Array, dt: Array) -> Arrays:
    def eliminate(previous: Arrays, level: Arrays) -> tuple[Arrays, Arrays]:
        above, below, known = level
        pivot = 1.0 / (1.0 + above + below - above * previous[0])
        now = below * pivot, (known - above * previous[1]) * pivot
        return now, now

    def substitute(below: Array, level: Arrays) -> Arrays:
        now = level[1] - level[0] * below
        return now, now

    face = (0.5 * dt * w).at[0].set(0.0).at[-1].set(0.0)
    zero = jnp.zeros_like(q[0])
    _, factors = lax.scan(eliminate, (zero, zero), (-face[:-1], face[1:], q + dt * forcing))
    return (lax.scan(substitute, zero, factors, reverse=True)[1],)


def two_stream(optical_depth: Array, temp: Array, incoming: Array, skin: Array, albedo: Array) -> Arrays:
    def cross(beam: Array, layer: Arrays) -> Arrays:
        beam = beam * layer[0] + layer[1]
        return beam, beam

    transmission = jnp.exp(-1.66 * optical_depth)
    layers = transmission, 5.67e-8 * temp**4 * (1.0 - transmission)
    arriving, down = lax.scan(cross, incoming, layers)
    leaving = albedo * arriving + (1.0 - albedo) * 5.67e-8 * skin**4
    _, up = lax.scan(cross, leaving, layers, reverse=True)
    net = jnp.vstack([incoming, down]) - jnp.vstack([up, leaving])
    return net, net[:-1] - net[1:]


def softmax(logits: Array) -> Arrays:
    return (jax.nn.softmax(logits, axis=1),)


def variance(samples: Array) -> Arrays:
    return (jnp.var(samples, ddof=1),)


def atax(mat: Array, vec: Array) -> Arrays:
    return ((mat @ vec) @ mat,)


def gemver(
    mat: Array,
    col_a: Array,
    row_a: Array,
    col_b: Array,
    row_b: Array,
    probe: Array,
    offset: Array,
    inner_scale: Array,
    outer_scale: Array,
) -> Arrays:
    mat = mat + jnp.outer(col_a, row_a) + jnp.outer(col_b, row_b)
    middle = inner_scale * (probe @ mat) + offset
    return mat, middle, outer_scale * (mat @ middle)


def csr_spmv(row_start: Array, column: Array, entry: Array, x: Array, b: Array) -> Arrays:
    owner = jnp.repeat(jnp.arange(b.size), jnp.diff(row_start), total_repeat_length=entry.size)
    return (b - jax.ops.segment_sum(entry * x[column], owner, b.size, indices_are_sorted=True),)


def until_converged(rhs: Array, u: Array, tolerance: Array) -> Arrays:
    def sweep(state: Arrays) -> Arrays:
        old, _, count = state
        fresh = (rhs[1:-1] + old[:-2] + old[2:]) / 8.0
        return old.at[1:-1].set(fresh), jnp.max(jnp.abs(fresh - old[1:-1])) - tolerance, count + 1

    u, _, count = lax.while_loop(lambda state: (state[1] > 0.0) & (state[2] < 100), sweep, (u, 1.0, 0))
    return u, count
