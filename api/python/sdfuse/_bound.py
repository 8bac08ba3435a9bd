"""Calls whose arguments are checked once."""

import difflib
import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sdfuse import _native
from sdfuse._arrays import require_plain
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
    return _layout(*call.bind(parameter.name, array, parameter.dtype.kind == "c", type(array) is np.ndarray))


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
        self._set(arguments)

    def __call__(self, /, **changes: Any) -> Any:
        """Runs the program, with these arguments changed from now on."""
        return self.call(changes)

    def call(self, changes: dict[str, Any], *, workspace: Any = None, stream: int = 0, blas: int = 0) -> Any:
        """The same with a workspace (an array of uint8), and for arrays on a GPU a stream and a cuBLAS handle."""
        rest = self._call.update(changes)
        if rest and (unknown := rest.keys() - self._names):
            raise Error(f"the bound call of {self._variants.program.name} has no argument '{min(unknown)}'")
        results = self._new_results(changes, bool(rest)) if self._variants.results else {}
        if rest and not results:
            self._set(rest)
        if self._own_numbers:
            self._set(self._own_numbers)
        if (stream, blas) != self._stream:
            self._call.set_stream(stream, blas)
            self._stream = (stream, blas)
        if workspace is not None or self._workspaces is None:
            self._run_in(workspace)
        else:
            memory = self._workspaces.take(self.workspace_size())
            try:
                self._run_in(memory)
            finally:
                self._workspaces.give_back(memory)
        return results["__return"] if results.keys() == {"__return"} else tuple(results.values()) or None

    def workspace_size(self) -> int:
        """The bytes that `call` needs with the present arguments."""
        return self._executable.workspace_size(self._call)

    def _release(self) -> None:
        """Lets go of the arrays. The next call must give each again."""
        self._call.release()

    def _run_in(self, workspace: Any) -> None:
        if workspace is not self._workspace:
            self._call.set_workspace(workspace)
            self._workspace = workspace
        self._executable.run(self._call)

    def _new_results(self, changes: Mapping[str, Any], may_resize: bool) -> dict[str, Any]:
        """The caller may still hold the last ones, or give them back as inputs."""
        self._given |= changes
        if may_resize or not changes.keys().isdisjoint(self._variants.program.symbols):
            self._start(self._given)
        results = {}
        for parameter in self._variants.results:
            name = parameter.name
            if name in self._given:
                results[name] = self._given[name]
                continue
            if name not in self._result_layouts:
                self._result_layouts[name] = self._executable.layout_of(name, self._call)
            results[name] = _zeros(parameter, *self._result_layouts[name])
            self._set(self._call.update({name: results[name]}))
        return results

    def _set(self, arguments: Mapping[str, Any]) -> None:
        try:
            for name, given in list(arguments.items()):
                self._set_one(name, resolved(given))
        finally:
            self._executable = self._variants.executable(tuple(sorted(self._layouts.items())))

    def _set_one(self, name: str, value: Any) -> None:
        parameter = self._variants.parameters.get(name)
        require_plain(name, value)
        if parameter is None and callable(value):
            self._call.set_function(name, value)
        elif parameter is None:
            self._set_size(name, value)
        elif isinstance(value, numbers.Complex | np.bool_):
            _set_scalar(self._call, parameter, value)
            if parameter.role != "in":
                self._own_numbers[name] = value
        else:
            layout = _bind(self._call, parameter, value)
            self._own_numbers.pop(name, None)
            self._layouts.pop(name, None)
            if layout and not parameter.strides:
                self._layouts[name] = layout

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
