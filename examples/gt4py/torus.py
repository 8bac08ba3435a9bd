"""A periodic mesh of triangles for icon4py, and fields on it."""

import dataclasses
import typing
from typing import Any

import gt4py.next as gtx
import numpy as np
from gt4py.next.type_system.type_translation import as_dtype, from_type_hint
from icon4py.model.common import dimension as dims
from icon4py.model.common.grid import base, icon

EDGE_LENGTH = 1000.0


def _users(table: Any) -> Any:
    """For each element that the table names, the rows that name it."""
    return (np.argsort(table, axis=None, kind="stable") // table.shape[1]).reshape(table.max() + 1, -1)


def _without(table: Any, known: Any) -> Any:
    """Each row without the entries of the same row of `known`."""
    rows = table.reshape(len(table), -1)
    return rows[(rows[:, :, None] != known[:, None, :]).all(axis=2)].reshape(len(rows), -1)


def _tables(side: int) -> dict[Any, Any]:
    """Each vertex owns the edges to its right, upward and between those two ends, and the two cells at the last."""
    grid = np.arange(side * side).reshape(side, side)
    here, right, up, far = (np.roll(grid, shift, (0, 1)).ravel() for shift in ((0, 0), (0, -1), (-1, 0), (-1, -1)))
    e2v = np.stack([here, right, here, up, right, up], axis=1).reshape(-1, 2)
    c2v = np.stack([here, right, up, right, far, up], axis=1).reshape(-1, 3)
    c2e = np.stack([3 * here, 3 * here + 2, 3 * here + 1, 3 * right + 1, 3 * up, 3 * here + 2], axis=1).reshape(-1, 3)
    cells, edges = np.arange(len(c2v))[:, None], np.arange(len(e2v))[:, None]
    e2c = _users(c2e)
    c2e2c, e2c2e = _without(e2c[c2e], cells), _without(c2e[e2c], edges)
    return {
        dims.E2V: e2v,
        dims.C2V: c2v,
        dims.C2E: c2e,
        dims.E2C: e2c,
        dims.V2E: _users(e2v),
        dims.V2C: _users(c2v),
        dims.C2E2C: c2e2c,
        dims.C2E2CO: np.hstack([cells, c2e2c]),
        dims.E2C2E: e2c2e,
        dims.E2C2EO: np.hstack([edges, e2c2e]),
        dims.E2C2V: np.hstack([e2v, _without(c2v[e2c], e2v)]),
    }


class Torus:
    """Equal sizes give equal fields, in the layout that the back end prefers."""

    def __init__(self, side: int, levels: int, backend: Any) -> None:
        self._backend = backend
        self._random = np.random.default_rng(1)
        sizes = {dims.VertexDim: side * side, dims.EdgeDim: 3 * side * side, dims.CellDim: 2 * side * side}
        horizontal = base.HorizontalGridSize(*sizes.values())
        self.grid = icon.icon_grid(
            id_="torus",
            allocator=backend,
            config=base.GridConfig(horizontal_config=horizontal, vertical_size=levels, limited_area=False),
            neighbor_tables=_tables(side),
            start_index=lambda domain: gtx.int32(sizes[domain.dim] if domain.zone.is_halo() else 0),
            end_index=lambda domain: gtx.int32(sizes[domain.dim]),
            grid_params=icon.GridParams(
                icon.TorusParams(domain_length=side * EDGE_LENGTH, domain_height=side * EDGE_LENGTH)
            ),
        )

    def field(self, *dimensions: Any, low: float, high: float, extra_levels: int = 0, dtype: Any = np.float64) -> Any:
        shape = [self.grid.size[each] + (extra_levels if each == dims.KDim else 0) for each in dimensions]
        return gtx.as_field(dimensions, self._random.uniform(low, high, shape).astype(dtype), allocator=self._backend)

    def filled(self, state: Any, **ranges: tuple[float, float]) -> Any:
        """A dataclass of fields, with half levels. Those without a range are zero."""
        hints, members = typing.get_type_hints(state), {}
        for member in dataclasses.fields(state):
            kind, (low, high) = from_type_hint(hints[member.name]), ranges.get(member.name, (0, 0))
            dtype = as_dtype(kind.dtype).scalar_type
            members[member.name] = self.field(*kind.dims, low=low, high=high, extra_levels=1, dtype=dtype)
        return state(**members)
