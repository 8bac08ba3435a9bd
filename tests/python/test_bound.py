import numpy as np
import pytest

import sdfuse

SHIFT = """program shift; symbol N; in gain: f64; in step: i32; in old: f64[N]; out new: f64[N]; tmp t: f64[N]
map i in 1:N { t[i] = gain * old[i - 1] + step }
map i in 1:N { new[i] = t[i] }"""


@pytest.fixture(scope="module")
def shift():
    return sdfuse.compile(sdfuse.parse(SHIFT))


def test_a_bound_call_takes_other_arrays_and_scalars(shift):
    a, b, c = np.arange(4.0), np.zeros(4), np.zeros(4)
    call = shift.bind(2.0, np.int32(1), a, b)
    call()
    assert b.tolist() == [0, 1, 3, 5]
    call(old=b, new=c, gain=1.0, step=np.int32(-1))
    assert c.tolist() == [0, -1, 0, 2]
    call(step=5)
    assert c.tolist() == [0, 5, 6, 8]


def test_it_also_takes_other_sizes_layouts_and_one_array_twice(shift):
    call = shift.bind(1.0, 0, np.ones(4), np.zeros(4))
    call()
    table = np.arange(6.0).reshape(3, 2)
    call(old=table[:, 0], new=table[:, 1])
    assert table[:, 1].tolist() == [1, 0, 2]
    a, b = np.arange(3.0) + 1, np.zeros(3)
    call(old=a, new=a)
    assert a.tolist() == [1, 1, 2]
    call(new=b)
    assert (a.tolist(), b.tolist()) == ([1, 1, 2], [0, 1, 1])


def test_each_change_is_checked_and_a_refused_one_writes_nothing(shift):
    memory, new = np.ones(5), np.zeros(4)
    frozen = np.zeros(4)
    frozen.flags.writeable = False
    call = shift.bind(1.0, 0, memory[:4], new)
    for change, message in (
        ({"new": memory[1:]}, "overlap"),
        ({"new": frozen}, "read-only"),
        ({"new": np.zeros(4, np.int64)}, "must be f64"),
        ({"new": np.zeros(3)}, "shape"),
        ({"new": np.ma.masked_all(4)}, "masked"),
        ({"step": 2**31}, "cannot hold"),
        ({"step": 2**70}, "cannot hold"),
        ({"gian": 1}, "no argument 'gian'"),
    ):
        call(new=new, step=0)
        with pytest.raises(sdfuse.Error, match=message):
            call(**change)
    assert (memory == 1).all()


def test_in_place_gives_the_program_for_one_array():
    program = sdfuse.parse(SHIFT).in_place("new", "old")
    assert [parameter.name for parameter in program.parameters] == ["gain", "step", "new"]


def test_the_same_array_is_checked_again(shift):
    new = np.zeros(4)
    call = shift.bind(1.0, 0, np.ones(4), new)
    new.flags.writeable = False
    with pytest.raises(sdfuse.Error, match="read-only"):
        call(new=new)


def test_each_call_returns_new_results_of_its_own_size():
    text = "program p; symbol N; in u: f64[N]; out __return: f64[N]; for i in 1:N { __return[i] = u[i - 1] + 1.0 }"
    step = sdfuse.compile(sdfuse.parse(text)).bind(np.zeros(3))
    first = step()
    assert (step(u=first).tolist(), first.tolist()) == ([0, 1, 2], [0, 1, 1])
    assert step(u=np.zeros(2)).tolist() == [0, 1]
