import gc
import logging
import os
import subprocess
import sys
import weakref
from importlib import metadata
from pathlib import Path

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import config, neighbor_sum
from gt4py.next.instrumentation import metrics

import sdfuse.gt4py

Cell = gtx.Dimension("Cell")
K = gtx.Dimension("K", kind=gtx.DimensionKind.VERTICAL)
Side = gtx.Dimension("Across", kind=gtx.DimensionKind.LOCAL)
Across = gtx.FieldOffset("Across", source=Cell, target=(Cell, Side))
Field = gtx.Field[gtx.Dims[Cell, K], gtx.float64]
CPU = sdfuse.gt4py.backend()


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def fall(above: float, here: float) -> float:
    return 0.5 * above + here


@gtx.field_operator
def rain(q: Field, gain: float) -> Field:
    return fall(gain * neighbor_sum(q(Across), axis=Side))


@gtx.field_operator
def mix(a: Field, b: Field) -> tuple[Field, Field]:
    return a + b, a - b


@gtx.field_operator
def rise(q: Field) -> Field:
    return q(K + 1) - q


@gtx.program
def rise_until(q: Field, out: Field, last: gtx.int32):
    rise(q, out=out, domain={Cell: (0, 5), K: (0, last)})


def values(seed=1):
    return np.random.default_rng(seed).random((5, 4))


def field(data, allocator=CPU, first_level=0):
    return gtx.as_field({Cell: (0, 5), K: (first_level, first_level + 4)}, data, allocator=allocator)


@pytest.mark.parametrize("target", ["cpu", "cuda-emu"])
def test_a_scan_over_a_sum_with_skip_values(target):
    table = np.array([[1, -1], [0, 2], [-1, 3], [4, 4], [-1, -1]], np.int32)
    offsets = {"Across": gtx.as_connectivity([Cell, Side], Cell, table, skip_value=-1)}
    run = rain.with_backend(sdfuse.gt4py.backend(target))
    for allocator, gain in ((CPU, 2.0), (CPU, 3.0), (np, 4.0)):
        expected = gain * np.where(table[:, :, None] >= 0, values()[table], 0).sum(axis=1)
        for level in range(1, 4):
            expected[:, level] += 0.5 * expected[:, level - 1]
        out = field(np.zeros((5, 4)), allocator)
        run(field(values(), allocator), gain, out=out, offset_provider=offsets)
        np.testing.assert_allclose(out.asnumpy(), expected, rtol=1e-14)


@pytest.mark.parametrize("first_level", [0, 2])
def test_outputs_may_be_the_inputs(first_level):
    a, b = (field(values(seed), first_level=first_level) for seed in (1, 2))
    mix.with_backend(CPU)(a, b, out=(b, a))
    np.testing.assert_array_equal(b.asnumpy(), values(1) + values(2))
    np.testing.assert_array_equal(a.asnumpy(), values(1) - values(2))


def test_origins_compile_time_arguments_and_empty_domains():
    run = rise_until.with_backend(CPU).with_compilation_options(enable_jit=False)
    run.compile(last=[gtx.int32(0), gtx.int32(2)], offset_provider={})
    q, out = field(values(), first_level=-1), field(np.zeros((5, 4)))
    run(q, out, gtx.int32(0), offset_provider={})
    assert not out.asnumpy().any()
    run(q, out, gtx.int32(2), offset_provider={})
    np.testing.assert_array_equal(out.asnumpy()[:, :2], np.diff(values())[:, 1:])
    assert not out.asnumpy()[:, 2:].any()


@gtx.field_operator
def increment(a: gtx.Field[[], gtx.float64]) -> gtx.Field[[], gtx.float64]:
    return a + 1.0


def test_a_field_without_dimensions_may_be_an_output():
    a, out = (gtx.as_field([], np.array(value)) for value in (2.0, 0.0))
    increment.with_backend(CPU)(a, out=out)
    assert out.as_scalar() == 3


def test_no_field_is_kept_alive():
    run, q = rise_until.with_backend(CPU), field(values())
    array = weakref.ref(q.ndarray)
    run(q, field(values()), gtx.int32(3), offset_provider={})
    del q
    gc.collect()
    assert array() is None


def test_the_log_names_the_stencil_and_metrics_get_its_time(caplog, monkeypatch):
    monkeypatch.setattr(config, "COLLECT_METRICS_LEVEL", metrics.PERFORMANCE)
    with caplog.at_level(logging.INFO, "sdfuse.gt4py"):
        rise_until.with_backend(CPU)(field(values()), field(values()), gtx.int32(3), offset_provider={})
    assert "rise_until at " in caplog.text
    timed = [source for name, source in metrics.sources.items() if "rise_until" in name and "sdfuse" in name]
    assert timed[0].metrics[metrics.COMPUTE_METRIC].samples[0] > 0


START = """
import sys, test_next as t, sdfuse.gt4py._lowering as lowering
if sys.argv[1] == "again":
    del lowering.lower_program
t.rise_until.with_backend(t.CPU)(t.field(t.values()), t.field(t.values()), t.gtx.int32(3), offset_provider={})
"""


def test_a_second_start_lowers_and_compiles_nothing(tmp_path):
    environment = os.environ | {"SDFUSE_CACHE": str(tmp_path), "GT4PY_BUILD_JOBS": "0"}

    def start(which):
        subprocess.run(
            [sys.executable, "-B", "-c", START, which], env=environment, cwd=Path(__file__).parent, check=True
        )
        return {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}

    assert start("first") == start("again") != {}
    next(tmp_path.glob("gt4py/*.gz")).write_bytes(b"damaged")
    start("after damage")


def test_wrong_options_and_versions_are_named(monkeypatch):
    with pytest.raises(TypeError, match="no option 'fast'"):
        sdfuse.gt4py.backend(fast=True)
    monkeypatch.setattr(metadata, "version", lambda package: "9.0")
    with pytest.raises(ImportError, match=r"needs gt4py 1\.2\.1 .* found gt4py 9\.0 .*sdfuse\[gt4py\]"):
        sdfuse.gt4py.require_tested_versions()
