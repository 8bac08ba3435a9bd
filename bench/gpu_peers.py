"""One program of each group, as a JAX user would write it. Each takes its inputs by name and returns its outputs."""

import inspect
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # sdfuse's processes share the device.

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

Values = dict[str, Any]


def long_chain(x: Any, y: Any, gain: Any) -> Values:
    a = gain * x + y
    b = a * a + 1.0
    f = jnp.abs(jnp.maximum((jnp.sqrt(b) - x) / b, -0.25) * y - a)
    return {"out": jnp.minimum(3.0 - (f**2 + 0.5 * f), 2.5) * gain}


def horizontal_diffusion(q: Any, strength: Any) -> Values:
    lap = q[:, :-2, 1:-1] + q[:, 2:, 1:-1] + q[:, 1:-1, :-2] + q[:, 1:-1, 2:] - 4.0 * q[:, 1:-1, 1:-1]

    def flux_divergence(curvature: Any, field: Any, axis: int) -> Any:
        flux = jnp.diff(curvature, axis=axis)
        return jnp.diff(jnp.where(flux * jnp.diff(field, axis=axis) < 0.0, flux, 0.0), axis=axis)

    east = flux_divergence(lap[:, 1:-1], q[:, 2:-2, 1:-1], 2)
    north = flux_divergence(lap[:, :, 1:-1], q[:, 1:-1, 2:-2], 1)
    return {"smoothed": q[:, 2:-2, 2:-2] - strength * (east + north)}


def hydrostatic(mass: Any, temp: Any, p_top: Any, orography: Any) -> Values:
    p_half = p_top + 9.81 * jnp.pad(jnp.cumsum(mass, axis=1), ((0, 0), (1, 0)))
    thickness = 287.0 * temp * jnp.log(p_half[:, 1:] / p_half[:, :-1])
    height = orography[:, None] + jax.lax.cumsum(thickness, axis=1, reverse=True)
    return {"p_half": p_half, "geopotential": height - 0.5 * thickness}


def softmax(logits: Any) -> Values:
    return {"__return": jax.nn.softmax(logits, axis=1)}


def atax(mat: Any, vec: Any) -> Values:
    return {"__return": (mat @ vec) @ mat}


def mesh_diffusion(ends: Any, conductance: Any, volume: Any, value: Any) -> Values:
    tail, head = ends[:, 0], ends[:, 1]
    flux = conductance * (value[head] - value[tail])
    return {"value": value + jnp.zeros_like(value).at[tail].add(flux).at[head].add(-flux) / volume}


PROGRAMS: dict[str, Callable[..., Values]] = {
    program.__name__: program
    for program in (long_chain, horizontal_diffusion, hydrostatic, softmax, atax, mesh_diffusion)
}


def measure(name: str, inputs: Values, repeats: int, platform: str) -> tuple[Values, float] | None:
    """The outputs and the median seconds of a call, or None if this JAX lacks the platform."""
    try:
        device = jax.devices(platform)[0]
    except RuntimeError:
        return None
    compiled = jax.jit(PROGRAMS[name])
    arguments = [jax.device_put(inputs[key], device) for key in inspect.signature(PROGRAMS[name]).parameters]
    outputs = jax.block_until_ready(compiled(*arguments))

    # Calls are timed in a queue, so that the host's dispatch hides behind the device's work.
    def seconds(calls: int = 10) -> float:
        start = time.perf_counter()
        jax.block_until_ready([compiled(*arguments) for _ in range(calls)])
        return (time.perf_counter() - start) / calls

    return outputs, statistics.median(seconds() for _ in range(repeats))
