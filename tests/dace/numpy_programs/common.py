"""The sizes and types that the programs share."""

import dace

SIZES = {"K": 3, "M": 5, "N": 8, "R": 2}
K, M, N, R = (dace.symbol(name, dace.int64) for name in SIZES)
f32, f64, c64, c128 = dace.float32, dace.float64, dace.complex64, dace.complex128
i8, i16, i32, i64, u8, u16, u32 = dace.int8, dace.int16, dace.int32, dace.int64, dace.uint8, dace.uint16, dace.uint32
