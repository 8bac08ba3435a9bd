"""The arguments of the random programs, by name. Floats are multiples of 1/4, so that most arithmetic is exact."""

import numpy as np

INPUTS = {
    "x": np.array([-2.75, 1.5, -0.25, 3.25, -1.5, 0.75, 2.5, -4.0]),
    "y": np.array([0.5, -1.25, 2.0, -3.5, 4.75, -0.75, 1.75, -2.25]),
    "h": np.array([1.25, -0.5, -3.75, 2.25, 0.25, -2.5, 3.0, -1.75], np.float32),
    "k": np.array([-7, 3, -2, 5, -9, 4, -1, 8], np.int64),
    "n": np.array([2, -3, 6, -5, 1, -4, 7, -11], np.int64),
    "j": np.array([5, -8, -3, 2, 9, -6, 4, -1], np.int32),
    "c": np.array([-5, 7, 3, -2, -10, 6, -3, 11], np.int8),
    "b": np.array([3, 250, 7, 128, 1, 200, 5, 2], np.uint8),
    "u": np.array([4000000000, 3, 2147483648, 7, 1, 4294967295, 10, 6], np.uint32),
    "w": np.array([5, 2, 2**63 + 2**11, 9, 4, 1, 2**40, 3], np.uint64),
    "mask": np.array([True, False, False, True, True, False, True, False]),
    "order": np.array([3, 0, 6, 1, 7, 4, 2, 5], np.int32),
    "a": (np.arange(30).reshape(5, 6) * 11 % 31 - 15.5) / 2,
    "g": np.arange(30, dtype=np.int64).reshape(5, 6) * 14 % 31 * 2 - 29,
    "p": np.int64(-7),
    "q": np.int32(3),
    "v": np.uint32(5),
    "r": np.float64(-1.75),
}
