"""Time programs of icon4py under sdfuse's back end, and under GT4Py's DaCe and gtfn back ends as icon4py sets them up.

All get the same fields on a periodic mesh, with bounds and switches compiled in, and must agree on the results.
"""

import argparse
import importlib
import os
import statistics
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from contestants import Call, alternate, speedup
from report import describe, print_cells
from trial import HERE, WORK, in_own_process, limit_threads

PEERS = ("dace", "gtfn")
TOLERANCE = 1e-10
RANGES = {"temperature": (250, 300), "qv": (0, 0.01), "qc": (0, 0.001), "rho": (0.5, 1.2)}


@dataclass(frozen=True)
class Case:
    group: str
    module: str
    program: str = ""  # If it is not named as its module is.
    scalars: Mapping[str, int] = field(default_factory=dict)  # Other switches are off.
    levels: tuple[int, int] = (0, 0)  # What to add to the first level and to the end.


def diffusion(group: str, module: str, **more: Any) -> Case:
    return Case(group, f"diffusion.stencils.{module}", **more)


def dycore(group: str, module: str, program: str = "", **more: Any) -> Case:
    return Case(group, f"dycore.stencils.{module}", program, **more)


# No change to sdfuse has been made for the sake of those in the group "untouched".
CASES = {
    "nabla4": diffusion("tuned", "calculate_nabla4"),
    "diff_w": diffusion(
        "tuned",
        "apply_diffusion_to_w_and_compute_horizontal_gradients_for_turbulence",
        scalars={"type_shear": 2, "nrdmax": 20, "halo_idx": 1 << 30},
    ),
    "adv_horiz": dycore(
        "tuned",
        "compute_advection_in_horizontal_momentum_equation",
        "compute_advection_in_horizontal_momentum",
        scalars={"apply_extra_diffusion_on_vn": 1, "end_index_of_damping_layer": 20},
    ),
    "divdamp": dycore(
        "tuned",
        "compute_edge_diagnostics_for_dycore_and_update_vn",
        "apply_divergence_damping_and_update_vn",
        scalars={"apply_2nd_order_divergence_damping": 1, "apply_4th_order_divergence_damping": 1, "divdamp_order": 24},
    ),
    "hvel_flux": dycore(
        "tuned",
        "compute_horizontal_velocity_quantities",
        "compute_horizontal_velocity_quantities_and_fluxes",
        scalars={"nflatlev": 20},
        levels=(0, 1),
    ),
    "vel_diag": dycore("tuned", "compute_diagnostics_from_normal_wind", scalars={"nflatlev": 20}, levels=(0, 1)),
    "rot_vertex": dycore("tuned", "mo_math_divrot_rot_vertex_ri_dsl"),
    "tridiag_fwd": dycore("tuned", "solve_tridiagonal_matrix_for_w_forward_sweep", levels=(1, 0)),
    "newton": Case(
        "tuned",
        "subgrid_scale_physics.microphysics.stencils.saturation_adjustment_stencils",
        "compute_subsaturated_case_and_initialize_newton_iterations",
    ),
    "diff_vn": diffusion("untouched", "apply_diffusion_to_vn"),
    "diff_theta": diffusion("untouched", "apply_diffusion_to_theta_and_exner"),
    "smagorinsky": diffusion("untouched", "calculate_nabla2_and_smag_coefficients_for_vn"),
    "turbulence": diffusion("untouched", "calculate_diagnostic_quantities_for_turbulence", levels=(1, 0)),
    "cold_pools": diffusion("untouched", "calculate_enhanced_diffusion_coefficients_for_grid_point_cold_pools"),
    "mean_vn": dycore(
        "untouched",
        "compute_horizontal_velocity_quantities",
        "compute_averaged_vn_and_fluxes",
        scalars={"prepare_advection": 1},
    ),
    "dwdz": dycore("untouched", "compute_dwdz_for_divergence_damping"),
}


def arguments_of(program: Any, case: Case, mesh: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields, and the scalars. Every field has half levels."""
    from gt4py.next.type_system.type_translation import as_dtype

    parameters = program.past_stage.past_node.type.definition.pos_or_kw_args
    first_domain = program.past_stage.past_node.body[0].kwargs["domain"]
    columns = mesh.grid.size[first_domain.keys_[0].type.dim]
    given = {
        "horizontal_end": columns,
        "vertical_start": case.levels[0],
        "vertical_end": mesh.grid.num_levels + case.levels[1],
        **case.scalars,
    }
    fields, scalars = {}, {}
    for name, kind in parameters.items():
        dtype = as_dtype(getattr(kind, "dtype", kind)).scalar_type
        is_real = np.issubdtype(dtype, np.floating)
        if hasattr(kind, "dims"):
            low, high = RANGES.get(name, (0.5, 1.5)) if is_real else (0, 0)
            fields[name] = mesh.field(*kind.dims, low=low, high=high, extra_levels=1, dtype=dtype)
        else:
            scalars[name] = dtype(given.get(name, 0.25 if is_real else 0))
    return fields, scalars


def measure(case: Case, mesh: Any, backends: Mapping[str, Any], rounds: int) -> dict[str, list[float]]:
    from icon4py.model.common.model_options import setup_program

    module = importlib.import_module(f"icon4py.model.atmosphere.{case.module}")
    program = getattr(module, case.program or case.module.rpartition(".")[2])
    fields, scalars = arguments_of(program, case, mesh)
    calls: dict[str, Call] = {
        label: setup_program(
            program=program, backend=backend, constant_args=fields | scalars, offset_provider=mesh.grid.connectivities
        )
        for label, backend in backends.items()
    }
    before = {name: value.ndarray.copy(order="K") for name, value in fields.items()}
    expected: dict[str, Any] = {}

    def reset() -> None:
        for name in expected:
            np.copyto(fields[name].ndarray, before[name])

    for label, call in calls.items():
        reset()
        call()
        results = {name: value.ndarray for name, value in fields.items()}
        changed = {name: value for name, value in results.items() if not np.array_equal(value, before[name])}
        expected = expected or {name: value.astype(float) for name, value in changed.items()}
        for name in expected.keys() | changed.keys():
            wanted = expected.get(name, before[name])
            if not np.abs(results[name] - wanted).max() <= TOLERANCE * np.abs(wanted).max():
                raise RuntimeError(f"{label} and sdfuse disagree on {name}")
    return alternate(calls, reset, rounds)


def measure_all(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    sys.path.insert(0, str(HERE.parent / "examples" / "gt4py"))
    from icon4py.model.common.model_backends import BACKENDS
    from torus import Torus

    import sdfuse.gt4py

    ours = sdfuse.gt4py.backend()
    mesh = Torus(options.side, options.levels, ours)
    print_cells("Program", ["Group", "ms", *options.against])
    print_cells("---", ["---", *["---:"] * (1 + len(options.against))])
    ratios: dict[tuple[str, str], dict[str, float]] = {}
    for name in options.names:
        case = CASES[name]
        backends = {"sdfuse": ours} | {peer: dict(BACKENDS[f"{peer}_cpu"]) for peer in options.against}
        seconds = measure(case, mesh, backends, options.rounds)
        cells = [case.group, f"{1e3 * statistics.median(seconds['sdfuse']):.1f}"]
        for peer in options.against:
            low, middle, high = speedup(seconds["sdfuse"], seconds[peer])
            cells.append(f"{middle:.2f} ±{(high - low) / 2:.2f}")
            for group in (case.group, "all"):
                ratios.setdefault((peer, group), {})[name] = middle
        print_cells(name, cells)
    print()
    for (peer, group), values in sorted(ratios.items()):
        describe(f"{peer}, {group}", values)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, prog="bench/run weather")
    parser.add_argument("names", nargs="*", metavar="NAME", help="programs, or tuned or untouched (default: all)")
    parser.add_argument("--against", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--side", type=int, default=100, help="the mesh has twice its square in cells")
    parser.add_argument("--levels", type=int, default=80)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9, help="timed calls of each contestant, at least 2")
    options = parser.parse_args()
    if unknown := set(options.names) - CASES.keys() - {case.group for case in CASES.values()}:
        parser.error(f"no such program or group: {', '.join(sorted(unknown))}")
    wanted = set(options.names or CASES)
    options.names = [name for name, case in CASES.items() if {name, case.group} & wanted]
    limit_threads(options.threads)
    WORK.mkdir(parents=True, exist_ok=True)
    os.chdir(WORK)  # GT4Py keeps its builds there.
    os.environ.update(
        GT4PY_BUILD_CACHE_LIFETIME="persistent", GT4PY_BUILD_JOBS="0", GT4PY_UNSTRUCTURED_HORIZONTAL_HAS_UNIT_STRIDE="1"
    )
    in_own_process(measure_all, options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
