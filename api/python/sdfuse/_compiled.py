"""Compiled programs, called on the caller's arrays."""

from __future__ import annotations

import difflib
import numbers
import operator
import re
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sdfuse import _dace, _native
from sdfuse._arrays import require_plain
from sdfuse._native import Error
from sdfuse._options import Options, Target, native_options
from sdfuse._pending import resolved
from sdfuse._program import Layout, Parameter, Program, load
from sdfuse._warnings import warn

if TYPE_CHECKING:
    from typing_extensions import Unpack

Layouts = tuple[tuple[str, Layout], ...]


def _layout(shape: Sequence[int], strides: Sequence[int]) -> Layout | None:
    """None if the array is dense and row-major."""
    step, is_dense = 1, True
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        is_dense &= extent == 1 or stride == step
        step *= extent
    if is_dense or step == 0:
        return None
    return "row-major" if strides[-1] == 1 else "column-major" if strides[0] == 1 else "strided"


def _zeros(parameter: Parameter, shape: Sequence[int], strides: Sequence[int]) -> Any:
    if parameter.dtype.kind == "c":
        shape, strides = shape[:-1], [stride // 2 for stride in strides[:-1]]
    if not parameter.strides or 0 in shape:
        return np.zeros(shape, parameter.dtype)
    memory = np.zeros(
        1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)), parameter.dtype
    )
    return np.ndarray(shape, parameter.dtype, memory.data, strides=[stride * memory.itemsize for stride in strides])


def _bind(call: _native.Call, parameter: Parameter, array: Any) -> Layout | None:
    return _layout(*call.bind(parameter.name, array, parameter.dtype.kind == "c"))


def _set_scalar(call: _native.Call, parameter: Parameter, value: Any) -> None:
    if parameter.shape:
        raise Error(f"the argument '{parameter.name}' must be an array, not a number")
    if parameter.dtype.kind == "c":
        _bind(call, parameter, np.array(value, parameter.dtype))
        return
    if not isinstance(value, numbers.Real | np.bool_):
        raise Error(f"the argument '{parameter.name}' must be real")
    number = int(value) if isinstance(value, numbers.Integral | np.bool_) else float(value)
    if parameter.role == "in" and abs(number) < 2**63:
        call.set(parameter.name, number)
        return
    # As in DaCe a number goes by value, so the program may write to its copy.
    is_whole = parameter.dtype.kind in "iu"
    if is_whole and not (np.iinfo(parameter.dtype).min <= number <= np.iinfo(parameter.dtype).max and number % 1 == 0):
        raise Error(f"'{parameter.name}' is {parameter.dtype}, which cannot hold {number}")
    _bind(call, parameter, np.array(number, parameter.dtype))


class _Variants:
    """One program, compiled once for each combination of layouts that it meets."""

    def __init__(self, program: Program, options: _native.Options, declared_sizes: set[str]) -> None:
        self.program = program
        self._declared_sizes = declared_sizes
        self.parameters = {parameter.name: parameter for parameter in program.parameters}
        self.results = [entry for entry in program.parameters if re.fullmatch(r"__return(_\d+)?", entry.name)]
        self._options = options
        self._executables: dict[Layouts, _native.Executable] = {}
        self.executable(())

    def executable(self, layouts: Layouts) -> _native.Executable:
        if layouts not in self._executables:
            program = self.program
            for name, layout in layouts:
                program = program.with_layout(name, layout)
            self._executables[layouts] = _native.Executable.build(program._native, self._options)
        return self._executables[layouts]

    def bind(self, arguments: Mapping[str, Any]) -> tuple[_native.Executable, _native.Call]:
        call = _native.Call()
        layouts: list[tuple[str, Layout]] = []
        for name, given in arguments.items():
            parameter, value = self.parameters.get(name), resolved(given)
            require_plain(name, value)
            if parameter is None and callable(value):
                call.set_function(name, value)
            elif parameter is None:
                self._set_size(call, name, value)
            elif isinstance(value, numbers.Complex | np.bool_):
                _set_scalar(call, parameter, value)
            elif (layout := _bind(call, parameter, value)) and not parameter.strides:
                layouts.append((name, layout))
        return self.executable(tuple(sorted(layouts))), call

    def _set_size(self, call: _native.Call, name: str, value: Any) -> None:
        is_symbol = name in self.program.symbols
        try:
            size = operator.index(value)
        except TypeError:
            raise Error(
                f"the size '{name}' must be an integer"
                if is_symbol
                else f"{self.program.name} has no argument '{name}'"
            ) from None
        if not -(2**63) <= size < 2**63:
            raise Error(f"the size '{name}' does not fit 64 bits")
        if is_symbol:
            call.set(name, size)
        # No error, since DaCe's callers also pass the sizes that a graph turns out not to use.
        elif name not in self._declared_sizes:
            alike = difflib.get_close_matches(name, [*self.parameters, *self.program.symbols], n=1)
            hint = f"; did you mean '{alike[0]}'?" if alike else ""
            warn(f"{self.program.name} has no argument or size '{name}', so it is ignored{hint}")


class Compiled:
    """A program that is ready to run, from `compile`. Threads may call it at once."""

    def __init__(self, source: Any, target: Target, options: Options) -> None:
        self._options = native_options(target, options)
        self._is_on_host = target == "cpu"
        self._spare_workspaces: list[Any] = []
        self._function = _dace.Function(source) if _dace.is_function(source) else None
        self._by_graph: weakref.WeakKeyDictionary[Any, _Variants] = weakref.WeakKeyDictionary()
        self._latest: _Variants | None = None
        if self._function:
            self._order = self._function.names
            if not self._function.needs_arguments:
                self._variants_of(self._function.graph()[0])
        else:
            self._latest = _Variants(load(source), self._options, _dace.declared_sizes(source))
            self._order = list(getattr(source, "arg_names", ()) or self._latest.parameters)

    @property
    def program(self) -> Program:
        """As it was loaded. For a DaCe function it is that of the latest call."""
        if self._latest is None:
            raise Error("a function without annotations has no program until it is called")
        return self._latest.program

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        """Runs the program in place on arrays, scalars, sizes and functions.

        Sizes that the arrays' shapes determine may be left out. The result is what a DaCe program returns: None, one
        array, or a tuple.
        """
        if len(arguments) > len(self._order):
            raise Error(f"{len(arguments)} arguments are given by position, but there are only {len(self._order)}")
        positional = dict(zip(self._order, arguments, strict=False))
        if twice := positional.keys() & named.keys():
            raise Error(f"the argument '{min(twice)}' is given twice")
        return self.call(positional | named)

    def call(self, arguments: Mapping[str, Any], *, workspace: Any = None, stream: int = 0, blas: int = 0) -> Any:
        """The same with a workspace (an array of uint8), and for arrays on a GPU a stream and a cuBLAS handle."""
        variants, arguments = self._resolve(arguments)
        executable, call = variants.bind(arguments)
        results = []
        for parameter in variants.results:
            if parameter.name in arguments:
                results.append(arguments[parameter.name])
            else:
                results.append(_zeros(parameter, *executable.layout_of(parameter.name, call)))
                _bind(call, parameter, results[-1])
        call.set_stream(stream, blas)
        if workspace is None and self._is_on_host:
            self._run_in_own_workspace(executable, call)
        else:
            if workspace is not None:
                call.set_workspace(workspace)
            executable.run(call)
        if [parameter.name for parameter in variants.results] == ["__return"]:
            return results[0]
        return tuple(results) or None

    def workspace_size(self, /, **arguments: Any) -> int:
        """The bytes that `call` needs. Except for a DaCe function, the sizes alone are enough."""
        variants, complete = self._resolve(arguments)
        executable, call = variants.bind(complete)
        return executable.workspace_size(call)

    def _variants_of(self, graph: Any) -> _Variants:
        if graph not in self._by_graph:
            sizes = _dace.declared_sizes(graph) | (self._function.declared_sizes() if self._function else set())
            self._by_graph[graph] = _Variants(load(graph), self._options, sizes)
        self._latest = variants = self._by_graph[graph]
        return variants

    def _resolve(self, arguments: Mapping[str, Any]) -> tuple[_Variants, Mapping[str, Any]]:
        if self._function is None:
            assert self._latest is not None
            return self._latest, arguments
        graph, closure = self._function.graph({name: resolved(value) for name, value in arguments.items()})
        variants = self._variants_of(graph)
        # The graph has no place for arguments that it does not use, or that it was made for.
        absent = {*self._order, *closure} - variants.parameters.keys() - set(variants.program.symbols)
        return variants, {name: value for name, value in (closure | dict(arguments)).items() if name not in absent}

    def _run_in_own_workspace(self, executable: _native.Executable, call: _native.Call) -> None:
        """A workspace is kept for later calls, which then do not pay for its first touch."""
        alignment = 64
        size = executable.workspace_size(call)
        try:
            memory = self._spare_workspaces.pop()
        except IndexError:
            memory = np.empty(0, np.uint8)
        if memory.size < size:
            memory = np.empty(size + alignment, np.uint8)
            memory = memory[-memory.ctypes.data % alignment :]
        try:
            call.set_workspace(memory)
            executable.run(call)
        finally:
            self._spare_workspaces.append(memory)


def compile(program: Any, target: Target = "cpu", **options: Unpack[Options]) -> Compiled:
    """Optimizes and compiles a `Program`, a file, a `dace.SDFG` or a `@dace.program`, through the cache on disk."""
    return Compiled(program, target, options)
