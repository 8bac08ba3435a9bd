"""Fuse scopes, and each thread's context for the array algorithms."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

from sdfuse import _native
from sdfuse._native import Error
from sdfuse._options import FpMode, Target
from sdfuse._pending import Pending
from sdfuse._recording import Engine, Recording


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


def _stack() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def _suspendable_frame() -> FrameType | None:
    """The generator, or else the task, that the running code is suspended with. A context manager is neither."""
    task = None
    for frame in _stack():
        flags = frame.f_code.co_flags
        if flags & inspect.CO_COROUTINE:
            task = frame
        elif flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
            caller = frame.f_back.f_code.co_name if frame.f_back else ""
            if caller not in ("__enter__", "__aenter__"):
                # A plain generator beyond a task is one that runs the event loop.
                return task if task and flags & inspect.CO_GENERATOR else frame
    return task


class _Block:
    """One open `with fuse()`."""

    def __init__(self, outer: _Block | None, watch: bool) -> None:
        self.owner = _suspendable_frame()
        self.scope: Scope = outer.scope if outer else Scope()
        self.recording: Recording = outer.recording if outer else Recording(state.engine, watch)
        self.path: tuple[object, ...] = (*(outer.path if outer else ()), object())


class _State(threading.local):
    def __init__(self) -> None:
        self.engine = Engine(["cuda", "cpu"], "exact")
        self.blocks: list[_Block] = []


state = _State()


def _current_block() -> _Block | None:
    """The innermost around the running code, which those of suspended generators and tasks are not."""
    innermost = {block.owner: block for block in state.blocks}
    if any(innermost):
        for frame in _stack():
            if frame in innermost:
                return innermost[frame]
    return innermost.get(None)


def current_context() -> _native.Context:
    block = _current_block()
    return (block.recording.engine if block else state.engine).context


def run_or_record(
    function: Callable[..., _native.Scalar | None], arrays: Mapping[str, Any], scalars: Sequence[Any]
) -> Any:
    if block := _current_block():
        call = block.recording.add(function, arrays, scalars, block.path)
        return call.result and Pending(call.value)
    recording = Recording(state.engine, watches=False)
    call = recording.add(function, arrays, scalars)
    recording.run()
    return call.result and call.value()


def configure(targets: Sequence[Target] = ("cuda", "cpu"), fp: FpMode = "exact") -> None:
    """Sets this thread's preference list of targets. Arrays that the library made before can no longer be used."""
    if _current_block():
        raise Error("the targets cannot change inside a scope")
    state.engine = Engine([targets] if isinstance(targets, str) else targets, fp)


@contextmanager
def fuse(*, watch: bool = True) -> Iterator[Scope]:
    """Records the calls of `sdfuse.algorithms` in its body, and runs them at its end as one graph.

    Until then no array changes. If the body raises, nothing runs. A nested scope joins the one around it. Other threads
    and tasks stay outside, and so does the caller of a generator that yields inside the scope.

    It is an error for the body to change an array that it has passed to a call. Noticing that takes two passes over
    each such array, which `watch=False` saves.
    """
    blocks = state.blocks
    block = _Block(_current_block(), watch)
    blocks.append(block)
    try:
        yield block.scope
        if state.blocks is not blocks:
            raise Error("a scope must end on the thread that began it")
    except BaseException:
        block.recording.drop(block.path[-1])
        raise
    finally:
        blocks.remove(block)
    # Not only the outermost runs the calls, since a generator's block may outlive the one that it has joined.
    if all(other.path[-1] not in block.path for other in blocks):
        block.scope._plan = block.recording.run()
