import multiprocessing
import threading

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


def test_defaults_and_compile_time_arguments_follow_each_call():
    @dace.program
    def scaled(a: dace.float64[N], power: dace.compiletime, factor: dace.float64 = 2.0):
        return a**power * factor

    run, a = sdfuse.compile(scaled, "interp"), np.array([3.0])
    assert [run(a, 1)[0], run(a, 2)[0], run(a, 2, 10.0)[0], run(a, 1, factor=5.0)[0]] == [6, 18, 90, 15]
    with pytest.raises(sdfuse.Error, match="'power' is missing"):
        run(a)


def test_the_values_around_a_function_are_those_of_the_call():
    gain, offsets = 2.0, np.zeros(1)

    @dace.program
    def shifted(a: dace.float64[1]):
        return a * gain + offsets

    run = sdfuse.compile(shifted, "interp")
    assert run(np.ones(1)) == 2
    gain = 5.0
    assert run(np.ones(1)) == 5
    offsets = np.full(1, 10.0)
    assert run(np.ones(1)) == 15


def test_a_method_and_a_scalar_that_it_assigns():
    class Model:
        def __init__(self):
            self.field = np.ones(2)

        @dace.method
        def fill(self, value: dace.float64):
            value = value + 1
            self.field[:] = value

    model = Model()
    sdfuse.compile(model.fill, "interp")(2.0)
    assert list(model.field) == [3, 3]


def test_many_results_keep_their_order():
    @dace.program
    def many(a: dace.float64[1]):
        return a + 0, a + 1, a + 2, a + 3, a + 4, a + 5, a + 6, a + 7, a + 8, a + 9, a + 10, a + 11

    assert [result[0] for result in sdfuse.compile(many, "interp")(np.zeros(1))] == list(range(12))


@pytest.mark.filterwarnings("error:.*so it is ignored")
def test_only_a_declared_size_is_ignored_in_silence():
    @dace.program
    def scale(u: dace.float64[3], factor: dace.int64 = 1):
        u *= factor

    run = sdfuse.compile(scale, "interp")
    run(np.ones(3), STEPS=2)
    with pytest.raises(UserWarning, match="'facter'"):
        run(np.ones(3), facter=5)


def test_a_fork_during_another_threads_call_leaves_no_lock_behind(monkeypatch):
    run, entered, forked = sdfuse.compile(weighted, "interp"), threading.Event(), threading.Event()
    to_sdfg = weighted.to_sdfg

    def slowly(**options):
        if not entered.is_set():
            entered.set()
            forked.wait()
        return to_sdfg(**options)

    monkeypatch.setattr(weighted, "to_sdfg", slowly)
    thread = threading.Thread(target=run, args=[np.ones(2), np.ones(2)])
    thread.start()
    entered.wait()
    child = multiprocessing.get_context("fork").Process(target=run, args=[np.ones(2), np.ones(2)], daemon=True)
    child.start()
    forked.set()
    thread.join()
    child.join(120)
    assert child.exitcode == 0


def test_a_graph_that_does_not_show_its_source_language_is_told():
    graph = dace.SDFG("rotate")
    graph.add_array("a", [4], dace.float64)
    graph.add_transient("last", [4], dace.float64, lifetime=dace.AllocationLifetime.Persistent)
    inputs, outputs = {"x": dace.Memlet("last[(i - 1) % 4]")}, {"y": dace.Memlet("a[i]")}
    graph.add_state().add_mapped_tasklet("rotate", {"i": "0:4"}, inputs, "y = x", outputs, external_edges=True)
    with pytest.warns(UserWarning, match="'last' may keep values from one call for the next"):
        program = sdfuse.load(graph, source_language="python")
    a = np.zeros(4)
    sdfuse.compile(program, "interp")(a=a, last=np.arange(4.0))
    assert list(a) == [3, 0, 1, 2]
    with pytest.raises(sdfuse.Error, match="neither 'python' nor 'fortran'"):
        sdfuse.load(graph, source_language="c")
