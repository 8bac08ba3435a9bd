"""What an array means beyond its memory, which is all that the buffer protocol and DLPack show."""

from typing import Any

import numpy as np

from sdfuse._native import Error


def require_plain(name: str, value: Any) -> None:
    if type(value) is np.ndarray:
        return
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise Error(f"the argument '{name}' has masked elements, which sdfuse cannot skip: pass its filled() or data")
    # PyTorch leaves these operations to whoever reads the tensor.
    for lazy in ("conj", "neg"):
        if getattr(value, f"is_{lazy}", bool)():
            raise Error(f"the memory of the argument '{name}' does not hold its values: pass its resolve_{lazy}()")
