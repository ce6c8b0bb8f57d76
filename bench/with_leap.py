"""LEAP's side of each row. Its matched pair uses separable footprints; `backproject` and `fbp` are voxel-driven."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from leapctype import TV, filterSequence, tomographicModels

from rows import ITERATIONS, SOLVERS, SUBSETS, Row, Workload


def _model(work: Workload, slices: int, rows: int) -> Any:
    model = tomographicModels()
    model.set_gpu(0)
    model.print_warnings = model.print_cost = False
    columns = work.detector[-1]
    detector = (work.views, rows, columns, work.pixel, work.pixel)
    orbit = ((rows - 1) / 2, (columns - 1) / 2, work.angles_deg.astype(np.float32))
    distances = (work.source_to_axis, 2 * work.source_to_axis)
    height = 1.0
    if work.tilt_deg:
        source, center, u, v = (part.astype(np.float32) for part in np.split(work.geometry.vectors, 4, axis=1))
        model.set_modularbeam(*detector, source, center, v / work.pixel, u / work.pixel)
    elif not work.cone:
        model.set_parallelbeam(*detector, *orbit)
    elif len(work.volume) == 2:
        model.set_fanbeam(*detector, *orbit, *distances)
        height = work.pixel
    else:
        model.set_conebeam(*detector, *orbit, *distances, tiltAngle=work.roll_deg)
    if work.arc:
        model.set_curvedDetector()
    model.set_volume(work.volume[-1], work.volume[-2], slices, 1.0, height, offsetZ=work.lift)
    model.set_diameterFOV(2.0 * max(work.volume))  # Or it leaves out the corners, which the others compute.
    return model


def _solver(model: Any, method: str) -> Callable[[Any, Any], Any]:
    """Least squares are left unbounded, as voxray's are: a bound costs LEAP a third projection in each iteration."""
    if method in ("sart", "mlem"):
        return partial(model.SART if method == "sart" else model.OSEM, numIter=ITERATIONS, numSubsets=SUBSETS)
    if method == "sirt":
        return partial(model.SIRT, numIter=ITERATIONS)
    filters = None
    if method == "tv":
        model.set_numTVneighbors(6)
        filters = filterSequence(1.0)
        filters.append(TV(model, delta=1e-4, p=1.0))
    return partial(model.RLS, numIter=ITERATIONS, filters=filters, nonnegativityConstraint=False)


def prepare(row: Row, data: Any, out: Any) -> Callable[[], object] | None:
    if row.operation == "interpolated":
        return None
    work = row.workload
    volume, views = (data, out) if row.is_forward else (out, data)
    volume, views = volume.reshape(-1, *work.volume[-2:]), views.reshape(work.views, -1, work.detector[-1])
    model = _model(work, volume.shape[0], views.shape[1])
    model.set_projector("VD" if row.operation in ("backproject", "fbp", "sirt") else "SF")
    if row.operation in SOLVERS:
        solve, start = _solver(model, row.operation), torch.ones if row.operation == "mlem" else torch.zeros
        # Its solvers are fastest on tensors that lie on the GPU.
        return lambda: solve(torch.from_numpy(views).cuda(), start(volume.shape, device="cuda")).cpu()
    call = {"fbp": model.FBP, "project": model.project, "gradient": model.FBP_adjoint}.get(
        row.operation, model.backproject
    )
    return lambda: call(views, volume)
