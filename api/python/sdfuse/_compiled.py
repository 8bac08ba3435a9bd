"""Compiled programs, called on the caller's arrays."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sdfuse import _native
from sdfuse._native import Error
from sdfuse._options import Options, Target, native_options
from sdfuse._program import Layout, Parameter, Program, load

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
    if not parameter.strides or 0 in shape:
        return np.zeros(shape, parameter.dtype)
    memory = np.zeros(
        1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)), parameter.dtype
    )
    return np.ndarray(shape, parameter.dtype, memory.data, strides=[stride * memory.itemsize for stride in strides])


class _Variants:
    """One program, compiled once for each combination of layouts that it meets."""

    def __init__(self, program: Program, options: _native.Options) -> None:
        self.program = program
        self.parameters = {parameter.name: parameter for parameter in program.parameters}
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
        for name, value in arguments.items():
            parameter = self.parameters.get(name)
            if isinstance(value, numbers.Integral | np.bool_):
                # DaCe's callers also pass the sizes that a graph turns out not to use.
                self._set_integer(call, name, int(value))
            elif callable(value):
                call.set_function(name, value)
            elif isinstance(value, numbers.Real) and (parameter or name in self.program.symbols):
                call.set(name, float(value))
            elif parameter is None:
                raise Error(f"{self.program.name} has no argument '{name}'")
            elif (layout := _layout(*call.bind(name, value, parameter.role != "in"))) and not parameter.strides:
                layouts.append((name, layout))
        return self.executable(tuple(sorted(layouts))), call

    @staticmethod
    def _set_integer(call: _native.Call, name: str, value: int) -> None:
        if -(2**63) <= value < 2**63:
            call.set(name, value)
        elif 0 <= value < 2**64:
            call.bind(name, np.array(value, np.uint64), False)
        else:
            raise Error(f"the argument '{name}' does not fit 64 bits")


class Compiled:
    """A program that is ready to run, from `compile`. Threads may call it at once."""

    def __init__(self, source: Any, target: Target, options: Options) -> None:
        self._options = native_options(target, options)
        self._is_on_host = target == "cpu"
        self._function = source if hasattr(source, "to_sdfg") and hasattr(source, "f") else None
        self._variants: dict[object, _Variants] = {}
        self._spare_workspaces: list[Any] = []
        signature = inspect.signature(self._function.f).parameters if self._function else {}
        self._is_generic = any(entry.annotation is entry.empty for entry in signature.values())
        self._order = list(signature) or list(getattr(source, "arg_names", ()))
        if not self._is_generic:
            self._variants[None] = _Variants(load(source), self._options)
            self._order = self._order or [parameter.name for parameter in self.program.parameters]

    @property
    def program(self) -> Program:
        """As it was loaded. A DaCe function without annotations has none before its first call."""
        if not self._variants:
            raise Error("a function without annotations has no program until it is called")
        return next(reversed(self._variants.values())).program

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        """Runs the program in place on arrays, scalars, sizes and functions.

        Sizes that the arrays' shapes determine may be left out. So may `out` arguments, which then are the result:
        None, one array, or a tuple. That is how a DaCe program returns its values.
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
        for parameter in variants.parameters.values():
            if parameter.role == "out" and parameter.name not in arguments:
                results.append(_zeros(parameter, *executable.layout_of(parameter.name, call)))
                call.bind(parameter.name, results[-1], True)
        call.set_stream(stream, blas)
        if workspace is None and self._is_on_host:
            self._run_in_own_workspace(executable, call)
        else:
            if workspace is not None:
                call.set_workspace(workspace)
            executable.run(call)
        return tuple(results) if len(results) > 1 else results[0] if results else None

    def workspace_size(self, /, **arguments: Any) -> int:
        """The bytes that `call` needs. Sizes alone are enough."""
        variants, resolved = self._resolve(arguments)
        executable, call = variants.bind(resolved)
        return executable.workspace_size(call)

    def _resolve(self, arguments: Mapping[str, Any]) -> tuple[_Variants, Mapping[str, Any]]:
        if self._function is None:
            return self._variants[None], arguments
        key = None
        if self._is_generic:
            given = {name: arguments[name] for name in self._order if name in arguments}
            key = tuple(
                (name, type(value), *(getattr(value, part, None) for part in ("dtype", "shape", "strides")))
                for name, value in given.items()
            )
            if key not in self._variants:
                self._variants[key] = _Variants(load(self._function.to_sdfg(simplify=True, **given)), self._options)
        variants = self._variants[key]
        # The arrays that the function takes from its surroundings are arguments of the graph.
        closure: Mapping[str, Any] = self._function.__sdfg_closure__()
        wanted = variants.parameters.keys()
        unused = set(self._order) - wanted - set(variants.program.symbols)
        return variants, {name: value for name, value in closure.items() if name in wanted} | {
            name: value for name, value in arguments.items() if name not in unused
        }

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
