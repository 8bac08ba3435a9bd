"""All that the back ends use of GT4Py's internals: how it makes an SDFG, and what it calls the parts."""

import copy
from typing import Any

import dace
from gt4py.cartesian.backend import dace_backend
from gt4py.cartesian.gtc.gtir_to_oir import GTIRToOIR
from gt4py.cartesian.gtc.passes.gtir_k_boundary import compute_k_boundary
from gt4py.cartesian.gtc.passes.oir_optimizations.utils import compute_fields_extents
from gt4py.next import DeviceType, common, custom_layout_allocators
from gt4py.next.iterator.transforms import apply_fieldview_transforms
from gt4py.next.otf.stages import compilable_program_fingerprinter
from gt4py.next.program_processors.runners.dace import lowering, sdfg_args
from gt4py.next.program_processors.runners.dace.workflow.common import dace_context
from gt4py.next.type_system import type_specifications as types

from sdfuse.gt4py._graph import Field, Graph

# What the cost model takes for sizes that only a call tells. With two horizontal dimensions, each has the square root.
_LIKELY_LEVELS = 80
_LIKELY_COLUMNS = 16384


def _text(sdfg: Any) -> str:
    return str(dace.serialize.dumps(sdfg.to_json(hash=False)))


def fingerprint(program: Any) -> str:
    return f"{compilable_program_fingerprinter(program)} {program.data.location}"


def _store_last(sdfg: Any) -> None:
    """Makes each statement compute all its results before it stores any, since an output may be an input too."""
    for state in sdfg.states():
        stores = [
            edge
            for edge in state.edges()
            if isinstance(edge.src, dace.nodes.AccessNode)
            and isinstance(edge.dst, dace.nodes.AccessNode)
            and state.in_degree(edge.src) > 0
            and state.out_degree(edge.dst) == 0
            and not edge.dst.desc(sdfg).transient
        ]
        if len(stores) < 2:
            continue
        after = state.parent_graph.add_state_after(state)
        after._debuginfo = state._debuginfo
        for edge in stores:
            after.add_nedge(
                after.add_access(edge.src.data, edge.src.debuginfo),
                after.add_access(edge.dst.data, edge.dst.debuginfo),
                copy.deepcopy(edge.data),
            )
            state.remove_edge(edge)
            if state.degree(edge.dst) == 0:
                state.remove_node(edge.dst)


def _likely_extent(dimension: Any, dimensions: Any) -> int:
    horizontal = sum(each.kind == common.DimensionKind.HORIZONTAL for each in dimensions)
    if dimension.kind == common.DimensionKind.HORIZONTAL:
        return round(float(_LIKELY_COLUMNS ** (1 / horizontal)))
    return _LIKELY_LEVELS


def _next_field(name: str, dimensions: Any) -> Field:
    order = custom_layout_allocators.horizontal_first_layout_mapper(dimensions)
    return Field(
        name,
        axes=tuple(dimension.value for dimension in dimensions),
        origins=tuple(sdfg_args.range_start_symbol(name, dimension).name for dimension in dimensions),
        ends=tuple(sdfg_args.range_stop_symbol(name, dimension).name for dimension in dimensions),
        likely_shape=tuple(_likely_extent(dimension, dimensions) for dimension in dimensions),
        likely_unit_stride=order.index(max(order)),
    )


def lower_program(program: Any) -> Graph:
    provider, provider_type = program.args.offset_provider, program.args.offset_provider_type
    with dace_context(device_type=DeviceType.CPU):
        ir = apply_fieldview_transforms(program.data, offset_provider=provider)
        sdfg = lowering.build_sdfg_from_gtir(ir, provider_type, program.args.column_axis)
        _store_last(sdfg)
        text = _text(sdfg)
    leaves = [
        leaf
        for parameter in ir.params
        for leaf in (
            lowering.flatten_tuple_fields(parameter.id, parameter.type)
            if isinstance(parameter.type, types.TupleType)
            else [parameter]
        )
    ]
    fields = [
        _next_field(str(leaf.id), leaf.type.dims)
        for leaf in leaves
        if isinstance(leaf.type, types.FieldType) and leaf.type.dims
    ]
    tables = {sdfg_args.connectivity_identifier(offset): offset for offset in provider_type}
    tables = {name: offset for name, offset in tables.items() if name in sdfg.arrays}
    fields += [Field(name, (), (), (), (_LIKELY_COLUMNS,), 0) for name in tables]
    return Graph(str(ir.id), text, list(sdfg.arg_names), fields, tables, fixes_zero_origins=True)


def _with_true_extents(sdfg: Any, name: str, axes: str, halo: dict[str, int], layout_map: Any) -> Field:
    """GT4Py declares the domain and a halo, which a stencil may exceed. This makes the array the whole field."""
    array = sdfg.arrays[name]
    origins, ends = ([f"__{name}_{axis}_{part}" for axis in axes] for part in ("origin", "size"))
    for symbol in origins + ends:
        sdfg.add_symbol(symbol, dace.int32)
    data_shape = list(array.shape[len(axes) :])
    array.shape = [dace.symbol(end) for end in ends] + data_shape
    offsets = [dace.symbol(origin) - halo[axis] for origin, axis in zip(origins, axes, strict=True)]
    array.offset = offsets + [0] * len(data_shape)
    order = layout_map((*axes, *map(str, range(len(data_shape)))))
    shape = tuple(_LIKELY_LEVELS if axis == "K" else round(_LIKELY_COLUMNS**0.5) for axis in axes)
    return Field(name, tuple(axes), tuple(origins), (), shape, order.index(max(order)))


def lower_stencil(builder: Any, field_info: Any) -> Graph:
    sdfg = copy.deepcopy(dace_backend.SDFGManager(builder).sdfg_via_schedule_tree())
    layout = builder.backend.storage_info
    dace_backend._specialize_transient_strides(sdfg, layout)
    extents = compute_fields_extents(GTIRToOIR().visit(builder.gtir))
    levels = compute_k_boundary(builder.gtir)
    fields = []
    for name, info in field_info.items():
        if name in extents and isinstance(sdfg.arrays.get(name), dace.data.Array):
            halo = {"I": -extents[name][0][0], "J": -extents[name][1][0], "K": levels[name][0]}
            halo = {axis: max(width, 0) for axis, width in halo.items()}
            fields.append(_with_true_extents(sdfg, name, "".join(info.axes), halo, layout["layout_map"]))
    side = round(_LIKELY_COLUMNS**0.5)
    domain = {"__I": side, "__J": side, "__K": _LIKELY_LEVELS}
    return Graph(builder.gtir.name, _text(sdfg), [], fields, {}, fixes_zero_origins=False, likely_sizes=domain)
