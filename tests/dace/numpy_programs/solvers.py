"""Factorizations, solvers and products."""

import numpy as np
from common import K, M, N, f32, f64, i32


def cholesky(a: f64[N, N]):
    for i in range(N):
        a[i, i] += N
    a[0, 0] = np.sqrt(a[0, 0])
    for i in range(1, N):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))


def lu_solve(a: f64[N, N], b: f64[N]):
    x = np.zeros_like(b)
    y = np.zeros_like(b)
    a += N * np.identity(N)
    for i in range(N):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[:j, j]) / a[j, j]
        for j in range(i, N):
            a[i, j] -= a[i, :i] @ a[:i, j]
    for i in range(N):
        y[i] = b[i] - a[i, :i] @ y[:i]
    for i in range(N - 1, -1, -1):
        x[i] = (y[i] - a[i, i + 1 :] @ x[i + 1 :]) / a[i, i]
    return x, y


def pivoted_elimination(a: f64[M, M], order: i32[M]):
    for k in range(M):
        pivot = np.int64(k)
        for i in range(k + 1, M):
            if abs(a[i, k]) > abs(a[pivot, k]):
                pivot = i
        order[k] = pivot
        for j in range(M):
            held = a[k, j]
            a[k, j] = a[pivot, j]
            a[pivot, j] = held
        for i in range(k + 1, M):
            factor = a[i, k] / a[k, k]
            a[i, k:] -= factor * a[k, k:]


def gram_schmidt(a: f64[N, M]):
    q = np.zeros_like(a)
    r = np.zeros((M, M), dtype=a.dtype)
    for k in range(M):
        r[k, k] = np.sqrt(np.dot(a[:, k], a[:, k]))
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, M):
            r[k, j] = np.dot(q[:, k], a[:, j])
            a[:, j] -= q[:, k] * r[k, j]
    return q, r


def toeplitz(r: f64[N]):
    y = np.zeros_like(r)
    r *= 0.1
    alpha = -r[0]
    beta = 1.0
    y[0] = alpha
    for k in range(1, N):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


def conjugate_gradients(a: f64[M, M], b: f64[M], x: f64[M]):
    s = a.T @ a + np.eye(M)
    r = b - s @ x
    p = np.copy(r)
    old = np.dot(r, r)
    for _ in range(K):
        q = s @ p
        step = old / np.dot(p, q)
        x += step * p
        r -= step * q
        new = np.dot(r, r)
        if np.sqrt(new) < 1e-12:
            break
        p[:] = r + (new / old) * p
        old = new


def rank_updates(alpha: f64, a: f64[M, N], b: f64[M, N], c: f64[M, M], u: f64[M]):
    for i in range(M):
        c[i, : i + 1] *= 0.5
        for k in range(N):
            c[i, : i + 1] += a[: i + 1, k] * alpha * b[i, k] + b[: i + 1, k] * alpha * a[i, k]
    c += np.multiply.outer(u, u)
    for i in range(M):
        for j in range(N):
            b[i, j] += np.dot(c[i + 1 :, i], b[i + 1 :, j])


def symmetric_product(a: f64[M, M], b: f64[M, N], c: f64[M, N]):
    partial = np.empty((N,), dtype=c.dtype)
    for i in range(M):
        for j in range(N):
            c[:i, j] += b[i, j] * a[i, :i]
            partial[j] = b[:i, j] @ a[i, :i]
        c[i, :] += b[i, :] * a[i, i] + partial


def correlation(data: f64[N, M]):
    mean = np.mean(data, axis=0)
    spread = np.sqrt(np.mean(np.subtract(data, mean) ** 2, axis=0))
    spread[spread <= 0.25] = 1.0
    data -= mean
    data /= np.sqrt(N) * spread
    result = np.eye(M, dtype=data.dtype)
    for i in range(M - 1):
        result[i, i + 1 : M] = data[:, i] @ data[:, i + 1 : M]
        result[i + 1 : M, i] = result[i, i + 1 : M]
    return result


def tensor_products(a: f64[K, M, N], b: f64[K, N, M], c: f64[N, N], v: f64[N]):
    batched = a @ b
    for k in range(K):
        a[k, :, :] = np.reshape(np.reshape(a[k], (M, 1, N)) @ c, (M, N))
    return batched, a @ c, v @ c


def many_batches(a: f64[K, M, N], b: f64[K, M, N, 2], c: f64[N, N]):
    a[:] = np.reshape(np.reshape(a, (K, M, 1, N)) @ c, (K, M, N))
    return np.reshape(a, (K, M, 1, N)) @ b


def einsums(a: f64[K, M, N], b: f64[N, M], c: f64[M, M], v: f64[N]):
    return (
        np.einsum("kmn,nj->kmj", a, b),
        np.einsum("kmn,nm,n->k", a, b, v),
        np.einsum("kmn->kn", a),
        np.einsum("ij,kj->ik", b, c),
        np.einsum("i,j->ij", v, v),
    )


def tensor_axes(a: f64[K, M, N], b: f64[N, M, K]):
    return np.transpose(a, (2, 0, 1)), np.tensordot(a, b, axes=([1, 2], [1, 0]))


def dense_solves(a: f64[M, M], b: f64[M, K]):
    s = a @ a.T + np.eye(M)
    return np.linalg.cholesky(s), np.linalg.solve(a, b), np.linalg.inv(a)


def attention(q: f32[K, M, N], k: f32[K, N, M], v: f32[K, M, N]):
    scores = q @ k
    weights = np.exp(scores - np.maximum.reduce(scores, axis=-1, keepdims=True, initial=-9999))
    return (weights / np.add.reduce(weights, axis=-1, keepdims=True)) @ v


def alternating_directions(u: f64[N, N]):
    p = np.zeros_like(u)
    q = np.zeros_like(u)
    v = np.ones_like(u)
    weight = 1.0 / np.float64(N)
    for _ in range(K):
        q[1 : N - 1, 0] = v[0, 1 : N - 1]
        for j in range(1, N - 1):
            p[1 : N - 1, j] = weight / (2.0 - weight * p[1 : N - 1, j - 1])
            q[1 : N - 1, j] = (u[j, 0 : N - 2] + u[j, 2:N] + q[1 : N - 1, j - 1]) / (2.0 - weight * p[1 : N - 1, j - 1])
        for j in range(N - 2, 0, -1):
            v[j, 1 : N - 1] = p[1 : N - 1, j] * v[j + 1, 1 : N - 1] + q[1 : N - 1, j]
        u[:] = v.T
