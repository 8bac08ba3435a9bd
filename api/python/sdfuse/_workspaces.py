"""Memory for temporaries."""

from typing import Any

import numpy as np

_ALIGNMENT = 64


class Workspaces:
    """Keeps them for later calls, which then do not pay for their first touch."""

    def __init__(self) -> None:
        self._spare: list[Any] = []

    def allocate(self, size: int) -> Any:
        memory = np.empty(size + _ALIGNMENT, np.uint8)
        return memory[-memory.ctypes.data % _ALIGNMENT :]

    def take(self, size: int) -> Any:
        try:
            memory = self._spare.pop()
        except IndexError:
            return self.allocate(size)
        return memory if memory.size >= size else self.allocate(size)

    def give_back(self, memory: Any) -> None:
        self._spare.append(memory)
