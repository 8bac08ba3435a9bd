"""The back end for gt4py.next."""

from __future__ import annotations

import contextlib
import hashlib
import weakref
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gt4py.next import backend as backends
from gt4py.next import custom_layout_allocators, utils
from gt4py.next.instrumentation import metrics

from sdfuse import _native
from sdfuse._options import Options, Target, native_options
from sdfuse.gt4py import _lowering
from sdfuse.gt4py._graph import Graph
from sdfuse.gt4py._runner import Origins, Runner
from sdfuse.gt4py._versions import TESTED

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _lowered(program: Any) -> Graph:
    """Lowering takes far longer than all else, so it is cached on disk."""
    key = f"{_native.version()} {TESTED} {_lowering.fingerprint(program)}"
    file = _native.cache_folder() / "gt4py" / f"{hashlib.sha256(key.encode()).hexdigest()}.json.gz"
    with contextlib.suppress(OSError, EOFError, zlib.error):
        return Graph.load(file)
    graph = _lowering.lower_program(program)
    with contextlib.suppress(OSError):
        graph.save(file)
    return graph


class _Program:
    """What GT4Py calls."""

    def __init__(self, graph: Graph, target: Target, options: Options) -> None:
        self._runner = Runner(graph, target, options)
        self._fields = {field.name: field for field in graph.fields}
        self._names = [*graph.arguments, *graph.tables]
        self._offsets = list(graph.tables.values())
        self._is_array = [name in self._fields for name in self._names]
        self._is_used = [name in self._runner.names for name in self._names]
        # Fields are immutable, so the last one at each position need not be looked at again.
        self._last: list[tuple[Any, Any]] = [(lambda: None, None)] * len(self._names)

    def __call__(self, *arguments: Any, offset_provider: Any, out: Any = None) -> None:
        if out is not None:
            arguments = (*arguments, out)
        if tuple in map(type, arguments) or len(arguments) + len(self._offsets) != len(self._names):
            arguments = utils.flatten_nested_tuple(arguments)
        given = (*arguments, *[offset_provider[offset] for offset in self._offsets])
        values, layout = {}, []
        for position, (name, value) in enumerate(zip(self._names, given, strict=True)):
            if self._is_array[position]:
                last, placement = self._last[position]
                if last() is not value:
                    array = value.ndarray
                    placement = (array.shape, array.strides, *[extent.start for extent in value.domain.ranges])
                    self._last[position] = (weakref.ref(value), placement)
                layout.append(placement)
                if self._is_used[position]:
                    values[name] = value.ndarray
            elif self._is_used[position]:
                values[name] = self._scalar(name, value) if hasattr(value, "domain") else value
        is_timed = metrics.is_level_enabled(metrics.PERFORMANCE)
        seconds = self._runner.run(tuple(layout), values, lambda: self._sizes(given), is_timed)
        if is_timed:
            metrics.add_sample_to_current_source(metrics.COMPUTE_METRIC, seconds)

    def _scalar(self, name: str, field: Any) -> Any:
        """Of a field without dimensions."""
        return field.ndarray if name in self._runner.written else field.as_scalar()

    def _sizes(self, given: tuple[Any, ...]) -> tuple[Origins, dict[str, int]]:
        origins = {}
        sizes: dict[str, int] = {}
        for name, value in zip(self._names, given, strict=True):
            if field := self._fields.get(name):
                origins[name] = [extent.start for extent in value.domain.ranges]
                sizes.update(zip(field.origins, origins[name], strict=False))
                sizes.update(zip(field.ends, [extent.stop for extent in value.domain.ranges], strict=False))
        return origins, sizes


@dataclass(frozen=True)
class _Artifact:
    graph: Graph
    target: Target
    options: Options

    def load(self) -> _Program:
        return _Program(self.graph, self.target, self.options)


@dataclass(frozen=True)
class _Executor:
    """It may run in another process, from which the compiled code arrives through the cache on disk."""

    target: Target
    options: Options

    def __call__(self, program: Any) -> _Artifact:
        graph = _lowered(program)
        Runner(graph, self.target, self.options).compile_likely_variant()
        return _Artifact(graph, self.target, self.options)


def backend(target: Target = "cpu", **options: Unpack[Options]) -> Any:
    """A back end for `with_backend`, and an allocator for fields. The options are those of `sdfuse.compile`."""
    native_options(target, options)  # So that a wrong one fails here, and not in another process.
    allocators = custom_layout_allocators
    allocator = (
        allocators.StandardGPUFieldBufferAllocator if target == "cuda" else allocators.StandardCPUFieldBufferAllocator
    )
    return backends.Backend(f"sdfuse_{target}", _Executor(target, options), allocator(), backends.DEFAULT_TRANSFORMS)
