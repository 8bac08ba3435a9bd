import array
import asyncio
import contextlib
import copy
import math
import operator
import pickle
import threading

import numpy as np
import pytest

import sdfuse
from sdfuse import algorithms as ops


@pytest.fixture(autouse=True)
def interpreted():
    ops.configure("interp")


def doubled_at_once():
    values = np.ones(3)
    ops.scale(values, values, 2)
    return list(values) == [2, 2, 2]


BINARY = "lt le eq ne gt ge add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor"
USES = [
    *(bool, int, float, complex, str, repr, hash, round, abs, math.floor, math.ceil, copy.copy, np.sqrt, np.asarray),
    *(operator.neg, operator.pos, operator.invert, operator.index, operator.attrgetter("dtype")),
    *(lambda x, name=name: getattr(operator, name)(x, np.uint32(2)) for name in BINARY.split()),
    *(lambda x, name=name: getattr(operator, name)(7, x) for name in BINARY.split()),
    lambda x: (divmod(7, x), f"{x:03d}", x.item(), list(range(x)), x in {3}, x * x, x == x),
    lambda x: (np.ones(2) * x).tolist(),
    lambda x: pickle.loads(pickle.dumps(x)),
]


@pytest.mark.filterwarnings("ignore:overflow encountered in scalar negative")
@pytest.mark.parametrize("use", USES)
def test_a_result_is_refused_in_its_scope_and_then_acts_as_its_value(use):
    with sdfuse.fuse():
        count = ops.compact(np.zeros(4), np.ones(4), np.array([1, 0, 1, 1], np.uint32))
        if use is not repr:
            with pytest.raises(sdfuse.Error, match="has no value"):
                use(count)
    assert use(count) == use(np.uint32(3))


def test_a_result_serves_as_an_argument():
    values = np.ones(2)
    with sdfuse.fuse():
        total, zero = ops.sum(values), ops.sum(np.zeros(2))
        with pytest.raises(sdfuse.Error, match="has no value"):
            ops.scale(values, values, total)
    assert not zero and zero == 0
    ops.scale(values, values, total)
    sdfuse.compile(sdfuse.parse("program p; in s: f64; inout a: f64[2]; a[0] += s"), "interp")(total, values)
    assert list(values) == [4, 2]


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("make", [np.zeros, lambda size: array.array("d", bytes(8 * size))])
def test_an_array_that_changes_after_its_call_is_noticed(make, size):
    x, out = make(size), np.ones(size)
    other_view = np.frombuffer(x)
    with pytest.raises(sdfuse.Error, match=r"'x' of call 1 \(copy\) was changed"), sdfuse.fuse():
        ops.copy(out, x)
        other_view[size // 3] = 1
    with pytest.raises(sdfuse.Error, match="was changed"), sdfuse.fuse():
        for value in (1, 2, 1):
            other_view[:] = value
            ops.add(out, out, x)
    assert (out == 1).all()
    with pytest.raises(sdfuse.Error, match="'out' of call 1"), sdfuse.fuse():
        ops.fill(out, 0)
        out[0] = 5


def test_what_no_call_has_taken_yet_may_change():
    rows, total, factor = np.empty((3, 2)), np.zeros(2), np.array(2.0)
    with sdfuse.fuse():
        for number, row in enumerate(rows):
            row[:] = number + 1
            ops.add(total, total, row)
        ops.scale(total, total, factor)
        factor[()] = 0
    assert list(total) == [12, 12]


def test_the_watch_may_be_spared():
    x = np.zeros(2)
    with sdfuse.fuse(watch=False):
        total = ops.sum(x)
        x[:] = 1
    assert total == 2


def test_tasks_have_scopes_of_their_own():
    async def count(values, fails):
        with sdfuse.fuse():
            for _ in range(3):
                ops.add(values, values, values)
                await asyncio.sleep(0)
            total = ops.sum(values)
            assert await asyncio.create_task(alone()) and await asyncio.to_thread(doubled_at_once)
            if fails:
                raise KeyError
        return total

    async def alone():
        return doubled_at_once()

    async def main():
        return await asyncio.gather(count(lost, True), count(np.ones(2), False), alone(), return_exceptions=True)

    def inside_a_generator():
        yield asyncio.run(main())

    lost = np.ones(2)
    failure, total, at_once = next(inside_a_generator())
    assert isinstance(failure, KeyError) and list(lost) == [1, 1]
    assert total == 16 and at_once is True


def doubling_twice(values):
    with sdfuse.fuse():
        ops.scale(values, values, 2)
        yield
        ops.scale(values, values, 2)


def test_a_suspended_generator_keeps_its_scope_to_itself():
    finished, abandoned, other = np.ones(1), np.ones(1), np.ones(1)
    first, second = doubling_twice(finished), doubling_twice(abandoned)
    next(first), next(second)
    assert doubled_at_once()
    with sdfuse.fuse():
        ops.fill(other, 5)
        list(first)
        second.close()
        assert (finished, other) == (4, 1)
    assert (abandoned, other) == (1, 5)


def test_a_generator_may_outlive_the_scope_that_it_joined():
    values = np.ones(1)
    steps = doubling_twice(values)
    with sdfuse.fuse():
        next(steps)
    assert values == 2
    list(steps)
    assert values == 4


def test_a_scope_ends_on_its_own_thread():
    steps = doubling_twice(np.ones(1))
    thread = threading.Thread(target=next, args=[steps])
    thread.start()
    thread.join()
    with pytest.raises(sdfuse.Error, match="on the thread that began it"):
        list(steps)


def test_a_context_manager_passes_its_scope_on():
    @contextlib.contextmanager
    def wrapped():
        with sdfuse.fuse():
            yield

    @contextlib.asynccontextmanager
    async def awaited():
        with wrapped():
            yield

    async def main():
        async with awaited():
            return doubled_at_once()

    with contextlib.ExitStack() as stack:
        stack.enter_context(wrapped())
        assert not doubled_at_once()
    assert not asyncio.run(main())


def test_an_inner_scope_that_raises_loses_only_its_own_calls():
    values = np.ones(1)
    with sdfuse.fuse():
        ops.scale(values, values, 2)
        with pytest.raises(KeyError), sdfuse.fuse():
            with sdfuse.fuse():
                lost = ops.sum(values)
            ops.fill(values, 0)
            raise KeyError
        ops.scale(values, values, 3)
    assert values == 6
    with pytest.raises(sdfuse.Error, match="has no value"):
        float(lost)
