"""Random programs that the import got wrong, shrunk. Their arguments have the values in mixed_inputs.py."""

import math

import dace
import numpy as np
from common import M, N, f32, f64, i8, i32, i64, u32

u64 = dace.uint64


def unsigned_in_condition(y: f64[N], u: u32[N]):
    s = u[6]
    for i in range(N):
        s = s - np.uint32(3)
        if s > 100:
            y[i] = 9


def unsigned_product(n: i64[N], u: u32[N]):
    s = u[1]
    for i in range(N):
        s = s * np.uint32(77)
        n[i] = s


def unsigned_negation(n: i64[N], u: u32[N]):
    n[-1] = -u[6]


def wide_unsigned_remainder(n: i64[N], w: u64[N]):
    s = w[1]
    for i in range(N):
        s = s - np.uint64(101)
        n[i] = s % np.uint64(7)


def wide_unsigned_comparison(k: i64[N], w: u64[N]):
    if k[1] > w[2]:
        k[2] = 1


def write_through_reshape(x: f64[N], a: f64[M, 6]):
    view = np.reshape(x[1:7], (2, 3))
    view[:] = a[2:4, 2:5]


def fill_through_reshape(g: i64[M, 6]):
    view = np.reshape(g[3:4], (2, 3))
    view[:] = 1


def copy_of_reshape(g: i64[M, 6]):
    view = g[0:2, 2:4]
    view[:] = np.reshape(g[2, 2:6], (2, 2))


def reduction_of_reshape(x: f64[N], a: f64[M, 6]):
    a[0, 0:3] = np.min(x[0:6].reshape((2, 3)), axis=0)


def transpose_of_reshape(k: i64[N]):
    k[4] = np.sum(np.reshape(k[4:8], (2, 2)).T)


@dace.program
def set_one(part, value):
    part[1, 1] = value


def call_with_reshape(g: i64[M, 6]):
    set_one(g[1:3].reshape((3, 4)), 3)


def middle_return(x: f64[N], y: f64[N], k: i64[N]):
    if k[0] >= k[-1]:
        return x
    if k[6] <= 3:
        return y
    return x


@dace.program
def classify(part, value):
    if part[1, 1] > value:
        return 1
    if value < 0:
        return -2
    return 3


def middle_return_in_call(x: f64[N], a: f64[M, 6]):
    x[-1] = classify(a[2:5, 1:4], x[0])


def bits_in_subscript(x: f64[N], k: i64[N]):
    s = k[7] & k[1]
    x[s] = s
    t = k[1] ^ k[3]
    x[t] = t


def power_in_subscript(x: f64[N], y: f64[N]):
    for i in range(1, N, 3):
        y[i] = x[i**2 % N]


def ties_to_even(x: f64[N], y: f64[N], h: f32[N]):
    y[1] = np.rint(x[6])
    y[2] = round(x[6])
    h[:] = np.rint(h)


def bits_of_floor(h: f32[N], k: i64[N]):
    k[3] = math.floor(h[1]) ^ N


def remainder_in_place(k: i64[N], j: i32[N], x: f64[N]):
    k[:] %= j
    x[:] %= 2.0


def unsigned_against_negative(k: i64[N], c: i8[N], v: u32):
    if v >= c[0]:
        k[0] = 5
