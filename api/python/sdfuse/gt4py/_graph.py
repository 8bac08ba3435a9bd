"""A lowered program of GT4Py, as it is cached and passed between processes."""

from __future__ import annotations

import dataclasses
import gzip
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Field:
    """An array of the SDFG. The tuples may leave out the last dimensions."""

    name: str
    axes: tuple[str, ...]
    origins: tuple[str, ...]  # Symbols, as are the ends.
    ends: tuple[str, ...]
    likely_shape: tuple[int, ...]
    likely_unit_stride: int  # The dimension that the back end's allocator makes contiguous.


@dataclass(frozen=True)
class Graph:
    name: str
    sdfg: str
    arguments: list[str]  # In the order of a call, with tuples flattened.
    fields: list[Field]
    tables: dict[str, str]  # The offset of each neighbour table.
    fixes_zero_origins: bool
    likely_sizes: dict[str, int] = dataclasses.field(default_factory=dict)

    def save(self, file: Path) -> None:
        """Others see the whole file or none."""
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder) / file.name
            draft.write_bytes(gzip.compress(json.dumps(dataclasses.asdict(self)).encode(), compresslevel=1))
            draft.replace(file)

    @staticmethod
    def load(file: Path) -> Graph:
        members = json.loads(gzip.decompress(file.read_bytes()))
        return Graph(**members | {"fields": [Field(**field) for field in members["fields"]]})
