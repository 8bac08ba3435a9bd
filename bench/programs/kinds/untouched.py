"""Programs of the same kinds as varied.py. Nothing is tuned on these: they show whether a gain is general."""

import dace
import numpy as np

from ..common import SINGLE, uniform
from ._written import well_conditioned, written

B, C, F, K, L, M, N, T = (dace.symbol(s, dace.int64) for s in "BCFKLMNT")
c128, f32, f64, i32, i64 = dace.complex128, dace.float32, dace.float64, dace.int32, dace.int64


@dace.program
def gauss_jordan(system: f64[N, M]):
    for pivot in range(N):
        divisor = system[pivot, pivot] + 0.0
        system[pivot, :] /= divisor
        for row in range(N):
            if row != pivot:
                system[row, pivot + 1 :] -= system[row, pivot] * system[pivot, pivot + 1 :]


@written(gauss_jordan, "system", dict(M=620, N=600), by_element=True)
def gauss_jordan_case(rng, M, N):
    return dict(system=np.hstack([well_conditioned(rng, N), uniform(rng, N, M - N)]))


@dace.program
def kalman_gain(covariance: f64[N, N], sensors: f64[M, N], noise: f64[M, M], gain: f64[N, M]):
    crossed = covariance @ np.transpose(sensors)
    innovation = sensors @ crossed + noise
    gain[:] = crossed @ np.linalg.inv(innovation)


@written(kalman_gain, "gain", dict(M=600, N=800), atol=1e-8)
def kalman_gain_case(rng, M, N):
    return dict(covariance=well_conditioned(rng, N), sensors=uniform(rng, M, N), noise=well_conditioned(rng, M),
                gain=np.zeros((N, M)))


@dace.program
def viterbi(transition: f64[N, N], emission: f64[T, N], score: f64[T, N], source: i32[T, N]):
    for time in range(1, T):
        for state in range(N):
            score[time, state] = -1e300
            for before in range(N):
                trial = score[time - 1, before] + transition[before, state]
                if trial > score[time, state]:
                    score[time, state] = trial
                    source[time, state] = before
            score[time, state] += emission[time, state]


@written(viterbi, "score source", dict(N=128, T=2000), by_element=True)
def viterbi_case(rng, N, T):
    return dict(transition=uniform(rng, N, N), emission=uniform(rng, T, N), score=np.zeros((T, N)),
                source=np.zeros((T, N), np.int32))


@dace.program
def haar_pyramid(rows: f64[B, N], parts: f64[B, N]):
    half = N // 2
    while half > 0:
        for row in range(B):
            for pair in range(half):
                parts[row, pair] = 0.5 * (rows[row, 2 * pair] + rows[row, 2 * pair + 1])
                parts[row, half + pair] = rows[row, 2 * pair] - rows[row, 2 * pair + 1]
        rows[:, : 2 * half] = parts[:, : 2 * half]
        half //= 2


@written(haar_pyramid, "rows", dict(B=1000, N=4096), by_element=True)
def haar_pyramid_case(rng, B, N):
    return dict(rows=uniform(rng, B, N), parts=np.zeros((B, N)))


@dace.program
def hailstones(value: i64[N], steps: i64[N]):
    for _ in range(T):
        running = value > 1
        odd = (value & 1) == 1
        following = np.where(odd, 3 * value + 1, value >> 1)
        value[:] = np.where(running, following, value)
        steps[running] += 1


@written(hailstones, "value steps", dict(N=200_000, T=100))
def hailstones_case(rng, N):
    return dict(value=rng.integers(1, 100_000, N), steps=np.zeros(N, np.int64))


@dace.program
def patch_embedding(image: f32[B, M * K, N * K, C], weights: f32[K * K * C, F], tokens: f32[B, M, N, F]):
    patch = np.empty((B, K, K, C), np.float32)
    for down in range(M):
        for across in range(N):
            patch[:] = image[:, down * K : down * K + K, across * K : across * K + K, :]
            tokens[:, down, across, :] = np.reshape(patch, (B, K * K * C)) @ weights


@written(patch_embedding, "tokens", dict(B=8, C=3, F=32, K=4, M=64, N=64), **SINGLE)
def patch_embedding_case(rng, B, C, F, K, M, N):
    return dict(image=uniform(rng, B, M * K, N * K, C, dtype=np.float32),
                weights=uniform(rng, K * K * C, F, dtype=np.float32), tokens=np.zeros((B, M, N, F), np.float32))


@dace.program
def transfer_matrices(layers: c128[N, L, K, K], total: c128[N, K, K]):
    for wave in range(N):
        for layer in range(L):
            product = layers[wave, layer] @ total[wave]
            total[wave] = product


@written(transfer_matrices, "total", dict(K=4, L=20, N=4000), atol=1e-8)
def transfer_matrices_case(rng, K, L, N):
    return dict(layers=0.5 * (uniform(rng, N, L, K, K) + 1j * uniform(rng, N, L, K, K)),
                total=uniform(rng, N, K, K) + 0j)


@dace.program
def implicit_columns(heat: f64[M, N], upper: f64[M, N], mixing: f64[M, N]):
    for _ in range(T):
        upper[:, 0] = 0.0
        for level in range(1, N - 1):
            divisor = 1.0 + 2.0 * mixing[:, level] - mixing[:, level] * upper[:, level - 1]
            upper[:, level] = mixing[:, level] / divisor
            heat[:, level] = (heat[:, level] + mixing[:, level] * heat[:, level - 1]) / divisor
        for level in range(N - 2, 0, -1):
            heat[:, level] += upper[:, level] * heat[:, level + 1]


@written(implicit_columns, "heat", dict(M=150, N=100, T=300))
def implicit_columns_case(rng, M, N):
    return dict(heat=uniform(rng, M, N), upper=np.zeros((M, N)), mixing=uniform(rng, M, N, lo=0))
