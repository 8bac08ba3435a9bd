"""Factorizations, dynamic programming, butterflies, masked iterations, convolutions, tiny products and small data."""

import dace
import numpy as np

from ..common import SINGLE, uniform
from ._written import well_conditioned, written

B, C, F, K, L, M, N, T = (dace.symbol(s, dace.int64) for s in "BCFKLMNT")
c128, f32, f64, i32 = dace.complex128, dace.float32, dace.float64, dace.int32


@dace.program
def ldl_factor(mat: f64[N, N], pivots: f64[N]):
    for col in range(N):
        pivots[col] = mat[col, col] - np.sum(mat[col, :col] * mat[col, :col] * pivots[:col])
        for row in range(col + 1, N):
            mat[row, col] = (mat[row, col] - np.sum(mat[row, :col] * mat[col, :col] * pivots[:col])) / pivots[col]


@written(ldl_factor, "mat pivots", dict(N=700), by_element=True)
def ldl_factor_case(rng, N):
    return dict(mat=well_conditioned(rng, N), pivots=np.zeros(N))


@dace.program
def householder(mat: f64[M, N], normal: f64[M]):
    for k in range(N):
        normal[k:] = mat[k:, k]
        normal[k] += np.sqrt(np.dot(normal[k:], normal[k:]))
        scale = 2.0 / np.dot(normal[k:], normal[k:])
        for col in range(k, N):
            mat[k:, col] -= scale * np.dot(normal[k:], mat[k:, col]) * normal[k:]


@written(householder, "mat", dict(M=500, N=400), atol=1e-8)
def householder_case(rng, M, N):
    return dict(mat=uniform(rng, M, N), normal=np.zeros(M))


@dace.program
def correlated_draws(covariance: f64[N, N], noise: f64[N, M], draws: f64[N, M], whitened: f64[N, M]):
    factor = np.linalg.cholesky(covariance)
    draws[:] = factor @ noise
    whitened[:] = np.linalg.solve(covariance, draws)


@written(correlated_draws, "draws whitened", dict(M=200, N=1200), atol=1e-8)
def correlated_draws_case(rng, M, N):
    return dict(covariance=well_conditioned(rng, N), noise=uniform(rng, N, M), draws=np.zeros((N, M)),
                whitened=np.zeros((N, M)))


@dace.program
def knapsack(weight: i32[N], worth: i32[N], best: i32[N + 1, M]):
    for item in range(N):
        for room in range(M):
            best[item + 1, room] = best[item, room]
            if room >= weight[item]:
                best[item + 1, room] = max(best[item, room], best[item, room - weight[item]] + worth[item])


@written(knapsack, "best", dict(M=10_000, N=1500), by_element=True)
def knapsack_case(rng, M, N):
    return dict(weight=rng.integers(1, 90, N, np.int32), worth=rng.integers(1, 500, N, np.int32),
                best=np.zeros((N + 1, M), np.int32))


@dace.program
def time_warping(first: f64[M], second: f64[N], cost: f64[M + 1, N + 1]):
    for i in range(M):
        for j in range(N):
            cost[i + 1, j + 1] = (first[i] - second[j]) ** 2 + min(cost[i, j], min(cost[i, j + 1], cost[i + 1, j]))


@written(time_warping, "cost", dict(M=2500, N=3000), by_element=True)
def time_warping_case(rng, M, N):
    return dict(first=uniform(rng, M), second=uniform(rng, N), cost=uniform(rng, M + 1, N + 1, lo=0))


@dace.program
def matrix_chain(sides: i32[N + 1], cost: i32[N, N]):
    for length in range(1, N):
        for first in range(N - length):
            cost[first, first + length] = 2_000_000_000
            for cut in range(first, first + length):
                joined = sides[first] * sides[cut + 1] * sides[first + length + 1]
                trial = cost[first, cut] + cost[cut + 1, first + length] + joined
                cost[first, first + length] = min(cost[first, first + length], trial)


@written(matrix_chain, "cost", dict(N=600), by_element=True)
def matrix_chain_case(rng, N):
    return dict(sides=rng.integers(2, 40, N + 1, np.int32), cost=np.zeros((N, N), np.int32))


@dace.program
def walsh_hadamard(signal: f64[N], other: f64[N]):
    span = 1
    while span < N:
        for block in range(N // (2 * span)):
            for offset in range(span):
                low = signal[2 * block * span + offset]
                high = signal[2 * block * span + span + offset]
                other[2 * block * span + offset] = low + high
                other[2 * block * span + span + offset] = low - high
        signal[:] = other * 0.5
        span *= 2


@written(walsh_hadamard, "signal", dict(N=1 << 20), by_element=True)
def walsh_hadamard_case(rng, N):
    return dict(signal=uniform(rng, N), other=np.zeros(N))


@dace.program
def spectral_filter(signal: c128[N], gain: f64[N], filtered: c128[N]):
    spectrum = np.fft.fft(signal)
    filtered[:] = spectrum * gain


@written(spectral_filter, "filtered", dict(N=1800), atol=1e-8)
def spectral_filter_case(rng, N):
    return dict(signal=uniform(rng, N) + 1j * uniform(rng, N), gain=uniform(rng, N), filtered=np.zeros(N, complex))


@dace.program
def newton_basins(point: c128[M, N], steps: i32[M, N]):
    for step in range(T):
        residual = point * point * point - 1.0
        moving = np.absolute(residual) > 1e-3
        steps[moving] = step
        point[:] = np.where(moving, point - residual / (3.0 * point * point), point)


@written(newton_basins, "point", dict(M=300, N=400, T=12), atol=1e-6)
def newton_basins_case(rng, M, N):
    return dict(point=uniform(rng, M, N) + 1j * uniform(rng, M, N), steps=np.zeros((M, N), np.int32))


@dace.program
def kepler_orbits(mean: f64[N], eccentricity: f64[N], anomaly: f64[N]):
    for body in range(N):
        angle = mean[body]
        error = 1.0
        while abs(error) > 1e-12:
            error = angle - eccentricity[body] * np.sin(angle) - mean[body]
            angle -= error / (1.0 - eccentricity[body] * np.cos(angle))
        anomaly[body] = angle


@written(kepler_orbits, "anomaly", dict(N=300_000), by_element=True)
def kepler_orbits_case(rng, N):
    return dict(mean=uniform(rng, N, lo=0, hi=6), eccentricity=uniform(rng, N, lo=0, hi=0.7), anomaly=np.zeros(N))


@dace.program
def filter_and_pool(image: f32[B, 2 * M + 2, 2 * N + 2, C], taps: f32[3, 3, C, F], pooled: f32[B, M, N, F]):
    features = np.zeros((B * 2 * M * 2 * N, F), np.float32)
    patch = np.empty((B, 2 * M, 2 * N, C), np.float32)
    for down in range(3):
        for across in range(3):
            patch[:] = image[:, down : down + 2 * M, across : across + 2 * N, :]
            features += np.reshape(patch, (B * 2 * M * 2 * N, C)) @ taps[down, across]
    cells = np.reshape(features, (B, M, 2, N, 2, F))
    pooled[:] = np.maximum(np.max(np.max(cells, axis=4), axis=2), 0)


@written(filter_and_pool, "pooled", dict(B=16, C=8, F=16, M=32, N=32), **SINGLE)
def filter_and_pool_case(rng, B, C, F, M, N):
    return dict(image=uniform(rng, B, 2 * M + 2, 2 * N + 2, C, dtype=np.float32),
                taps=uniform(rng, 3, 3, C, F, dtype=np.float32), pooled=np.zeros((B, M, N, F), np.float32))


@dace.program
def filter_bank(samples: f32[B, N + K, C], taps: f32[K, C, F], bands: f32[B, N, F]):
    for time in range(N):
        bands[:, time, :] = np.sum(samples[:, time : time + K, :, np.newaxis] * taps[np.newaxis, :, :, :], axis=(1, 2))


@written(filter_bank, "bands", dict(B=8, C=6, F=24, K=15, N=4000), rtol=1e-3, atol=1e-4)
def filter_bank_case(rng, B, C, F, K, N):
    return dict(samples=uniform(rng, B, N + K, C, dtype=np.float32), taps=uniform(rng, K, C, F, dtype=np.float32),
                bands=np.zeros((B, N, F), np.float32))


@dace.program
def element_stiffness(strain: f64[N, K, M], material: f64[K, K], stiffness: f64[N, M, M]):
    for element in range(N):
        stress = material @ strain[element]
        stiffness[element] = np.transpose(strain[element]) @ stress


@written(element_stiffness, "stiffness", dict(K=6, M=12, N=40_000))
def element_stiffness_case(rng, K, M, N):
    return dict(strain=uniform(rng, N, K, M), material=uniform(rng, K, K), stiffness=np.zeros((N, M, M)))


@dace.program
def nodal_laplacian(field: f64[N, K, K], derivative: f64[K, K], transposed: f64[K, K], result: f64[N, K, K]):
    for cell in range(N):
        result[cell] = transposed @ (derivative @ field[cell]) + (field[cell] @ transposed) @ derivative


@written(nodal_laplacian, "result", dict(K=16, N=8000))
def nodal_laplacian_case(rng, K, N):
    derivative = uniform(rng, K, K)
    return dict(field=uniform(rng, N, K, K), derivative=derivative, transposed=derivative.T.copy(),
                result=np.zeros((N, K, K)))


@dace.program
def drumhead(now: f64[N, N], speed: f64[N, N]):
    for _ in range(T):
        speed[1:-1, 1:-1] += 0.1 * (now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2]
                                    - 4 * now[1:-1, 1:-1])
        now[1:-1, 1:-1] += speed[1:-1, 1:-1]
        now[0, :] = now[1, :]
        now[:, 0] = now[:, 1]


@written(drumhead, "now speed", dict(N=100, T=3000), atol=1e-8)
def drumhead_case(rng, N):
    return dict(now=uniform(rng, N, N), speed=np.zeros((N, N)))


@dace.program
def relaxation(potential: f64[N, N], charge: f64[N, N]):
    for _ in range(T):
        for row in range(1, N - 1):
            for col in range(1, N - 1):
                around = (potential[row - 1, col] + potential[row + 1, col] + potential[row, col - 1]
                          + potential[row, col + 1])
                potential[row, col] += 1.5 * ((around + charge[row, col]) / 4.0 - potential[row, col])


@written(relaxation, "potential", dict(N=200, T=150), by_element=True)
def relaxation_case(rng, N):
    return dict(potential=uniform(rng, N, N), charge=uniform(rng, N, N))
