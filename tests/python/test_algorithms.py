import numpy as np
import pytest

import sdfuse
from sdfuse import algorithms as ops


@pytest.fixture(autouse=True, params=["cpu", "cuda-emu"])
def target(request):
    ops.configure([request.param])


def test_the_known_bits():
    x = np.empty(1000, np.float32)
    ops.fill_uniform(x, 12345)
    assert ops.sum(x).view(np.uint32) == 0x43F8F011


def test_a_scope_runs_at_its_end_as_one_kernel():
    x, y, t = np.linspace(-1, 1, 600).reshape(2, 300), np.zeros((2, 300)), ops.scratch(600, np.float64)
    with sdfuse.fuse() as scope:
        ops.fill(t, 0.25)
        ops.add(t, t, x)
        ops.relu(y, t)
        assert not y.any()
    assert np.array_equal(y, np.maximum(x + 0.25, 0))
    assert (scope.kernels, scope.temporary_bytes) == (1, 0)


def test_a_reduction_in_a_scope_has_its_value_afterwards():
    with sdfuse.fuse():
        total = ops.sum(np.ones(300))  # The scope keeps the array alive.
        with pytest.raises(sdfuse.Error):
            float(total)
    assert float(total) == 300


def test_a_scope_that_raises_runs_nothing():
    x = np.zeros(4)
    with pytest.raises(KeyError), sdfuse.fuse():
        ops.fill(x, 1)
        raise KeyError
    assert ops.max(x) == 0


def test_scans_compaction_and_resident_arrays():
    flags, out, kept = np.array([1, 0, 1, 1], np.uint32), np.zeros(4, np.uint32), np.ones(4)
    resident = ops.array(4, np.uint32)
    ops.inclusive_scan(resident, flags)
    ops.copy(out, resident)
    assert list(out) == [1, 1, 2, 3]
    assert ops.compact(kept, np.arange(4.0), flags) == 3
    assert list(kept) == [0, 2, 3, 0]


def test_wrong_arrays_are_named():
    with pytest.raises(sdfuse.Error, match="'x' must be contiguous"):
        ops.sum(np.ones(8)[::2])
    with pytest.raises(sdfuse.Error, match="add"):
        ops.add(np.ones(2), np.ones(2), np.ones(3))
