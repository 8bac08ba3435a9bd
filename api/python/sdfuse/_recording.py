"""The calls of one scope, kept apart from those of other scopes that are open on the same thread."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sdfuse import _native
from sdfuse._arrays import require_plain
from sdfuse._native import Error
from sdfuse._program import DTYPES

TYPES = list(DTYPES.values())


class Engine:
    """A native context, which records one scope at a time. A scope that was set aside repeats its calls."""

    def __init__(self, targets: Sequence[str], fp: str) -> None:
        self.context = _native.Context.make(list(targets), fp)
        self._loaded: list[Call] | None = None

    def load(self, calls: list[Call]) -> None:
        if self._loaded is calls:
            return
        self.unload()
        self.context.begin()
        self._loaded = calls
        for call in calls:
            call.record()

    def unload(self) -> None:
        if self._loaded is not None:
            self._loaded = None
            self.context.discard()

    def submit(self, calls: list[Call]) -> _native.Plan:
        self.load(calls)
        self._loaded = None
        plan = self.context.submit()
        for call in calls:
            call.has_run = True
        return plan


@dataclass
class Call:
    function: Callable[..., _native.Scalar | None]
    arguments: list[Any]
    blocks: tuple[Hashable, ...]  # The `with` blocks that it was made in.
    result: _native.Scalar | None = None
    has_run: bool = False

    def record(self) -> None:
        self.result = self.function(*self.arguments)

    def value(self) -> Any:
        if self.result is None or not self.has_run:
            raise Error("the result has no value: its scope has not ended, or has failed")
        return TYPES[self.result.type].type(self.result.value())


class _Watch:
    """Notices a change to the caller's memory, through whatever object it is made."""

    def __init__(self, memory: _native.Memory, what: str) -> None:
        self._memory = memory
        self._what = what
        self._fingerprints = {is_whole: memory.fingerprint(is_whole) for is_whole in (False, True)}

    def check(self, is_whole: bool) -> None:
        if self._memory.fingerprint(is_whole) != self._fingerprints[is_whole]:
            raise Error(
                f"{self._what} was changed after that call, which runs only at the end of the scope: "
                "end the scope first, or make the change with sdfuse.algorithms"
            )


class Recording:
    def __init__(self, engine: Engine, watches: bool) -> None:
        self.engine = engine
        self._calls: list[Call] = []
        self._memories: list[_native.Memory] = []  # What the calls point into.
        self._watches_arrays = watches
        self._watches: dict[tuple[int, int], tuple[Call, _Watch]] = {}

    def add(
        self,
        function: Callable[..., _native.Scalar | None],
        arrays: Mapping[str, Any],
        scalars: Sequence[Any],
        blocks: tuple[Hashable, ...] = (),
    ) -> Call:
        memories: dict[str, _native.Memory] = {}
        for name, value in arrays.items():
            if not isinstance(value, _native.Array):
                require_plain(name, value)
                memories[name] = _native.Memory(value, f"the argument '{name}'")
        for memory in memories.values():
            if memory.place in self._watches:
                self._watches[memory.place][1].check(is_whole=False)
        views = {name: self.engine.context.view(memory) for name, memory in memories.items()}
        call = Call(function, [*(dict(arrays) | views).values(), *scalars], blocks)
        self.engine.load(self._calls)
        call.record()
        self._calls.append(call)
        self._memories += memories.values()
        for name, memory in memories.items():
            if self._watches_arrays and memory.place not in self._watches:
                what = f"the argument '{name}' of call {len(self._calls)} ({function.__name__})"
                self._watches[memory.place] = call, _Watch(memory, what)
        return call

    def drop(self, block: Hashable) -> None:
        """Forgets the calls that were made inside `block`."""
        self._calls = [call for call in self._calls if block not in call.blocks]
        self._watches = {place: entry for place, entry in self._watches.items() if block not in entry[0].blocks}

    def run(self) -> _native.Plan:
        try:
            for _, watch in self._watches.values():
                watch.check(is_whole=True)
            return self.engine.submit(self._calls)
        finally:
            self.engine.unload()
            for call in self._calls:
                call.arguments = []  # A result that is kept must not keep the arrays.
            self._calls, self._memories, self._watches = [], [], {}
