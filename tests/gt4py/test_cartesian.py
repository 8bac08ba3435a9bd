# A stencil is parsed by GT4Py and never run by Python, so its names do not follow Python's rules.
# ruff: noqa: F841
import inspect
from pathlib import Path

import numpy as np
import pytest
from gt4py import storage
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import FORWARD, PARALLEL, I, J, computation, horizontal, interval, region

from sdfuse.gt4py._cartesian import Stencil

Field = gtscript.Field[np.float64]
SHAPE = (9, 8, 6)


def smooth(q: Field, out: Field, gain: float):
    with computation(PARALLEL), interval(...):
        slope = q[1, 0, 0] - q
        out = gain * (slope - slope[-1, 0, 0]) + q[0, -1, 0]
        with horizontal(region[I[0], :], region[:, J[-1]]):
            out = q[1, 0, 0]


def settle(q: Field, out: Field):
    with computation(FORWARD):
        with interval(0, 1):
            out = q
        with interval(1, None):
            out = 0.5 * out[0, 0, -1] + q


def look_up(q: Field, by: gtscript.Field[np.int32], out: Field):
    with computation(PARALLEL), interval(...):
        out = q[0, 0, by]


def fields(backend="sdfuse:cpu"):
    return [storage.from_array(np.random.default_rng(seed).random(SHAPE), backend=backend) for seed in (1, 2)]


@pytest.mark.parametrize("layout", ["sdfuse:cpu", "numpy"])
def test_halos_and_regions_at_any_origin(layout):
    ours, reference = (gtscript.stencil(backend, smooth) for backend in ("sdfuse:cpu", "numpy"))
    for origin, domain in (((1, 1, 0), (7, 7, 6)), ({"q": (2, 3, 1), "out": (0, 1, 2)}, (4, 3, 2))):
        given, expected = fields(layout), fields(layout)
        ours(*given, 0.25, origin=origin, domain=domain)
        reference(*expected, 0.25, origin=origin, domain=domain)
        np.testing.assert_array_equal(given, expected)


def test_one_field_as_input_and_output():
    q = fields()[0]
    expected = q.copy()
    for level in range(1, 6):
        expected[1:, :, level] += 0.5 * expected[1:, :, level - 1]
    gtscript.stencil("sdfuse:cpu", settle)(q, q, origin=(1, 0, 0))
    np.testing.assert_array_equal(q, expected)


def test_an_offset_from_data_reaches_beyond_the_domain():
    q, out = fields()
    by = storage.zeros(SHAPE, np.int32, backend="sdfuse:cpu")
    by[:, :, 2], by[:, :, 3] = -2, 2
    gtscript.stencil("sdfuse:cpu", look_up, fp="exact")(q, by, out, origin=(0, 0, 2), domain=(9, 8, 2))
    np.testing.assert_array_equal(out[:, :, 2:4], q[:, :, [0, 5]])


def test_the_graph_for_cuda_is_right_on_the_emulator():
    module = Path(inspect.getfile(gtscript.stencil("sdfuse:cuda", smooth).run))
    emulated = Stencil(module.with_suffix(".json.gz"), "cuda-emu", {}, waits=False)
    (q, out), expected, origin = fields(), fields(), (1, 1, 0)
    emulated((7, 7, 6), {"q": origin, "out": origin}, None, {"q": q, "out": out, "gain": 0.25})
    gtscript.stencil("numpy", smooth)(*expected, 0.25, origin=origin, domain=(7, 7, 6))
    np.testing.assert_array_equal(out, expected[1])
