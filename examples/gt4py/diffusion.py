"""Run icon4py's diffusion for ten steps under GT4Py's DaCe back end and under sdfuse, and compare.

The coefficients have the magnitudes of a mesh of 1 km, but are random, so that a wrong neighbour shows.
"""

import argparse
import sys
import time
from typing import Any

import numpy as np
from gt4py.next.program_processors.runners.dace import make_dace_backend
from icon4py.model.atmosphere.diffusion import diffusion, diffusion_states
from icon4py.model.common.decomposition.definitions import single_node_exchange
from icon4py.model.common.dimension import CellDim, E2C2VDim, EdgeDim, KDim
from icon4py.model.common.grid import states, vertical
from icon4py.model.common.states.prognostic_state import PrognosticState
from torus import EDGE_LENGTH, Torus

import sdfuse.gt4py

STEPS = 10
TOLERANCE = 1e-11
AREA = 0.433 * EDGE_LENGTH**2


def component(mesh: Torus, backend: Any) -> Any:
    levels = vertical.VerticalGridConfig(mesh.grid.num_levels, rayleigh_damping_height=12500.0)
    config = diffusion.DiffusionConfig(
        shear_type=diffusion.TurbulenceShearForcingType.VERTICAL_HORIZONTAL_OF_HORIZONTAL_VERTICAL_WIND
    )
    slope, curvature = (-2 / EDGE_LENGTH, 2 / EDGE_LENGTH), (-1 / AREA, 1 / AREA)
    normals = (f"{kind}_normal_vert_{axis}" for kind in ("primal", "dual") for axis in "xy")
    lengths = (f"inverse_{kind}_lengths" for kind in ("primal_edge", "dual_edge", "vertex_vertex"))
    return diffusion.Diffusion(
        grid=mesh.grid,
        config=config,
        params=diffusion.DiffusionParams(config),
        vertical_grid=vertical.VerticalGrid(levels, *vertical.get_vct_a_and_vct_b(levels, backend)),
        metric_state=mesh.filled(
            diffusion_states.DiffusionMetricState,
            theta_ref_mc=(295, 305),
            wgtfac_c=(0.4, 0.6),
            zd_diffcoef=(0, 1e-4),
            zd_intcoef=(0, 1),
        ),
        interpolation_state=mesh.filled(
            diffusion_states.DiffusionInterpolationState,
            e_bln_c_s=(0.3, 0.36),
            rbf_coeff_1=(-0.3, 0.3),
            rbf_coeff_2=(-0.3, 0.3),
            geofac_div=slope,
            geofac_grg_x=slope,
            geofac_grg_y=slope,
            geofac_n2s=curvature,
        ),
        edge_params=states.EdgeParams(
            tangent_orientation=mesh.field(EdgeDim, low=-1, high=1),
            edge_areas=mesh.field(EdgeDim, low=AREA, high=1.2 * AREA),
            **{name: mesh.field(EdgeDim, low=0.6 / EDGE_LENGTH, high=1 / EDGE_LENGTH) for name in lengths},
            **{name: mesh.field(EdgeDim, E2C2VDim, low=-1, high=1) for name in normals},
        ),
        cell_params=states.CellParams(area=mesh.field(CellDim, low=0.9 * AREA, high=1.1 * AREA)),
        backend=backend,
        exchange=single_node_exchange,
    )


def simulate(backend: Any, side: int, levels: int) -> dict[str, Any]:
    start = time.perf_counter()
    mesh = Torus(side, levels, backend)
    model = component(mesh, backend)
    diagnostics = diffusion_states.initialize_diffusion_diagnostic_state(mesh.grid, backend)
    state = PrognosticState(
        rho=mesh.field(CellDim, KDim, low=0.9, high=1.1),
        w=mesh.field(CellDim, KDim, low=-1, high=1, extra_levels=1),
        vn=mesh.field(EdgeDim, KDim, low=-10, high=10),
        exner=mesh.field(CellDim, KDim, low=0.9, high=1),
        theta_v=mesh.field(CellDim, KDim, low=290, high=310),
    )
    times = []
    for step in range(STEPS):
        model.run(diagnostics, state, dtime=10.0, initial_run=step == 0)
        times.append(time.perf_counter())
    first, best = times[0] - start, min(np.diff(times))
    print(f"{backend.name}: {first:.0f} s to the end of the first step, then {best * 1e3:.1f} ms a step")
    return {name: field.asnumpy() for name, field in (vars(state) | vars(diagnostics)).items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=100, help="the mesh has twice its square in cells")
    parser.add_argument("--levels", type=int, default=80)
    options = parser.parse_args()
    results = simulate(sdfuse.gt4py.backend(), options.side, options.levels)
    reference = make_dace_backend(gpu=False, unstructured_horizontal_has_unit_stride=True)
    expected = simulate(reference, options.side, options.levels)
    errors = {name: np.abs(results[name] - field).max() / np.abs(field).max() for name, field in expected.items()}
    for name, error in errors.items():
        print(f"{name}: differs by {error:.1e} of its largest value")
    return 0 if all(error <= TOLERANCE for error in errors.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
