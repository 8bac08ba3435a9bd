"""A graph as `sdfuse emit` prints it, and the arguments of its entry. This needs NumPy, but not DaCe."""

import ctypes
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from saved_cases import BIN, Failure, run

Sizes = Mapping[str, int]
Values = dict[str, Any]


def value_of(extent: str, sizes: Sizes) -> int:
    names = r"`[^`]*`|[A-Za-z_]\w*"
    text = re.sub(names, lambda name: name[0] if name[0] in ("min", "max") else str(sizes[name[0].strip("`")]), extent)
    if not re.fullmatch(r"(min|max|[-+*/%(), \d])*", text):
        raise Failure(f"cannot evaluate the extent {extent}")
    return int(eval(text))


@dataclass(frozen=True, eq=False)
class Argument:
    name: str
    role: str
    type: str
    shape: Sequence[str] = ()
    strides: Sequence[str] = ()

    @property
    def dtype(self) -> Any:
        return np.dtype(bool if self.type == "bool" else f"{self.type[0]}{int(self.type[1:]) // 8}")

    @property
    def is_by_value(self) -> bool:
        return self.role == "in" and not self.shape

    def shape_at(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(value_of(extent, sizes) for extent in self.shape)

    def laid_out(self, value: Any, sizes: Sizes) -> tuple[Any, Any]:
        """Flat memory that holds the value, or zeros for None, with the argument's strides; and a view of it."""
        shape = self.shape_at(sizes)
        if not self.strides or 0 in shape:
            dense = np.zeros(shape, self.dtype) if value is None else np.ascontiguousarray(value, self.dtype)
            return dense.reshape(-1), dense.reshape(shape)
        strides = [value_of(stride, sizes) for stride in self.strides]
        memory = np.zeros(1 + int(np.dot(np.subtract(shape, 1), strides)), self.dtype)
        view = np.lib.stride_tricks.as_strided(memory, shape, [stride * memory.itemsize for stride in strides])
        if value is not None:
            view[...] = np.reshape(value, shape)
        return memory, view


@dataclass
class Emitted:
    """`sizes` steer the optimizer. The code suits all sizes."""

    graph: Path
    sizes: Sizes
    defines: Mapping[str, float]
    target: Sequence[str]
    folder: Path
    options: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.options = [str(self.graph), *self.target, *(f"--size={name}={size}" for name, size in self.sizes.items())]
        self.options += [f"-D{name}={value}" for name, value in self.defines.items()]

    @cached_property
    def report(self) -> dict[str, Any]:
        return dict(json.loads(run(BIN / "sdfuse", "explain", *self.options, "--json"))["after"])

    @property
    def traffic_bytes(self) -> int:
        return int(self.report["traffic_bytes"])

    @cached_property
    def program(self) -> dict[str, Any]:
        run(BIN / "sdfuse", "opt", *self.options, "-O0", "-o", self.folder / "program.json")
        return dict(json.loads((self.folder / "program.json").read_text()))

    @cached_property
    def arguments(self) -> list[Argument]:
        keys = Argument.__dataclass_fields__.keys()
        return [Argument(**{key: entry[key] for key in keys & entry.keys()}) for entry in self.program["arguments"]]

    @cached_property
    def code(self) -> dict[str, Any]:
        """The names of the files in the folder, and the flags."""
        return dict(json.loads(run(BIN / "sdfuse", "emit", *self.options, "-o", self.folder, "--json")))

    @property
    def source(self) -> Path:
        return self.folder / str(self.code["source"])

    def symbols(self, sizes: Sizes) -> list[ctypes.c_int64]:
        if missing := set(self.program["symbols"]) - sizes.keys():
            raise Failure(f"there is no size for {min(missing)}")
        return [ctypes.c_int64(sizes[symbol]) for symbol in self.program["symbols"]]

    def workspace_size(self, library: ctypes.CDLL, sizes: Sizes) -> int:
        function = library[f"{self.source.stem}_workspace_size"]
        function.restype = ctypes.c_size_t
        return int(function(*self.symbols(sizes)))

    def entry_arguments(self, scalars: Values, addresses: Mapping[str, int], sizes: Sizes) -> list[Any]:
        """Those before the workspace."""
        return [
            np.ctypeslib.as_ctypes_type(argument.dtype)(np.asarray(scalars[argument.name]).item())
            if argument.is_by_value
            else ctypes.c_void_p(addresses[argument.name])
            for argument in self.arguments
        ] + self.symbols(sizes)
