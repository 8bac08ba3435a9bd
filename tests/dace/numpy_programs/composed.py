"""Programs that call other programs, and those that use DaCe's own constructs."""

import dace
import numpy as np
from common import K, M, N, c128, f32, f64, i32, i64

LENGTH = dace.symbol("LENGTH", dace.int64)


@dace.program
def reversed_vector(x: f64[LENGTH]):
    result = np.ndarray((LENGTH,), dtype=np.float64)
    for i in dace.map[0:LENGTH]:
        result[i] = x[LENGTH - 1 - i]
    return result


def prefix_products(r: f64[N]):
    y = np.copy(r)
    for k in range(1, N):
        y[k] = np.dot(reversed_vector(r[:k]), y[:k])
        y[:k] += 0.5 * reversed_vector(y[:k])
    return y


def prefix_products_reference(r):
    y = r.copy()
    for k in range(1, len(r)):
        y[k] = r[:k][::-1] @ y[:k]
        y[:k] += 0.5 * y[:k][::-1]
    return y


@dace.program
def rectified(x: f32[M, LENGTH]):
    return np.maximum(x, 0)


@dace.program
def normalized(x: f32[M, LENGTH]):
    weights = np.exp(x - np.maximum.reduce(x, axis=-1, keepdims=True, initial=-9999))
    return weights / np.add.reduce(weights, axis=-1, keepdims=True)


def classifier(x: f32[M, N], w1: f32[N, K], b1: f32[K], w2: f32[K, N]):
    return normalized(rectified(x @ w1 - b1) @ w2)


@dace.program
def relax(p: f64[M, N], source: f64[M, N]):
    for _ in range(3):
        old = p.copy()
        p[1:-1, 1:-1] = (old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1] - source[1:-1, 1:-1]) / 4
        p[1:-1, -1] = (old[1:-1, 0] + old[1:-1, -2]) / 2
        p[-1, :] = p[-2, :]


def until_steady(p: f64[M, N], source: f64[M, N]):
    change = 1.0
    steps = 0
    while change > 0.05:
        before = p.copy()
        relax(p, source)
        change = np.abs((np.sum(p) - np.sum(before)) / np.sum(source))
        steps += 1
    return steps


def compaction(z: c128[N], escaped: i64[N]):
    owner = np.ndarray((N,), dtype=np.int64)
    for i in range(N):
        owner[i] = i
    c = np.copy(z)
    gone = np.ndarray((N,), dtype=np.bool_)
    length = N + 0
    step = 0
    while length > 0 and step < 5:
        z[:length] = z[:length] * z[:length] + c[:length]
        gone[:length] = np.absolute(z[:length]) > 2.0
        kept = 0
        for j in range(length):
            if gone[j]:
                escaped[owner[j]] = step + 10
            else:
                z[kept] = z[j]
                c[kept] = c[j]
                owner[kept] = owner[j]
                kept += 1
        length = kept
        step += 1


@dace.program
def bin_of(x: f64, edges: f64[M + 1]):
    low = edges[0]
    width = edges[M] - low
    return dace.int64(M * (x - low) / width)


def weighted_bins(a: f64[N], weights: f64[N]):
    edges = np.ndarray((M + 1,), dtype=np.float64)
    low = np.amin(a)
    delta = (np.amax(a) - low) / M
    for i in dace.map[0:M]:
        edges[i] = low + i * delta
    edges[M] = np.amax(a)
    counts = np.ndarray((M,), dtype=np.int64)
    sums = np.ndarray((M,), dtype=np.float64)
    counts[:] = 0
    sums[:] = 0
    for i in dace.map[0:N]:
        position = min(bin_of(a[i], edges), M - 1)
        counts[position] += 1
        sums[position] += weights[i]
    return sums / np.maximum(counts, 1)


def column_slices(position: f64[N, 3], mass: f64[N], softening: f64):
    x = position[:, 0:1]
    dx = np.add.outer(-x, x)
    inverse = dx**2 + softening**2
    apart = inverse > 0.3
    np.power(inverse, -1.5, out=inverse, where=apart)
    force = np.ndarray((N, 2), dtype=np.float64)
    force[:, 0] = (dx * inverse) @ mass
    force[:, 1] = 0.0
    pairs = -np.multiply.outer(mass, mass) * inverse
    energy = 0.0
    for j in range(N):
        for k in range(j + 1, N):
            energy += pairs[j, k]
    return force + energy


def column_slices_reference(position, mass, softening):
    dx = position[:, 0] - position[:, 0:1]
    inverse = dx**2 + softening**2
    inverse[inverse > 0.3] **= -1.5
    energy = np.triu(-np.outer(mass, mass) * inverse, 1).sum()
    return np.column_stack(((dx * inverse) @ mass, 0 * mass)) + energy


def own_constructs(a: f64[M, N], n: i32):
    squares = dace.define_local([M, N], dace.float64)
    dace.elementwise(lambda x: x * x + 1, a, squares)
    rows = dace.reduce(lambda x, y: x * y, squares, axis=1, identity=1)
    trace = 0.0
    for i in range(M):
        trace += np.tanh(a[i, i])
    for i in dace.unroll(range(3)):
        rows[i] += n * i
    return rows + trace


def own_constructs_reference(a, n):
    rows = np.prod(a * a + 1, axis=1)
    rows[:3] += n * np.arange(3)
    return rows + np.tanh(np.diagonal(a)).sum()
