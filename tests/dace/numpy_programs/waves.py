"""Programs on complex numbers."""

import dace
import numpy as np
from common import K, M, N, R, c64, c128, f32, f64, i64


def butterflies(x: c128[8], y: c128[8]):
    for i in range(8):
        y[(i % 2) * 4 + (i // 2 % 2) * 2 + i // 4] = x[i]
    half = 1
    while half < 8:
        for start in range(0, 8, 2 * half):
            for k in range(half):
                odd = np.exp(-1j * np.pi * k / half) * y[start + k + half]
                y[start + k + half] = y[start + k] - odd
                y[start + k] += odd
        half *= 2


def self_sorting_fft(x: c128[R**K], y: c128[R**K]):
    row = np.ndarray((R, R), dtype=np.uint32)
    for i in range(R):
        row[i, :] = i
    transform = np.exp(-2.0j * np.pi * row * row.T / R)
    y[:] = x[:]
    angles = np.empty_like(y)
    moved = np.empty_like(y)
    product = np.empty_like(y)
    for stage in range(K):
        blocks = np.reshape(y, (R**stage, R, R ** (K - stage - 1)))
        swapped = np.reshape(moved, (R, R**stage, R ** (K - stage - 1)))
        swapped[:] = np.transpose(blocks, axes=(1, 0, 2))
        twiddles = np.reshape(angles, (R, R**stage, R ** (K - stage - 1)))
        for r in range(R):
            for b in range(R**stage):
                twiddles[r, b, :] = np.exp(-2.0j * np.pi * r * b / R ** (stage + 1))
        product[:] = moved * angles
        y[:] = np.reshape(transform @ np.reshape(product, (R, R ** (K - 1))), (R**K,))


def mandelbrot(x: f64[N], y: f64[M]):
    c = np.ndarray((M, N), dtype=np.complex128)
    for i, j in dace.map[0:M, 0:N]:
        c[i, j] = 2 * x[j] - 1.5 + y[i] * 1j
    steps = np.zeros((M, N), dtype=np.int64)
    z = np.zeros((M, N), dtype=np.complex128)
    for n in range(6):
        inside = np.less(np.absolute(z), 2.0)
        steps[inside] = n
        z[:] = np.where(inside, z**2 + c, z)
    steps[steps == 5] = 0
    return z, steps


def self_energy(h: c128[K, M, M], g: c128[N, M, M], neighbour: i64[N], sigma: c128[N, M, M]):
    for site in range(N):
        for k in range(K):
            left = g[neighbour[site]] @ h[k]
            sigma[site] += left @ (h[k] * g[site, 0, 0])


def contour_sum(terms: c128[K, M, M], rhs: c128[M, 2], points: c128[K]):
    total = np.zeros((M, 2), dtype=np.complex128)
    for p in range(K):
        z = points[p]
        matrix = np.zeros((M, M), dtype=np.complex128)
        for n in range(K):
            matrix += np.power(z, K / 2 - n) * terms[n]
        x = np.linalg.solve(matrix, rhs)
        if np.absolute(z) < 0.8:
            x[:] = -x
        total += z * x
    return total


def split_step(psi: c64[N], potential: f32[N], phase: c64):
    psi *= np.exp(-0.5j * potential) * phase
    psi[1:-1] += 0.1j * (psi[2:] - 2 * psi[1:-1] + psi[:-2])
    density = np.real(psi) ** 2 + np.imag(psi) ** 2
    psi /= np.sqrt(np.sum(density))
    return np.sum(np.conj(psi) * psi * potential)


def complex_functions(z: c128[N], w: c128[N]):
    d = z - w
    return (
        np.sqrt(d) + np.log(d) + np.log10(d) + 1 / d + np.reciprocal(w) + np.square(z),
        np.sin(d) + np.cos(z) + np.tan(w) + np.sinh(z) * np.cosh(d) - np.tanh(d),
        z**w + z**3 + d**-2 + 2.0**d,
        (z == w) | np.isnan(d) | (z != d),
    )


def spectrum(x: c128[N]):
    return np.fft.ifft(np.fft.fft(x) * x)
