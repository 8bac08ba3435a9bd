"""Loading, inspecting and optimizing programs."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sdfuse import _dace, _native
from sdfuse._options import Options, Target, native_options
from sdfuse._warnings import warn

if TYPE_CHECKING:
    from typing_extensions import Unpack

File = str | os.PathLike[str]
Layout = Literal["row-major", "column-major", "strided"]
SourceLanguage = Literal["python", "fortran"] | None

SOURCE_LANGUAGES: tuple[SourceLanguage, ...] = (None, "python", "fortran")
LAYOUTS: tuple[Layout, ...] = ("row-major", "column-major", "strided")
# By sdfuse's names, in the order of its enumeration.
DTYPES: dict[str, np.dtype[Any]] = {"bool": np.dtype(bool)} | {
    name: np.dtype(f"{name[0]}{int(name[1:]) // 8}")
    for name in ("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64")
}


@dataclass(frozen=True)
class Parameter:
    """An argument of a program. Its shape and strides are expressions; no strides means dense and row-major."""

    name: str
    role: Literal["in", "out", "inout"]
    dtype: np.dtype[Any]
    shape: tuple[str, ...]
    strides: tuple[str, ...]


def _parameter(entry: dict[str, Any]) -> Parameter:
    dtype, shape, strides = DTYPES[entry["type"]], entry["shape"], entry["strides"]
    if entry.get("complex"):
        dtype, shape, strides = np.result_type(dtype, np.complex64), shape[:-1], [f"({s}) // 2" for s in strides[:-1]]
    return Parameter(entry["name"], entry["role"], dtype, tuple(shape), tuple(strides))


class Report:
    """What optimizing does. It prints as `sdfuse explain`, and its fields are those of `explain --json`."""

    def __init__(self, native: _native.Report) -> None:
        self._text = native.to_text()
        fields = json.loads(native.to_json())
        self.sizes: dict[str, int] = fields["sizes"]
        self.before: dict[str, int] = fields["before"]
        self.after: dict[str, Any] = fields["after"]
        self.remarks: list[dict[str, Any]] = fields["remarks"]
        self.determinism: dict[str, Any] = fields["determinism"]

    def __repr__(self) -> str:
        return self._text


class Program:
    """A valid, immutable graph, from `load` or `parse`. It prints in the text form."""

    def __init__(self, native: _native.Program) -> None:
        self._native = native

    @cached_property
    def _description(self) -> dict[str, Any]:
        return dict(json.loads(self._native.describe()))

    @property
    def name(self) -> str:
        return str(self._description["name"])

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(self._description["symbols"])

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(_parameter(entry) for entry in self._description["parameters"])

    def loops(self) -> list[dict[str, Any]]:
        """The maps and ordered loops. The queries below name one by its `["place"]["node"]`."""
        return list(json.loads(self._native.describe())["loops"])

    def dataflow(self) -> list[dict[str, Any]]:
        """The nodes, memlets and edges of each sequence, starting with the program's body."""
        return list(json.loads(self._native.dataflow()))

    def effects(self, node: int = 0) -> list[dict[str, Any]]:
        """The accesses of a node, or of the whole program, to containers that are declared outside it."""
        return list(json.loads(self._native.effects(node)))

    def dependences(self, first: int, second: int) -> list[dict[str, Any]]:
        """Between two nodes of one sequence, or between the iterations of one loop."""
        return list(json.loads(self._native.dependences(first, second)))

    def why_not_fuse(self, first: int, second: int, **options: Unpack[Options]) -> dict[str, Any] | None:
        """None if the two loops may fuse."""
        refusal: dict[str, Any] | None = json.loads(
            self._native.why_not_fuse(first, second, native_options("cpu", options))
        )
        return refusal

    def with_layout(self, argument: str, layout: Layout) -> Program:
        """The same program with strides that each call gives. `compile` does this by itself."""
        if layout not in LAYOUTS:
            raise _native.Error(f"{layout!r} is not one of {', '.join(LAYOUTS)}")
        return Program(self._native.with_layout(argument, LAYOUTS.index(layout)))

    def in_place(self, argument: str, other: str) -> Program:
        """The same program for one array as both arguments, without `other`. `compile` does this by itself."""
        return Program(self._native.in_place(argument, other))

    def optimize(self, target: Target = "cpu", **options: Unpack[Options]) -> Program:
        """After fusion and storage shrinking, not yet mapped to threads."""
        return Program(self._native.optimize(native_options(target, options)))

    def explain(self, target: Target = "cpu", **options: Unpack[Options]) -> Report:
        return Report(self._native.explain(native_options(target, options)))

    def cache_key(self, target: Target = "cpu", **options: Unpack[Options]) -> str:
        """Equal in every process for one release, program and set of options, the veto aside."""
        return self._native.cache_key(native_options(target, options))

    def emit(
        self, folder: File, target: Target = "cpu", *, fortran: bool = False, **options: Unpack[Options]
    ) -> dict[str, Any]:
        """Writes source and a C header that need no sdfuse. Returns their names and the compiler's flags."""
        return dict(json.loads(self._native.emit(native_options(target, options), folder, fortran)))

    def save(self, file: File) -> None:
        """As `.sfg`, `.json` or `.sdfg`."""
        self._native.save(file)

    def draw(self, file: File, target: Target = "cpu", **options: Unpack[Options]) -> None:
        """Optimizes, and saves the picture as `.html`, `.svg` or `.dot`, or the dataflow as `.json`."""
        self._native.save_picture(file, native_options(target, options))

    def __str__(self) -> str:
        return self._native.to_text()

    def __repr__(self) -> str:
        return f"<sdfuse.Program {self.name}({', '.join(parameter.name for parameter in self.parameters)})>"

    def _repr_svg_(self) -> str | None:
        try:
            return self._native.draw()
        except _native.Error:  # Without Graphviz a notebook shows the repr.
            return None


def _language_number(language: SourceLanguage) -> int:
    if language not in SOURCE_LANGUAGES:
        raise _native.Error(f"the source language {language!r} is neither 'python' nor 'fortran'")
    return SOURCE_LANGUAGES.index(language)


def _loaded(native: _native.Program) -> Program:
    for message in native.warnings():
        warn(message)
    return Program(native)


def parse(content: str | bytes, name: str = "<string>", *, source_language: SourceLanguage = None) -> Program:
    """Reads the content of any file that `load` takes. `name` stands for the file in messages."""
    data = content.encode() if isinstance(content, str) else content
    return _loaded(_native.Program.parse(data, name, _language_number(source_language)))


def load(source: Any, *, source_language: SourceLanguage = None) -> Program:
    """Reads a file (sdfuse text or JSON, or a DaCe SDFG, plain or gzipped), a `dace.SDFG` or a `@dace.program`.

    `source_language` is for a DaCe graph that does not show what it was made from.
    """
    if isinstance(source, Program):
        return source
    if isinstance(source, str | os.PathLike):
        return _loaded(_native.Program.load(source, _language_number(source_language)))
    return parse(*_dace.to_json(source), source_language=source_language)


def load_fortran(
    *files: File,
    entry: str = "",
    include_folders: Sequence[File] = (),
    macros: Sequence[str] = (),
    flags: Sequence[str] = (),
) -> Program:
    """Reads a Fortran routine, and all that it calls, with gfortran. `flags` are further arguments for that.

    Names are in lower case, and the axes of each array in reverse: `t(i, k)` is `t[k, i]`.
    """
    return _loaded(_native.Program.load_fortran(files, entry, include_folders, macros, flags))
