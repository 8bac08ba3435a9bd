"""Run by test_device.py, in a process that finds the stand-in driver."""

import ctypes
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from stand_ins import (
    BlasHandle,
    CuPyArray,
    DlpackArray,
    InterfaceArray,
    JaxArray,
    NumbaArray,
    TorchTensor,
    current_context,
    driver,
    take_log,
)

import sdfuse

SCALE = """program scale; symbol N; in gain: f64; in a: f64[N]; out __return: f64[N]
map i in 0:N { __return[i] = gain * a[i] }"""
PADDED = """program padded; symbol N; in a: f64[N]; out __return: f64[N, 2] strides(3, 1)
map i in 0:N { __return[i, 0] = a[i] }"""
REVERSE = """program reverse; symbol N; inout a: f64[N]; tmp t: f64[N]
map i in 0:N { t[i] = a[i] }
map i in 0:N { a[i] = t[N - 1 - i] }"""
PRODUCT = """program product; symbol N; in a: f32[N, N]; in b: f32[N, N]; out c: f32[N, N]
matmul c[0, 0] = a[0, 0] @ b[0, 0] extents(N, N, N)"""
VALUES = np.arange(5.0)
TF32 = 3


def compiled(text, **options):
    return sdfuse.compile(sdfuse.parse(text), "cuda", **options)


@pytest.fixture(autouse=True)
def fresh_thread():
    driver.cuCtxSetCurrent(None)
    take_log()


def logged(*names):
    return [call for call in take_log() if call.name in names]


def places(calls):
    return {(call.device, call.stream) for call in calls}


def in_fresh_process(code, **environment):
    start = "from cases import *\n"
    subprocess.run(
        [sys.executable, "-c", start + code], cwd=os.path.dirname(__file__), env=os.environ | environment, check=True
    )


def test_compiling_takes_no_context_and_a_call_only_that_of_its_arrays():
    in_fresh_process("""
run = compiled(REVERSE)
assert take_log() == []
run(a=CuPyArray(VALUES, 1))
assert [call.device for call in logged("context")] == [1] and current_context() is None""")


def test_a_machine_without_a_gpu_compiles_and_says_why_it_cannot_run():
    in_fresh_process(
        """
run = compiled(REVERSE, arch="sm_87")
with pytest.raises(sdfuse.Error, match="there is no GPU to run on .the driver finds no device"):
    run(a=VALUES.copy())""",
        STAND_IN_HAS_NO_GPU="1",
    )


@pytest.mark.parametrize("kind", [CuPyArray, TorchTensor])
def test_arrays_go_in_and_come_out_on_their_librarys_device_and_stream(kind):
    driver.cudaSetDevice(0)
    a = kind(VALUES, 1)
    result = compiled(SCALE)(gain=2, a=a)
    assert type(result) is kind and result.number == 1 and list(result.values) == list(2 * VALUES)
    assert a.asked_for == result.asked_for == [21]
    assert logged("kernel", "synchronize", "malloc") == [("kernel", 1, 21, 87)]
    assert current_context() == 0


@pytest.mark.parametrize("kind", [CuPyArray, TorchTensor, NumbaArray])
def test_a_result_has_its_declared_strides_and_starts_as_zeros(kind):
    result = compiled(PADDED)(a=kind(VALUES))
    assert result.values.strides == (24, 8) and result.values.tolist() == [[value, 0] for value in VALUES]


def test_jax_hides_its_stream_so_the_call_waits():
    a = JaxArray(VALUES, 1)
    result = compiled(SCALE)(gain=2, a=a)
    assert type(result) is JaxArray and result.number == 1 and list(result.values) == list(2 * VALUES)
    assert a.asked_for == [1]
    calls = [call[:3] for call in logged("kernel", "synchronize", "follow")]
    assert calls == [("kernel", 1, 0), ("synchronize", 1, 1), ("follow", 1, JaxArray.STREAM)]
    with pytest.raises(sdfuse.Error, match="'a' is written, but is read-only"):
        compiled(REVERSE)(a=a)


def test_numba_names_its_stream_in_the_array_interface():
    a = NumbaArray(VALUES, 1)
    a.stream = 31
    result = compiled(SCALE)(gain=2, a=a)
    assert type(result) is NumbaArray and result.stream == 31 and list(result.values) == list(2 * VALUES)
    assert places(logged("clear", "kernel", "synchronize")) == {(1, 31)}


def test_any_other_library_gets_a_result_that_speaks_both_protocols():
    result = compiled(SCALE)(gain=2, a=DlpackArray(VALUES, 1))
    assert result.__dlpack_device__() == (2, 1) and result.__cuda_array_interface__["shape"] == (5,)
    again = compiled(SCALE)(gain=3, a=result)
    assert ctypes.c_double.from_address(again.__cuda_array_interface__["data"][0] + 8).value == 6


@pytest.mark.parametrize(
    "stream",
    [9, SimpleNamespace(ptr=9), SimpleNamespace(cuda_stream=9), SimpleNamespace(__cuda_stream__=lambda: (0, 9))],
)
def test_the_callers_stream_follows_the_arrays_own_and_nothing_waits(stream):
    tensor, interface = TorchTensor(VALUES), InterfaceArray(VALUES)
    interface.stream = 31
    compiled(SCALE).call({"gain": 2, "a": tensor, "__return": interface}, stream=stream)
    assert tensor.asked_for == [9] and list(interface.values) == list(2 * VALUES)
    assert logged("follow", "kernel", "synchronize") == [("follow", 0, 9, 31), ("kernel", 0, 9, 87)]


def test_a_bound_call_asks_for_its_stream_each_time_and_may_move_to_the_host():
    a, host = CuPyArray(VALUES), VALUES.copy()
    step = compiled(REVERSE).bind(a=a)
    step()
    step.call({}, stream=9)
    step(a=host)
    assert a.asked_for == [1, 9] and list(a.values) == list(VALUES) and list(host) == list(VALUES[::-1])


def test_strided_arrays_get_their_variant():
    a = InterfaceArray(np.arange(6.0))
    whole = a.values
    compiled(REVERSE)(a=a.seen_as(whole[::2]))
    assert list(whole) == [4, 1, 2, 3, 0, 5]


def test_the_workspace_is_found_and_stays_with_its_stream():
    run, a = compiled(REVERSE), CuPyArray(np.arange(1000.0), 1)
    for stream in (5, 6, 5, 6):
        run.call({"a": a}, stream=stream)
    calls = take_log()
    assert [call.device for call in calls if call.name == "malloc"] == [1, 1]
    assert all(call.stream == call.detail for call in calls if call.name == "follow")
    assert list(a.values) == list(range(1000))


def test_many_streams_take_turns_at_few_workspaces():
    run, a = compiled(REVERSE), CuPyArray(np.arange(2000.0), 2)
    for stream in range(40, 50):
        run.call({"a": a}, stream=stream)
    calls = take_log()
    assert sum(call.name == "malloc" for call in calls) == 4
    assert ("follow", 2, 44, 40) in calls


def test_a_workspace_is_freed_only_after_the_work_in_it():
    run = compiled(REVERSE)
    run.call({"a": CuPyArray(np.arange(3000.0))}, stream=60)
    take_log()
    run.call({"a": CuPyArray(np.arange(6000.0))}, stream=60)
    *_, follow, wait, free = logged("follow", "synchronize", "free")
    assert follow.detail == 60 and wait[:3] == ("synchronize", 0, follow.stream) and free.name == "free"


def test_the_callers_workspace_is_used():
    run, a = compiled(REVERSE), CuPyArray(VALUES)
    workspace = CuPyArray(np.zeros(run.workspace_size(a=a), np.uint8))
    run.call({"a": a}, workspace=workspace)
    assert workspace.values.any() and logged("malloc") == []


def test_calls_that_come_again_are_replayed_from_a_graph():
    step = compiled(SCALE).bind(gain=2, a=(a := CuPyArray(np.ones(5))), __return=(b := CuPyArray(np.ones(5))))
    for _ in range(6):
        step(a=a, __return=b)
        a, b = b, a
    step(gain=3, a=a, __return=b)
    calls = logged("kernel", "graph")
    assert [call.name for call in calls] == ["kernel"] * 2 + ["graph"] * 4 + ["kernel"] and places(calls) == {(0, 0)}
    assert list(b.values) == [3 * 2**6] * 5


def test_the_callers_capture_takes_the_launches_and_needs_a_workspace():
    run, a, graph = compiled(REVERSE), CuPyArray(VALUES), ctypes.c_void_p()
    workspace = CuPyArray(np.zeros(1024, np.uint8))
    driver.cudaStreamBeginCapture(ctypes.c_void_p(9), 1)
    with pytest.raises(sdfuse.Error, match="the stream is being captured, so the call needs a workspace"):
        run.call({"a": a}, stream=9)
    for _ in range(3):
        run.call({"a": a}, stream=9, workspace=workspace)
    driver.cudaStreamEndCapture(ctypes.c_void_p(9), ctypes.byref(graph))
    assert list(a.values) == list(VALUES)
    driver.cudaGraphLaunch(graph, None)
    assert list(a.values) == list(VALUES[::-1])


def matrices():
    return {name: CuPyArray(np.arange(4, dtype=np.float32).reshape(2, 2), 1) for name in "abc"}


def test_a_cublas_handle_is_found():
    run, arrays = compiled(PRODUCT), matrices()
    for _ in range(3):
        run(**arrays)
    assert arrays["c"].values.tolist() == [[2, 3], [6, 11]]
    assert logged("cublasCreate", "gemm") == [("cublasCreate", 1, 0, 0), ("gemm", 1, 21, 0)]


@pytest.mark.parametrize(("fp", "math"), [("precise", 0), ("fast", TF32)])
@pytest.mark.parametrize("own_stream", [21, 5])
def test_the_callers_cublas_handle_is_left_as_it_was(fp, math, own_stream):
    handle, arrays = BlasHandle(own_stream, 1, TF32, True), matrices()
    compiled(PRODUCT, fp=fp).call(arrays, blas=ctypes.addressof(handle))
    assert arrays["c"].values.tolist() == [[2, 3], [6, 11]]
    assert logged("cublasCreate", "gemm") == [("gemm", 1, 21, math)]
    assert (handle.stream, handle.pointer_mode, handle.math) == (own_stream, 1, TF32)
    assert handle.has_callers_workspace == (own_stream == 21)


def test_the_architecture_is_the_cards_unless_one_is_named():
    compiled(SCALE)(gain=2, a=CuPyArray(VALUES, 2))
    compiled(SCALE, arch="sm_75")(gain=2, a=CuPyArray(VALUES, 2))
    driver.cudaSetDevice(2)
    assert list(compiled(SCALE)(gain=2, a=VALUES)) == list(2 * VALUES)
    assert [(call.device, call.detail) for call in logged("kernel")] == [(2, 121), (2, 75), (2, 121)]


def test_what_is_not_in_one_place_is_refused_before_any_work():
    scale, reverse, a = compiled(SCALE), compiled(REVERSE), CuPyArray(VALUES)
    bytes_ = np.zeros(1024, np.uint8)
    for message, call in {
        "'__return' is on GPU 1, but 'a' is on GPU 0": lambda: scale(gain=1, a=a, __return=NumbaArray(VALUES, 1)),
        "'__return' must be on the device": lambda: scale(gain=1, a=a, __return=VALUES.copy()),
        "the workspace is on the host": lambda: reverse.call({"a": a}, workspace=bytes_),
        "workspace is on the host, but": lambda: reverse.call({"a": a}, workspace=CuPyArray([]).seen_as(bytes_)),
        "the workspace is on GPU 1": lambda: reverse.call({"a": a}, workspace=CuPyArray(bytes_, 1)),
        "the workspace is on a GPU": lambda: reverse.call({"a": VALUES.copy()}, workspace=CuPyArray(bytes_)),
        "the target is not cuda": lambda: sdfuse.compile(sdfuse.parse(SCALE), "interp")(gain=1, a=a),
        "the stream must be a CUDA stream": lambda: reverse.call({"a": a}, stream="main"),
    }.items():
        with pytest.raises(sdfuse.Error, match=message):
            call()
    assert logged("kernel") == []


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"mask": object()}, "has masked elements"),
        ({"typestr": ">f8"}, "element type that sdfuse does not know"),
        ({"typestr": "<f4"}, "f32"),
        ({"strides": (12,)}, "no whole number of elements"),
        ({"data": (256, True)}, "read-only"),
    ],
)
def test_an_unsuitable_array_interface_is_explained(extra, message):
    a = InterfaceArray(VALUES)
    a.extra = extra
    with pytest.raises(sdfuse.Error, match=message):
        compiled(REVERSE)(a=a)


def test_a_librarys_refusal_names_the_argument():
    a = TorchTensor(VALUES)
    a.requires_grad = True
    with pytest.raises(sdfuse.Error, match="the argument 'a' cannot be shared: it needs a gradient"):
        compiled(REVERSE)(a=a)
