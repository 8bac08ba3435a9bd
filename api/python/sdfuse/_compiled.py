"""Compiled programs, called on the caller's arrays."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sdfuse import _dace
from sdfuse._bound import Bound
from sdfuse._native import Error
from sdfuse._options import Options, Target, native_options
from sdfuse._pending import resolved
from sdfuse._program import Program, load
from sdfuse._variants import Variants
from sdfuse._workspaces import Workspaces

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Compiled:
    """A program that is ready to run, from `compile`. Threads may call it at once."""

    def __init__(self, source: Any, target: Target, options: Options) -> None:
        self._options = native_options(target, options)
        self._workspaces = Workspaces() if target == "cpu" else None
        self._function = _dace.Function(source) if _dace.is_function(source) else None
        self._by_graph: weakref.WeakKeyDictionary[Any, Variants] = weakref.WeakKeyDictionary()
        self._latest: Variants | None = None
        if self._function:
            self._order = self._function.names
            if not self._function.needs_arguments:
                self._variants_of(self._function.graph()[0])
        else:
            self._latest = Variants(load(source), self._options, _dace.declared_sizes(source))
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
        return self.bind(*arguments, **named)()

    def bind(self, /, *arguments: Any, **named: Any) -> Bound:
        """Takes the same, for many calls that change little more than addresses and scalars."""
        if len(arguments) > len(self._order):
            raise Error(f"{len(arguments)} arguments are given by position, but there are only {len(self._order)}")
        positional = dict(zip(self._order, arguments, strict=False))
        if twice := positional.keys() & named.keys():
            raise Error(f"the argument '{min(twice)}' is given twice")
        return self._bind(positional | named)

    def call(self, arguments: Mapping[str, Any], *, workspace: Any = None, stream: Any = None, blas: int = 0) -> Any:
        """The same with a workspace (an array of uint8), and for arrays on a GPU a stream and a cuBLAS handle."""
        return self._bind(arguments).call({}, workspace=workspace, stream=stream, blas=blas)

    def workspace_size(self, /, **arguments: Any) -> int:
        """The bytes that `call` needs. Except for a DaCe function, the sizes alone are enough."""
        return self._bind(arguments).workspace_size()

    def _bind(self, arguments: Mapping[str, Any]) -> Bound:
        return Bound(*self._resolve(arguments), self._workspaces)

    def _variants_of(self, graph: Any) -> Variants:
        if graph not in self._by_graph:
            sizes = _dace.declared_sizes(graph) | (self._function.declared_sizes() if self._function else set())
            self._by_graph[graph] = Variants(load(graph), self._options, sizes)
        self._latest = variants = self._by_graph[graph]
        return variants

    def _resolve(self, arguments: Mapping[str, Any]) -> tuple[Variants, Mapping[str, Any]]:
        if self._function is None:
            assert self._latest is not None
            return self._latest, arguments
        graph, closure = self._function.graph({name: resolved(value) for name, value in arguments.items()})
        variants = self._variants_of(graph)
        # The graph has no place for arguments that it does not use, or that it was made for.
        absent = {*self._order, *closure} - variants.parameters.keys() - set(variants.program.symbols)
        return variants, {name: value for name, value in (closure | dict(arguments)).items() if name not in absent}


def compile(program: Any, target: Target = "cpu", **options: Unpack[Options]) -> Compiled:
    """Optimizes and compiles a `Program`, a file, a `dace.SDFG` or a `@dace.program`, through the cache on disk."""
    return Compiled(program, target, options)
