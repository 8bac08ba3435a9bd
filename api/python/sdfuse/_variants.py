"""One program, compiled once for each combination of layouts that it meets."""

import re

from sdfuse import _native
from sdfuse._program import Layout, Program

Layouts = tuple[tuple[str, Layout], ...]


class Variants:
    def __init__(self, program: Program, options: _native.Options, declared_sizes: set[str]) -> None:
        self.program = program
        self.declared_sizes = declared_sizes
        self.parameters = {parameter.name: parameter for parameter in program.parameters}
        self.results = [entry for entry in program.parameters if re.fullmatch(r"__return(_\d+)?", entry.name)]
        self._options = options
        self._executables: dict[Layouts, _native.Executable] = {}
        self.executable(())

    def executable(self, layouts: Layouts) -> _native.Executable:
        if layouts not in self._executables:
            program = self.program
            for name, layout in layouts:
                program = program.with_layout(name, layout)
            self._executables[layouts] = _native.Executable.build(program._native, self._options)
        return self._executables[layouts]
