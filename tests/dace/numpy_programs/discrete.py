"""Dynamic programming, searches, masks and small integers."""

import dace
import numpy as np
from common import K, M, N, f64, i8, i16, i32, i64, u8, u16, u32


def shortest_paths(path: i32[M, M]):
    for k in range(M):
        path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]))


def edit_distance(a: i8[M], b: i8[N]):
    table = np.zeros((M + 1, N + 1), dtype=np.int32)
    for i in range(M + 1):
        table[i, 0] = i
    for j in range(N + 1):
        table[0, j] = j
    for i in range(1, M + 1):
        for j in range(1, N + 1):
            if a[i - 1] == b[j - 1]:
                table[i, j] = table[i - 1, j - 1]
                continue
            table[i, j] = 1 + min(table[i - 1, j], table[i, j - 1], table[i - 1, j - 1])
    return table


@dace.program
def pairs_up(a: i32, b: i32):
    if a + b == 3:
        return 1
    return 0


def folding(bases: i32[N]):
    table = np.zeros((N, N), np.int32)
    for i in range(N - 1, -1, -1):
        for j in range(i + 1, N):
            table[i, j] = max(table[i, j - 1], table[i + 1, j])
            if i < j - 1:
                table[i, j] = np.maximum(table[i, j], table[i + 1, j - 1] + pairs_up(bases[i], bases[j]))
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])
    return table


def viterbi(transition: f64[M, M], emission: f64[N, M], path: i64[N]):
    options = np.zeros((N, M, M), dtype=np.float64)
    score = np.log(emission[0])
    for t in range(1, N):
        options[t] = np.log(transition) + score[:, None]
        score[:] = np.max(options[t], axis=0) + np.log(emission[t])
    back = np.argmax(options, axis=1)
    path[N - 1] = 0
    for step in range(N - 1, 0, -1):
        path[step - 1] = back[step, path[step]]


def cluster(points: f64[N, K], centres: f64[M, K]):
    offsets = points[:, np.newaxis, :] - centres[np.newaxis, :, :]
    nearest = np.argmin(np.sum(offsets * offsets, axis=2), axis=1)
    counts = np.zeros((M,), dtype=np.int64)
    sums = np.zeros_like(centres)
    for i in range(N):
        counts[nearest[i]] += 1
        sums[nearest[i]] += points[i]
    centres[:] = sums / np.maximum(counts, 1)[:, None]
    return counts


def checksum(data: u8[N]):
    crc = np.int64(0xFFFF)
    for i in range(N):
        byte = 0xFF & (np.int64(data[i]) * 37)
        for _ in range(8):
            if (crc & 1) ^ (byte & 1):
                crc = (crc >> 1) ^ 0x8408
            else:
                crc >>= 1
            byte >>= 1
    crc = ~crc & 0xFFFF
    return ((crc << 8) | ((crc >> 8) & 0xFF)) & 0xFFFF


def small_integers(a: i8[N], b: u8[N], c: i16[N], d: u16[N], e: u32[N]):
    b *= 101
    a *= 57
    d <<= 14
    return (
        a + b,
        b + b,
        np.abs(a) // (c + 1),
        np.mod(a, c + 2),
        ~b ^ (b >> 2),
        d * d + e,
        -c,
        np.sum(b.astype(np.int64)),
    )


def insertion_sort(a: f64[N], wanted: f64):
    for i in range(1, N):
        value = a[i]
        j = i - 1
        while j >= 0:
            if a[j] <= value:
                break
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = value
    low = 0
    high = N + 0
    while low < high:
        middle = (low + high) // 2
        if a[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


def radial_profile(data: f64[N], radius: f64[N]):
    largest = np.amax(radius)
    result = np.zeros((K,), dtype=np.float64)
    for i in range(K):
        shell = np.logical_and(largest * i / K <= radius, radius < largest * (i + 1) / K)
        summed = 0.0
        members = 0
        for j in dace.map[0:N]:
            if shell[j]:
                summed += data[j]
                members += 1
        result[i] = summed / max(members, 1)
    return result


def binned(a: f64[N], weights: f64[N]):
    counts = np.zeros((M,), dtype=np.float64)
    low = np.amin(a)
    high = np.amax(a)
    for i in dace.map[0:N]:
        position = min(int(M * (a[i] - low) / (high - low)), M - 1)
        counts[position] += weights[i]
    return counts


def masks(a: f64[M, N], b: f64[M, N]):
    a[a > 0.7] = 0.0
    extreme = np.logical_or(a < 0.2, b > 0.9)
    b[extreme] += 2.0
    a[b > 2.0] *= -1.0
    return (
        np.minimum(np.maximum(a, -0.1), 0.5),
        np.logical_or.reduce(a < 0, axis=0),
        np.logical_and.reduce(b > 0.1, axis=1),
        np.where(a > b, a, 1),
    )


def gathers(a: f64[N, M], index: i32[K], x: f64[N]):
    picked = x[index]
    rows = a[index, index]
    fixed = x[[0, 2, 3]]
    return picked, rows, fixed


def sparse_rows(counts: u32[M], columns: u32[5 * M], values: f64[5 * M], x: f64[N]):
    starts = np.zeros((M + 1,), dtype=np.uint32)
    for i in range(M):
        starts[i + 1] = starts[i] + counts[i]
    y = np.empty((M,), values.dtype)
    for i in range(M):
        begin = dace.define_local_scalar(dace.uint32)
        end = dace.define_local_scalar(dace.uint32)
        begin = starts[i]
        end = starts[i + 1]
        own = columns[begin:end]
        y[i] = values[begin:end] @ x[own]
    return y


def early_return(a: f64[N]):
    for i in range(N):
        if a[i] < 0.3:
            continue
        a[i] *= 2
        if a[i] > 1.6:
            return 1
    a[0] = 7.0
    return 0


def life(board: u8[N, N]):
    board[:] = board & 1
    for _ in range(K):
        near = board[:-2, 1:-1] + board[2:, 1:-1] + board[1:-1, :-2] + board[1:-1, 2:]
        board[1:-1, 1:-1] = (near == 3) | ((board[1:-1, 1:-1] == 1) & (near == 2))
