"""ASTRA's side of each row. It takes projections as [row][view][column]; the data are noise, so a reshape serves."""

from collections.abc import Callable
from typing import Any

import astra
import numpy as np

from rows import ITERATIONS, Row, Workload

ALGORITHMS = {"fbp": "FDK_CUDA", "sirt": "SIRT3D_CUDA", "cgls": "CGLS3D_CUDA"}


def geometries(work: Workload) -> tuple[Any, Any]:
    """A batch of parallel-beam slices is a stack."""
    nz, ny, nx = (*(work.batch or (1,)), *work.volume)[-3:]
    rows, columns = (*(work.batch or (1,)), *work.detector)[-2:]
    volume = astra.create_vol_geom(ny, nx, nz, -nx / 2, nx / 2, -ny / 2, ny / 2, work.lift - nz / 2, work.lift + nz / 2)
    if not work.is_plain:
        return astra.create_proj_geom("cone_vec", rows, columns, work.geometry.vectors), volume
    shared = (work.pixel, work.pixel, rows, columns, np.radians(work.angles_deg))
    if work.cone:
        return astra.create_proj_geom("cone", *shared, work.source_to_axis, work.source_to_axis), volume
    return astra.create_proj_geom("parallel3d", *shared), volume


def algorithm(module: Any, kind: str, scan: Any, grid: Any, data: Any, out: Any, iterations: int = 1) -> None:
    ids = [module.link("-sino", scan, data), module.link("-vol", grid, out)]
    handle = astra.algorithm.create({"type": kind, "ProjectionDataId": ids[0], "ReconstructionDataId": ids[1]})
    astra.algorithm.run(handle, iterations)
    astra.algorithm.delete(handle)
    module.delete(ids)


def slice_geometries(work: Workload) -> tuple[Any, Any]:
    shared = (work.pixel, work.detector[0], np.radians(work.angles_deg))
    distances = (work.source_to_axis, work.source_to_axis) if work.cone else ()
    scan = astra.create_proj_geom("fanflat" if work.cone else "parallel", *shared, *distances)
    return scan, astra.create_vol_geom(*work.volume)


def _slices(row: Row, data: Any, out: Any) -> Callable[[], object]:
    work = row.workload
    scan, grid = slice_geometries(work)
    projector = astra.create_projector("cuda", scan, grid)
    pairs = list(zip(data, out, strict=True)) if work.batch else [(data, out)]
    if row.operation == "fbp":
        return lambda: [algorithm(astra.data2d, "FBP_CUDA", scan, grid, *pair) for pair in pairs]  # type: ignore[func-returns-value]
    direct = astra.projector.direct_FP if row.is_forward else astra.projector.direct_BP
    return lambda: [direct(projector, source, out=target) for source, target in pairs]


def prepare(row: Row, data: Any, out: Any) -> Callable[[], object] | None:
    work = row.workload
    if work.arc or row.operation in ("adjoint", "gradient", "interpolated", "sart", "mlem", "tv"):
        return None
    if len(work.volume) == 2 and (work.cone or not work.batch):
        return _slices(row, data, out)
    if row.operation == "fbp" and not work.cone:
        return None
    scan, grid = geometries(work)
    if row.operation in ALGORITHMS:
        views, kind = data.reshape(astra.geom_size(scan)), ALGORITHMS[row.operation]
        return lambda: algorithm(astra.data3d, kind, scan, grid, views, out, 1 if kind == "FDK_CUDA" else ITERATIONS)
    projector = astra.create_projector("cuda3d", scan, grid)
    if row.is_forward:
        return lambda: astra.projector3d.direct_FP(projector, data, out=out.reshape(astra.geom_size(scan)))
    return lambda: astra.projector3d.direct_BP(projector, data.reshape(astra.geom_size(scan)), out=out)
