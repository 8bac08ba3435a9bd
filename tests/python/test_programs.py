import array
import ctypes
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import sdfuse

ROOT = Path(__file__).resolve().parents[2]
SMOOTH = """program smooth; symbol M, N; assume N >= 2; in gain: f64; in a: f64[M, N]; out b: f64[M, N - 1]
tmp t: f64[M, N]
map i in 0:M, j in 0:N { t[i, j] = gain * a[i, j] }
map i in 0:M, j in 1:N { b[i, j - 1] = t[i, j] - t[i, j - 1] }"""
REVERSE = """program reverse; symbol N; inout a: f64[N]; tmp t: f64[N]
map i in 0:N { t[i] = a[i] }
map i in 0:N { a[i] = t[N - 1 - i] }"""


@pytest.fixture(scope="module")
def smooth():
    return sdfuse.compile(sdfuse.parse(SMOOTH))


def field(rows=5, columns=7):
    return np.random.default_rng(1).random((rows, columns))


@pytest.mark.parametrize("target", ["cpu", "cuda-emu", "interp"])
def test_an_output_called_return_is_the_result(target):
    run = sdfuse.compile(sdfuse.parse(SMOOTH.replace(" b", " __return")), target=target)
    assert np.array_equal(run(gain=2, a=field()), np.diff(2 * field()))


def test_a_saved_dace_graph_runs():
    run = sdfuse.compile(sdfuse.load(ROOT / "bench/graphs/softmax.sdfgz"))
    scores = field().astype(np.float32)
    weights = np.exp(scores - scores.max(1, keepdims=True))
    assert np.allclose(run(scores), weights / weights.sum(1, keepdims=True))


def test_arrays_are_used_in_place_in_any_layout(smooth):
    expected = np.diff(3.0 * field())
    padded = np.full((5, 16), -1.0)
    for a, b in [(np.asfortranarray(field()), padded[:, :6]), (np.repeat(field(), 2, 1)[:, ::2], padded[:, :12:2])]:
        padded[:] = -1
        assert smooth(3.0, a, b) is None
        assert np.array_equal(b, expected)
        assert (padded == -1).sum() == 5 * 10


def test_buffers_and_dlpack_need_no_numpy_array():
    class OnlyDlpack:
        def __init__(self, values):
            self.values = values

        def __dlpack__(self, **options):
            return self.values.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.values.__dlpack_device__()

    run = sdfuse.compile(sdfuse.parse(REVERSE))
    buffer, values = array.array("d", [1, 2, 3]), np.arange(3.0)
    run(a=buffer)
    run(a=OnlyDlpack(values))
    assert (list(buffer), list(values)) == ([3, 2, 1], [2, 1, 0])


def read_only(values):
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": field().astype(np.float32)}, "'a' is f32, but must be f64"),
        ({"a": field().astype(">f8")}, "'a' must be an array of numbers"),
        ({"a": field().astype(complex)}, "'a' has an element type"),
        ({"a": [1.0, 2.0]}, "'a' must be an array of numbers.*list"),
        ({"a": 1.0}, "'a' must be an array, not a number"),
        ({"a": field(4)}, r"'b' has shape \[5, 6\], but must have \[4, 6\]"),
        ({"a": field()[::-1]}, "'a': its strides .* must not be negative"),
        ({"a": None}, "'a' is missing"),
        ({"gain": None}, "'gain' is missing"),
        ({"b": read_only(np.zeros((5, 6)))}, "'b' is written, but is read-only"),
        ({"b": np.lib.stride_tricks.as_strided(np.zeros(6), (5, 6), (0, 8))}, "'b' is written, but with strides"),
        ({"a": field(5, 1), "b": np.zeros((5, 0))}, "N >= 2 is broken with N = 1"),
        ({"N": 8}, "'a' has shape"),
        ({"N": 7.5}, "'N' must be an integer"),
        ({"b": None}, "'b' is missing"),
        ({"a": field()[0]}, "'a' has shape .* must have 2 dimensions"),
        ({"c": field()}, "no argument 'c'"),
    ],
)
def test_a_wrong_argument_is_named_before_anything_is_written(smooth, changes, message):
    b = np.zeros((5, 6))
    arguments = {
        name: value for name, value in ({"gain": 1.0, "a": field(), "b": b} | changes).items() if value is not None
    }
    with pytest.raises(sdfuse.Error, match=message):
        smooth(**arguments)
    assert not b.any()


def test_overlapping_arrays_are_refused(smooth):
    memory = np.ones(50)
    with pytest.raises(sdfuse.Error, match="'a' and 'b' overlap"):
        smooth(1.0, memory[:35].reshape(5, 7), memory[20:].reshape(5, 6))


def test_the_caller_may_bring_the_workspace():
    run = sdfuse.compile(sdfuse.parse(REVERSE))
    values, workspace = np.arange(100.0), np.zeros(run.workspace_size(N=100), np.uint8)
    with pytest.raises(sdfuse.Error, match="the workspace has 8 bytes"):
        run.call({"a": values}, workspace=workspace[:8])
    run.call({"a": values}, workspace=workspace)
    assert values[0] == 99 and workspace.any()


def test_a_call_reaches_a_python_function_and_passes_its_exception_on():
    run = sdfuse.compile(
        sdfuse.parse("program p; symbol N; inout a: f64[N]; a[0] = 1.0; call visit(N, inout a); a[1] = a[0]")
    )
    values = np.zeros(3)
    run(a=values, visit=lambda size, a: a.fill(size))
    assert list(values) == [3, 3, 3]
    with pytest.raises(ZeroDivisionError):
        run(a=values, visit=lambda *_: 1 / 0)


def test_a_function_cannot_write_what_it_is_declared_to_read():
    run = sdfuse.compile(sdfuse.parse("program p; in a: f64[1]; call visit(in a)"), "interp")
    with pytest.raises(ValueError, match="read-only"):
        run(a=np.zeros(1), visit=lambda a: a.fill(1))


def test_other_threads_run_during_a_call():
    # The program spins until another thread has set the flag, which that thread cannot do without the GIL.
    run = sdfuse.compile(
        sdfuse.parse("program p; inout f: i32[2]; f[0] = 1; while f[1] == 0 { f[0] = 1 }"), "interp", optimize=False
    )
    flags = np.zeros(2, np.int32)
    thread = threading.Thread(target=run, args=[flags], daemon=True)
    thread.start()
    while not flags[0]:
        pass
    flags[1] = 1
    thread.join(60)
    assert not thread.is_alive()


def test_options_and_the_veto_steer_the_optimizer():
    program, asked = sdfuse.parse(SMOOTH), []
    assert program.explain().after["kernels"] == 1
    assert program.explain(veto=lambda fusion: asked.append(fusion) or True).after["kernels"] == 2
    assert asked[0].nodes
    assert "M % 4 == 0" in str(program.optimize(assumptions="M % 4 == 0"))
    assert program.cache_key() == sdfuse.parse("\n" + SMOOTH, "other").cache_key() != program.cache_key(fp="fast")
    with pytest.raises(TypeError, match="no option 'fast'"):
        program.optimize(fast=True)


def test_an_assertion_makes_a_loop_parallel():
    program = sdfuse.parse("program p; symbol N; in to: i64[N]; inout x: f64[N]; for i in 0:N { x[to[i]] *= i }")
    assert "for i" in str(program.optimize())
    assert "map i" in str(program.optimize(independent="i"))
    assert program.cache_key() != program.cache_key(independent=["i"])
    x = np.ones(3)
    sdfuse.compile(program, independent="i")(np.array([2, 0, 1]), x)
    assert x.tolist() == [1, 2, 0]


def test_queries():
    program = sdfuse.parse(REVERSE)
    first, second = (loop["place"]["node"] for loop in program.loops())
    assert [effect["text"] for effect in program.effects(first)] == ["read a[i]", "write t[i]"]
    assert {pair["first"]["container"] for pair in program.dependences(first, second)} == {"a", "t"}
    assert program.why_not_fuse(first, second)["reason"] == "dependence"


def test_emitted_code_needs_no_sdfuse(tmp_path):
    code = sdfuse.parse(SMOOTH).emit(tmp_path, fortran=True)
    subprocess.run(
        ["g++", *code["compile_flags"], "-shared", "-fPIC", code["source"], "-o", "a.so"], cwd=tmp_path, check=True
    )
    assert ctypes.CDLL(str(tmp_path / "a.so")).smooth_run
    assert (tmp_path / "smooth_interface.f90").exists()


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_a_program_draws_itself():
    assert "<svg" in sdfuse.parse(SMOOTH)._repr_svg_()


def test_the_command_is_installed_too():
    command = [Path(sys.executable).with_name("sdfuse"), "check", ROOT / "examples/cloud_column/cloud_column.sdfgz"]
    assert "agree" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_complex_arrays_and_scalars():
    swap = sdfuse.compile(
        sdfuse.parse(
            """program swap; symbol N; in z: f32[N, 2] complex; in w: f32[2] complex; out __return: f32[N, 2] complex
            map i in 0:N { __return[i, 0] = z[i, 1] + w[0]; __return[i, 1] = z[i, 0] + w[1] }"""
        )
    )
    z = np.array([1 + 2j, 0, 3 + 4j], np.complex64)
    result = swap(z=z[::2], w=10 + 20j)
    assert result.dtype == np.complex64
    assert list(result) == [12 + 21j, 14 + 23j]
    with pytest.raises(sdfuse.Error, match="'z' must be complex"):
        swap(z=np.ones((3, 2), np.float32), w=0)


def test_ctypes_arrays_and_scalars(smooth):
    a, b = (ctypes.c_double * 2 * 2)((1, 2), (4, 8)), (ctypes.c_double * 1 * 2)()
    smooth(ctypes.c_double(2), a, b)
    assert [row[0] for row in b] == [2, 8]
    assert sdfuse.algorithms.sum(a) == 15
    with pytest.raises(sdfuse.Error, match="'a' must be an array of numbers"):
        smooth(1.0, (ctypes.c_char_p * 2 * 2)(), b)


def test_values_that_the_memory_does_not_hold_are_refused(smooth):
    class Negated(np.ndarray):
        def is_neg(self):
            return True

    b = np.zeros((5, 6))
    smooth(1.0, np.ma.array(field(), mask=False), b)
    assert np.array_equal(b, np.diff(field()))
    masked = np.ma.masked_less(field(), 0.5)
    for name, arguments in {"a": (1.0, masked, b), "b": (1.0, field(), masked[:, 1:]), "gain": (np.ma.masked,)}.items():
        with pytest.raises(sdfuse.Error, match=f"'{name}' has masked elements"):
            smooth(*arguments)
    with pytest.raises(sdfuse.Error, match="'x' has masked elements"):
        sdfuse.algorithms.sum(masked)
    with pytest.raises(sdfuse.Error, match="resolve_neg"):
        smooth(1.0, field().view(Negated), b)


def test_interleaved_arrays_do_not_overlap(smooth):
    table = np.zeros((5, 7, 2))
    table[..., 0] = field()
    smooth(1.0, table[..., 0], table[:, 1:, 1])
    assert np.array_equal(table[:, 1:, 1], np.diff(field()))


def test_an_unknown_integer_is_ignored_with_a_warning(smooth):
    with pytest.warns(UserWarning, match="no argument or size 'gian'.*did you mean 'gain'") as warned:
        smooth(1.0, field(), np.zeros((5, 6)), gian=2)
    assert warned[0].filename == __file__


def test_the_build_options_reach_the_compiler(tmp_path):
    program = sdfuse.parse(SMOOTH)
    code = program.emit(tmp_path, cpu="znver3", flags=["-DA=b 'c'", "-g"])
    assert "-march=znver3" in code["compile_flags"] and code["compile_flags"][-2:] == ["-DA=b 'c'", "-g"]
    assert program.cache_key(blas="blis") == program.cache_key(blas=["-lblis"]) != program.cache_key()
    with pytest.raises(sdfuse.Error, match="no-such-flag"):
        sdfuse.compile(program, flags="-g --no-such-flag")


@pytest.mark.skipif(shutil.which("gfortran") is None, reason="gfortran is not installed")
def test_fortran_is_loaded_with_its_axes_in_reverse(tmp_path):
    (tmp_path / "gain.h").write_text("real(8), parameter :: gain = GAIN\n")
    source = tmp_path / "rows.F90"
    source.write_text("subroutine rows(a)\nreal(8) a(:, :)\n#include <gain.h>\na(1, :) = gain * a(2, :)\nend\n")
    program = sdfuse.load_fortran(source, entry="ROWS", include_folders=[tmp_path], macros=["GAIN=3"])
    a = np.arange(6.0).reshape(3, 2)
    sdfuse.compile(program, "interp")(a=a)
    assert a.tolist() == [[3, 1], [9, 3], [15, 5]]
    assert program.emit(tmp_path)["fortran"] == "rows_sdfuse.F90"
    with pytest.raises(sdfuse.Error, match="there is no procedure 'columns'"):
        sdfuse.load_fortran(source, entry="columns", macros=["GAIN=3"], flags=[f"-I{tmp_path}"])
