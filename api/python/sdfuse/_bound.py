"""Calls whose arguments are checked once."""

import difflib
import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sdfuse import _native
from sdfuse._arrays import require_plain
from sdfuse._device_array import LEGACY_STREAM, gpu, span
from sdfuse._libraries import GpuArray, on_gpu, stream_handle
from sdfuse._native import Error
from sdfuse._pending import resolved
from sdfuse._program import Layout, Parameter
from sdfuse._variants import Variants
from sdfuse._warnings import warn
from sdfuse._workspaces import Workspaces


def _layout(shape: Sequence[int], strides: Sequence[int]) -> Layout | None:
    """None if the array is dense and row-major."""
    step, is_dense = 1, True
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        is_dense &= extent == 1 or stride == step
        step *= extent
    if is_dense or step == 0:
        return None
    return "row-major" if strides[-1] == 1 else "column-major" if strides[0] == 1 else "strided"


def _zeros(shape: Sequence[int], strides: Sequence[int], parameter: Parameter) -> Any:
    if not parameter.strides or 0 in shape:
        return np.zeros(shape, parameter.dtype)
    memory = np.zeros(span(shape, strides), parameter.dtype)
    return np.ndarray(shape, parameter.dtype, memory.data, strides=[stride * memory.itemsize for stride in strides])


def _set_scalar(call: _native.Call, parameter: Parameter, value: Any) -> None:
    if parameter.shape:
        raise Error(f"the argument '{parameter.name}' must be an array, not a number")
    if parameter.dtype.kind == "c":
        call.bind(parameter.name, np.array(value, parameter.dtype), True, False)
        return
    if not isinstance(value, numbers.Real | np.bool_):
        raise Error(f"the argument '{parameter.name}' must be real")
    number = int(value) if isinstance(value, numbers.Integral | np.bool_) else float(value)
    if parameter.role == "in" and abs(number) < 2**63:
        call.set(parameter.name, number, value)
        return
    # As in DaCe a number goes by value, so the program may write to its copy.
    is_whole = parameter.dtype.kind in "iu"
    if is_whole and not (np.iinfo(parameter.dtype).min <= number <= np.iinfo(parameter.dtype).max and number % 1 == 0):
        raise Error(f"'{parameter.name}' is {parameter.dtype}, which cannot hold {number}")
    call.bind(parameter.name, np.array(number, parameter.dtype), False, False)


def _returned(results: dict[str, Any]) -> Any:
    return results["__return"] if results.keys() == {"__return"} else tuple(results.values()) or None


class Bound:
    """A program with its arguments, from `Compiled.bind`. It keeps them alive, and serves one thread at a time."""

    def __init__(self, variants: Variants, arguments: Mapping[str, Any], workspaces: Workspaces | None) -> None:
        self._variants = variants
        self._workspaces = workspaces
        self._names = {*arguments, *variants.parameters, *variants.program.symbols}
        self._given = dict(arguments) if variants.results else {}
        self._start(arguments)

    def _start(self, arguments: Mapping[str, Any]) -> None:
        self._call = _native.Call()
        self._workspace: Any = None
        self._stream = (0, 0)
        self._layouts: dict[str, Layout] = {}
        self._result_layouts: dict[str, tuple[list[int], list[int]]] = {}
        self._own_numbers: dict[str, Any] = {}  # The program writes to its copies of these, so each call renews them.
        self._on_gpu: dict[str, GpuArray] = {}  # Each call binds these anew, for its stream.
        self._set(arguments)

    def __call__(self, /, **changes: Any) -> Any:
        """Runs the program, with these arguments changed from now on."""
        return self.call(changes)

    def call(self, changes: dict[str, Any], *, workspace: Any = None, stream: Any = None, blas: int = 0) -> Any:
        """The same with a workspace (an array of uint8), and for arrays on a GPU a stream and a cuBLAS handle."""
        rest = changes if self._on_gpu else self._call.update(changes)
        if rest and (unknown := rest.keys() - self._names):
            raise Error(f"the bound call of {self._variants.program.name} has no argument '{min(unknown)}'")
        if self._variants.results:
            self._given |= changes
            if rest or not changes.keys().isdisjoint(self._variants.program.symbols):
                self._start(self._given)
        elif rest:
            self._set(rest)
        if self._own_numbers:
            self._set(self._own_numbers)
        if self._on_gpu:
            return _returned(self._run_on_gpu(workspace, stream, blas))
        results = self._new_results() if self._variants.results else {}
        if stream is not None or blas or self._stream != (0, 0):
            self._use_stream(0 if stream is None else stream_handle(stream), blas)
        if workspace is not None and on_gpu(workspace):
            raise Error("the workspace is on a GPU, but the arrays are on the host")
        if workspace is not None or self._workspaces is None:
            self._run_in(workspace)
        else:
            memory = self._workspaces.take(self.workspace_size())
            try:
                self._run_in(memory)
            finally:
                self._workspaces.give_back(memory)
        return _returned(results) if results else None

    def workspace_size(self) -> int:
        """The bytes that `call` needs with the present arguments."""
        if self._on_gpu:
            self._bind_on_gpu(self._on_gpu, self._own_stream())
        return self._executable.workspace_size(self._call)

    def _release(self) -> None:
        """Lets go of the arrays. The next call must give each again."""
        self._call.release()
        self._on_gpu.clear()

    def _use_stream(self, stream: int, blas: int) -> None:
        handles = (0 if stream == LEGACY_STREAM else stream, blas)
        if handles != self._stream:
            self._call.set_stream(*handles)
            self._stream = handles

    def _own_stream(self) -> int:
        return next(filter(None, (array.stream() for array in self._on_gpu.values())), LEGACY_STREAM)

    def _bind_on_gpu(self, arrays: Mapping[str, GpuArray], stream: int) -> None:
        try:
            for name, array in arrays.items():
                capsule = array.export(stream, f"the argument '{name}'")
                self._bind(self._variants.parameters[name], capsule, array.is_read_only)
        finally:
            self._choose_variant()

    def _run_on_gpu(self, workspace: Any, given_stream: Any, blas: int) -> dict[str, Any]:
        scratch = on_gpu(workspace)
        if workspace is not None and scratch is None:
            raise Error("the workspace is on the host, but the arrays are on a GPU")
        stream = self._own_stream() if given_stream is None else stream_handle(given_stream)
        self._bind_on_gpu(self._on_gpu, stream)
        first = next(iter(self._on_gpu.values()))
        new = {
            result.name: first.zeros(*self._result_layout(result), result.dtype, stream)
            for result in self._variants.results
            if result.name not in self._given
        }
        self._bind_on_gpu({name: on_gpu(array) or GpuArray(array) for name, array in new.items()}, stream)
        self._use_stream(stream, blas)
        self._run_in(scratch.export(stream, "the workspace") if scratch else None)
        # A library that works on another stream could read an array too early, or reuse its memory.
        borrowed = [*self._on_gpu.values(), *([scratch] if scratch else [])]
        if given_stream is None and any(array.stream() != stream for array in borrowed):
            gpu(first.device()).wait(stream)
        return {
            result.name: first.adopted(new[result.name]) if result.name in new else self._given[result.name]
            for result in self._variants.results
        }

    def _run_in(self, workspace: Any) -> None:
        if workspace is not self._workspace:
            self._call.set_workspace(workspace)
            self._workspace = workspace
        self._executable.run(self._call)

    def _result_layout(self, parameter: Parameter) -> tuple[list[int], list[int]]:
        if parameter.name not in self._result_layouts:
            shape, strides = self._executable.layout_of(parameter.name, self._call)
            if parameter.dtype.kind == "c":
                shape, strides = shape[:-1], [stride // 2 for stride in strides[:-1]]
            self._result_layouts[parameter.name] = shape, strides
        return self._result_layouts[parameter.name]

    def _new_results(self) -> dict[str, Any]:
        """The caller may still hold the last ones, or give them back as inputs."""
        results = {}
        for parameter in self._variants.results:
            name = parameter.name
            if name in self._given:
                results[name] = self._given[name]
                continue
            results[name] = _zeros(*self._result_layout(parameter), parameter)
            self._set(self._call.update({name: results[name]}))
        return results

    def _set(self, arguments: Mapping[str, Any]) -> None:
        try:
            for name, given in list(arguments.items()):
                self._set_one(name, resolved(given))
        finally:
            self._choose_variant()

    def _choose_variant(self) -> None:
        self._executable = self._variants.executable(tuple(sorted(self._layouts.items())))

    def _bind(self, parameter: Parameter, array: Any, is_read_only: bool = False) -> None:
        name, is_complex = parameter.name, parameter.dtype.kind == "c"
        layout = _layout(*self._call.bind(name, array, is_complex, type(array) is np.ndarray, is_read_only))
        self._layouts.pop(name, None)
        if layout and not parameter.strides:
            self._layouts[name] = layout

    def _set_one(self, name: str, value: Any) -> None:
        parameter = self._variants.parameters.get(name)
        require_plain(name, value)
        if parameter is None and callable(value):
            self._call.set_function(name, value)
        elif parameter is None:
            self._set_size(name, value)
        elif isinstance(value, numbers.Complex | np.bool_):
            _set_scalar(self._call, parameter, value)
            self._on_gpu.pop(name, None)
            if parameter.role != "in":
                self._own_numbers[name] = value
        elif type(value) is not np.ndarray and (array := on_gpu(value)):
            self._on_gpu[name] = array
            self._own_numbers.pop(name, None)
        else:
            self._bind(parameter, value)
            self._on_gpu.pop(name, None)
            self._own_numbers.pop(name, None)

    def _set_size(self, name: str, value: Any) -> None:
        program = self._variants.program
        is_symbol = name in program.symbols
        try:
            size = operator.index(value)
        except TypeError:
            raise Error(
                f"the size '{name}' must be an integer" if is_symbol else f"{program.name} has no argument '{name}'"
            ) from None
        if not -(2**63) <= size < 2**63:
            raise Error(f"the size '{name}' does not fit 64 bits")
        if is_symbol:
            self._call.set(name, size, value)
        # No error, since DaCe's callers also pass the sizes that a graph turns out not to use.
        elif name not in self._variants.declared_sizes:
            alike = difflib.get_close_matches(name, [*self._variants.parameters, *program.symbols], n=1)
            hint = f"; did you mean '{alike[0]}'?" if alike else ""
            warn(f"{program.name} has no argument or size '{name}', so it is ignored{hint}")
