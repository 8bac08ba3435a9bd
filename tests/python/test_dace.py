import numpy as np
import pytest

import sdfuse

dace = pytest.importorskip("dace")

N = dace.symbol("N")
STEPS = dace.symbol("STEPS")
WEIGHTS = np.array([1.0, 2.0])


@dace.program
def relax(u: dace.float64[N], rate: dace.float64):
    for _ in range(STEPS):
        u[1:-1] += rate * (u[2:] - u[:-2])
    return u * u, np.sum(u)


@dace.program
def weighted(a, b):
    return a * WEIGHTS[0] + b * WEIGHTS[1]


@pytest.mark.parametrize("as_graph", [False, True])
def test_it_is_called_as_dace_calls_it(as_graph):
    run = sdfuse.compile(relax.to_sdfg() if as_graph else relax)
    u, expected = np.linspace(0, 1, 9) ** 2, np.linspace(0, 1, 9) ** 2
    for _ in range(3):
        expected[1:-1] += 0.1 * (expected[2:] - expected[:-2])
    squares, total = run(u, rate=0.1, STEPS=3)
    assert np.array_equal(u, expected) and np.array_equal(squares, u * u)
    assert total == pytest.approx([u.sum()])
    with pytest.raises(sdfuse.Error, match="'STEPS' needs a value"):
        run(u, rate=0.1)


def test_a_function_without_annotations_takes_its_types_from_the_call():
    run = sdfuse.compile(weighted)
    for size in (3, 5):
        assert np.array_equal(run(np.ones(size), np.arange(size, dtype=float)), 1 + 2 * np.arange(size))
