"""Fuse scopes, and each thread's context for the array algorithms."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sdfuse import _native
from sdfuse._native import Error
from sdfuse._options import FpMode, Target


class Scope:
    """How the calls ran. It prints as its groups of calls, and the reason for each split."""

    def __init__(self) -> None:
        self._plan: _native.Plan | None = None

    def _finished(self) -> _native.Plan:
        if self._plan is None:
            raise Error("the scope has not run")
        return self._plan

    @property
    def kernels(self) -> int:
        return self._finished().kernels

    @property
    def temporary_bytes(self) -> int:
        return self._finished().temporary_bytes

    @property
    def cached(self) -> bool:
        return self._finished().cached

    def __repr__(self) -> str:
        return "<a scope that has not run>" if self._plan is None else str(self._plan)


class _State(threading.local):
    def __init__(self) -> None:
        self.context = _native.Context.make(["cuda", "cpu"], "exact")
        self.scopes: list[Scope] = []
        self.borrowed: list[Any] = []  # What the open scope's calls point into.


state = _State()


def configure(targets: Sequence[Target] = ("cuda", "cpu"), fp: FpMode = "exact") -> None:
    """Sets this thread's preference list of targets. Arrays that the library made before can no longer be used."""
    if state.scopes:
        raise Error("the targets cannot change inside a scope")
    state.context = _native.Context.make([targets] if isinstance(targets, str) else list(targets), fp)


@contextmanager
def fuse() -> Iterator[Scope]:
    """Records the calls of `sdfuse.algorithms` in its body, and runs them at its end as one graph.

    Until then no array changes. If the body raises, nothing runs. A nested scope joins the one around it.
    """
    scope = state.scopes[0] if state.scopes else Scope()
    state.context.begin()
    state.scopes.append(scope)
    try:
        try:
            yield scope
        except BaseException:
            state.context.discard()
            raise
        plan = state.context.submit()
        if len(state.scopes) == 1:
            scope._plan = plan
    finally:
        state.scopes.pop()
        if not state.scopes:
            state.borrowed.clear()
