"""Convolutions, particles, array manipulation and ufuncs."""

# An explicit tasklet names its connectors with << and >>.
# ruff: noqa: F821, F841

import dace
import numpy as np
from common import K, M, N, f32, f64, i32, i64


def convolution(image: f32[2, N, M, K], weights: f32[2, 2, K, 4], bias: f32[4]):
    result = np.zeros((2, N - 1, M - 1, 4), dtype=np.float32)
    for i in range(N - 1):
        for j in range(M - 1):
            window = image[:, i : i + 2, j : j + 2, :, np.newaxis]
            result[:, i, j, :] = np.sum(window * weights[np.newaxis, :, :, :], axis=(1, 2, 3))
    return np.maximum(result + bias, 0)


def pooling(x: f32[2, N, N, K], w: f32[(N // 2) * (N // 2) * K, M]):
    pooled = np.ndarray([2, N // 2, N // 2, K], dtype=np.float32)
    for i in range(N // 2):
        for j in range(N // 2):
            pooled[:, i, j, :] = np.max(x[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2, :], axis=(1, 2))
    return np.reshape(pooled, (2, (N // 2) * (N // 2) * K)) @ w


def batch_norm(x: f32[K, M, M, 2]):
    padded = np.zeros((K, M + 2, M + 2, 2), dtype=np.float32)
    padded[:, 1:-1, 1:-1, :] = x
    mean = np.ndarray((1, M + 2, M + 2, 2), dtype=np.float32)
    mean[:] = np.mean(padded, axis=0)
    spread = np.ndarray((1, M + 2, M + 2, 2), dtype=np.float32)
    spread[:] = np.sqrt(np.sum((padded - mean) * (padded - mean), axis=0) / np.float32(K))
    return (padded - mean) / np.sqrt(spread + 1e-5)


def recursive_filter(alpha: f64, image: f64[M, N]):
    gain = (1.0 - np.exp(-alpha)) ** 2 / (1.0 + alpha * np.exp(-alpha) - np.exp(2.0 * alpha))
    pole = 2.0 ** (-alpha)
    forward = np.zeros_like(image)
    backward = np.zeros_like(image)
    forward[:, 0] = gain * image[:, 0]
    for j in range(1, N):
        forward[:, j] = gain * image[:, j] + pole * forward[:, j - 1]
    backward[:, -1] = 0.0
    for j in range(N - 2, -1, -1):
        backward[:, j] = gain * image[:, j + 1] + pole * backward[:, j + 1]
    return forward + backward


def gravity(position: f64[N, 3], velocity: f64[N, 3], mass: f64[N]):
    velocity -= np.mean(np.reshape(mass, (N, 1)) * velocity, axis=0) / np.mean(mass)
    dx = np.add.outer(-position[:, 0], position[:, 0])
    dy = np.subtract.outer(position[:, 1], position[:, 1]).T
    inverse = dx**2 + dy**2
    apart = inverse > 0
    np.power(inverse, -1.5, out=inverse, where=apart)
    velocity[:, 0] += (dx * inverse) @ mass
    velocity[:, 1] += (dy * inverse) @ mass
    position[:, 0:2] += 0.01 * velocity[:, 0:2]
    return 0.5 * np.sum(np.reshape(mass, (N, 1)) * velocity**2)


def seidel(a: f64[N, N]):
    for _ in range(K):
        for i in range(1, N - 1):
            a[i, 1:-1] += a[i - 1, :-2] + a[i - 1, 2:] + a[i, 2:] + a[i + 1, 1:-1]
            for j in range(1, N - 1):
                a[i, j] += a[i, j - 1]
                a[i, j] /= 6.0


def flips(a: f64[M, N], b: f64[N]):
    return np.flip(a) + 1, np.flip(a, axis=0) * b, np.flip(b) - b, np.flip(a, axis=1)


def rearranged(a: f64[M, N], b: f64[M, N]):
    return np.concatenate((a, b), axis=1), np.stack((a, b)), np.vstack((a, b)), a.flatten(), np.rot90(a)


def rolled(a: f64[M, N], b: f64[N]):
    return np.roll(a, 1, axis=0) - np.roll(a, -3, axis=1), np.broadcast_to(b, (M, N)) + a, np.clip(a, 0.2, 0.7)


def generated(a: f64[N]):
    taps = np.array([0.25, 0.5, 0.25], dtype=np.float64)
    smooth = np.full((N,), 2.0)
    for i in range(1, N - 1):
        smooth[i] = np.dot(a[i - 1 : i + 2], taps)
    return smooth + np.arange(N) + np.linspace(0.0, 1.0, N), np.arange(1, 9, 2), np.full_like(a, 3)


def statistics(a: f64[M, N]):
    return (
        np.min(a, axis=1),
        np.sum(a, axis=0),
        np.multiply.reduce(a),
        np.add.accumulate(a, axis=1),
        a.max(),
        np.mean(a, axis=1),
    )


def rounding_ufuncs(a: f64[N], b: f64[N]):
    x = 8 * a - 4
    fraction, whole = np.modf(x)
    quotient, remainder = np.divmod(x, b)
    mantissa, exponent = np.frexp(x)
    return (
        np.floor(x) + 10 * np.ceil(x) + 100 * np.trunc(x) + 1000 * np.rint(x),
        fraction + 10 * whole,
        quotient + remainder / 2,
        np.fmod(x, b) + np.remainder(x, b) + np.floor_divide(x, b),
        np.ldexp(mantissa, exponent + 1),
        exponent,
        np.sign(x) + np.copysign(b, x) + np.heaviside(x, b) + np.signbit(x) + np.fabs(x) + np.positive(x),
    )


def smooth_ufuncs(a: f64[N], b: f32[N]):
    return (
        np.exp2(a) + np.expm1(a) + np.log2(a) + np.log10(a) + np.log1p(a) + np.cbrt(a) + np.reciprocal(a),
        np.arcsin(a) + np.arccos(a) + np.arctan(a) + np.arctan2(a, b) + np.hypot(a, b) + np.tan(a),
        np.sinh(a) + np.cosh(a) + np.arcsinh(a) + np.arccosh(a + 1) + np.arctanh(a / 2),
        np.logaddexp(a, b) + np.logaddexp2(a, b) + np.float_power(a, b),
        np.degrees(b) + np.radians(b) + np.deg2rad(b) + np.rad2deg(b),
        np.fmax(a, b) - np.fmin(a, b) + np.square(a),
        np.logical_xor(np.isfinite(a), np.isinf(b)) & np.logical_not(np.isnan(a)),
    )


def integer_ufuncs(a: i32[N], b: i64[N]):
    x = 6 * a - 9
    y = 4 * b + 2
    quotient, remainder = np.divmod(x, y)
    return (
        np.gcd(x, y),
        np.lcm(x, y),
        quotient * 100 + remainder,
        np.fmod(x, y) + np.power(x, b) + np.sign(x),
        np.left_shift(x, a) + np.right_shift(x, a) + np.invert(x),
        np.true_divide(x, y) + np.sqrt(y),
    )


def tasklets(a: f64[N], b: f64[N], total: f64[1]):
    for i in dace.map[1 : N - 1]:
        with dace.tasklet:
            near << a[i - 1 : i + 2]
            smooth >> b[i]
            count >> total(1, lambda x, y: x + y)[0]
            low, high = min(near[0], near[2]), max(near[0], near[2])
            mean = 0.0
            for k in range(3):
                mean += near[k] / 3
            steps = 0
            while high > 0.1:
                high /= 2
                steps += 1
                if steps == 2:
                    break
            count = steps
            if mean < low:
                smooth = low
            elif mean > 0.5:
                smooth = high
            else:
                smooth = mean


def tasklets_reference(a, b, total):
    for i in range(1, len(a) - 1):
        low, high = sorted((a[i - 1], a[i + 1]))
        mean = a[i - 1 : i + 2].mean()
        steps = int(high > 0.1) + int(high > 0.2)
        total[0] += steps
        b[i] = low if mean < low else high / 2**steps if mean > 0.5 else mean
