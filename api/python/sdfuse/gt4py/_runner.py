"""Runs a lowered program, compiled for the unit strides and the origins of each call."""

import logging
import time
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from sdfuse._bound import Bound
from sdfuse._compiled import Compiled
from sdfuse._options import Options, Target
from sdfuse._program import parse
from sdfuse._workspaces import Workspaces
from sdfuse.gt4py._graph import Field, Graph

Origins = Mapping[str, Sequence[int]]

_log = logging.getLogger("sdfuse.gt4py")
_MOST_BOUND_CALLS = 64
_HOST_WORKSPACES = Workspaces()


def _unit_stride(field: Field, array: Any) -> int | None:
    contiguous = [d for d, stride in enumerate(array.strides) if stride == array.itemsize]
    return min(contiguous, key=lambda d: (d != field.likely_unit_stride, -array.shape[d]), default=None)


class Runner:
    """Threads may call it at once. It keeps no field alive, and all runners share their workspaces."""

    def __init__(self, graph: Graph, target: Target, options: Options) -> None:
        self._graph, self._target, self._options = graph, target, options
        self._program = parse(graph.sdfg, graph.name)
        self._parameters = {parameter.name: parameter for parameter in self._program.parameters}
        self._symbols = set(self._program.symbols)
        self.names = self._symbols | self._parameters.keys()
        self.written = {name for name, parameter in self._parameters.items() if parameter.role != "in"}
        self.fields = [field for field in graph.fields if field.name in self._parameters]
        self._variants: dict[Hashable, Compiled] = {}
        self._bound: dict[Hashable, Bound] = {}

    def compile_likely_variant(self) -> None:
        if self._target == "cuda":  # It needs the card, which GT4Py hides from its workers.
            return
        origins = {field.name: [0] * len(field.origins) for field in self.fields}
        self._variant({field.name: field.likely_unit_stride for field in self.fields}, origins)

    def run(self, layout: Hashable, values: dict[str, Any], sizes: Any, waits: bool = False) -> float:
        """Equal layouts mean equal strides, shapes and `sizes()`, which gives the origins and any other symbols.

        Returns the seconds, which on a GPU hold only if it `waits`.
        """
        bound = self._bound.pop(layout, None) or self._bind(values, *sizes())
        start = time.perf_counter()
        bound.call(values)
        if waits and self._target == "cuda":
            import cupy

            cupy.cuda.get_current_stream().synchronize()
        seconds = time.perf_counter() - start
        bound._release()
        if len(self._bound) >= _MOST_BOUND_CALLS:
            self._bound.clear()
        self._bound[layout] = bound
        return seconds

    def _bind(self, values: dict[str, Any], origins: Origins, sizes: dict[str, int]) -> Bound:
        compiled = self._variant(
            {field.name: _unit_stride(field, values[field.name]) for field in self.fields}, origins
        )
        known = {name: size for name, size in sizes.items() if name in self.names}
        bound = compiled.bind(**known | values)
        bound._workspaces = _HOST_WORKSPACES if self._target == "cpu" else None
        return bound

    def _variant(self, unit_strides: Mapping[str, int | None], origins: Origins) -> Compiled:
        defines: dict[str, float] = {}
        equations = []
        first_at: dict[tuple[str, int], str] = {}
        for field in self.fields:
            strides, dimension = self._parameters[field.name].strides, unit_strides[field.name]
            if dimension is not None and strides and strides[dimension] in self._symbols:
                defines[strides[dimension]] = 1
            for axis, symbol, origin in zip(field.axes, field.origins, origins.get(field.name, ()), strict=False):
                if symbol not in self._symbols:
                    continue
                if origin == 0 and self._graph.fixes_zero_origins:
                    defines[symbol] = 0
                # Where one array is given twice, this shows that the two meet in the same elements.
                elif (first := first_at.setdefault((axis, origin), symbol)) != symbol:
                    equations.append(f"{symbol} == {first}")
        key = (tuple(defines), tuple(equations))
        if key not in self._variants:
            self._variants[key] = self._compile(defines, equations)
        return self._variants[key]

    def _compile(self, defines: dict[str, float], equations: list[str]) -> Compiled:
        options = self._options.copy()
        options["defines"] = defines | self._own(options.get("defines", {}), self.names)
        sizes = self._likely_sizes() | self._own(options.get("sizes", {}), self._symbols)
        options["sizes"] = {name: size for name, size in sizes.items() if name not in options["defines"]}
        given = options.get("assumptions", ())
        options["assumptions"] = [*equations, *([given] if isinstance(given, str) else given)]
        if _log.isEnabledFor(logging.INFO):
            _log.info("%s", self._program.explain(self._target, **options))
        return Compiled(self._program, self._target, options)

    def _likely_sizes(self) -> dict[str, int]:
        sizes = dict(self._graph.likely_sizes)
        for field in self.fields:
            sizes |= dict.fromkeys(field.origins, 0)
            sizes |= zip(field.ends or self._parameters[field.name].shape, field.likely_shape, strict=False)
        return self._own(sizes, self._symbols)

    @staticmethod
    def _own(values: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
        """One back end serves many programs."""
        return {name: value for name, value in values.items() if name in names}
