"""Programs that are still DaCe's Python objects."""

import inspect
import os
import threading
from collections.abc import Mapping
from typing import Any

from sdfuse._native import Error


def is_function(source: Any) -> bool:
    return hasattr(source, "to_sdfg") and hasattr(source, "argnames")


def declared_sizes(graph: Any) -> set[str]:
    """The symbols of a `dace.SDFG`, whether it uses them or not."""
    return set(getattr(graph, "symbols", ()))


class Function:
    """A `@dace.program`. Its graph depends on defaults, compile-time arguments and the values around it.

    DaCe's own cache knows when that makes a new graph necessary, so each call asks it.
    """

    def __init__(self, source: Any) -> None:
        self._source = source
        self._locks: dict[int, threading.Lock] = {}  # By process: after a fork, nobody would release a held one.
        self.names: list[str] = list(source.argnames)
        parameters = inspect.signature(source.f).parameters
        self._required = [name for name in self.names if parameters[name].default is inspect.Parameter.empty]
        annotations = [parameters[name].annotation for name in self._required]
        self.needs_arguments = any(
            a is inspect.Parameter.empty or getattr(a, "__name__", "") == "compiletime" for a in annotations
        )

    def declared_sizes(self) -> set[str]:
        """The symbols that the function can see."""
        import dace

        return {value.name for value in self._source.global_vars.values() if isinstance(value, dace.symbol)}

    def graph(self, given: Mapping[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """The SDFG for these arguments, and the arrays that it takes from the function's surroundings."""
        if given is not None and (missing := [name for name in self._required if name not in given]):
            raise Error(f"the argument '{missing[0]}' is missing")
        own = {name: value for name, value in (given or {}).items() if name in self.names}
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            graph = self._source.to_sdfg(simplify=True, use_cache=True, **own)
            found = self._source.resolver.closure_arrays if self._source.resolver else {}
            # A name may have been bound to another array since the graph was made.
            current = {name: fetch() if is_nested else text for name, (text, _, fetch, is_nested) in found.items()}
            return graph, dict(self._source.__sdfg_closure__(current))


def to_json(source: Any) -> tuple[str, str]:
    """The text and the name of a `dace.SDFG` or a `@dace.program`."""
    if is_function(source):
        function = Function(source)
        if function.needs_arguments:
            raise Error(f"{source.name} has no graph until it is called: give it to compile, or annotate it")
        source = function.graph()[0]
    if not hasattr(source, "to_json") or not hasattr(source, "arglist"):
        raise TypeError(f"a program is a path, a dace.SDFG or a @dace.program, not a {type(source).__name__}")
    import dace

    return dace.serialize.dumps(source.to_json()), source.name
