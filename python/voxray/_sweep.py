"""One slice for each value of a parameter."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _core, _jobs
from ._arrays import Array
from ._checks import configure, instance, real_list
from ._execution import execution
from ._fbp import grid_for
from ._geometry import Geometry, native_geometry
from ._grid import Grid, native_grid


class Sweep(NamedTuple):
    """What `sweep` made."""

    images: Array
    """[value][y][x]; None when they went to an `output`."""
    values: NDArray[np.float64]
    scores: NDArray[np.float64]
    """Higher is sharper. They compare with one another only."""
    best: float
    """The value of the sharpest image."""


def sweep(
    scan: _jobs.Path | Array,
    geometry: Geometry | None = None,
    grid: Grid | None = None,
    *,
    parameter: str,
    values: ArrayLike | str,
    **settings: Any,
) -> Sweep:
    """Reconstructs one slice for each value of a parameter, and scores its sharpness.

    Args:
        scan: A scan on disk, or an array of line integrals.
        geometry: For an array.
        grid: For an array. Its middle slice is used.
        parameter: Such as "axis_column", "axis_roll", "cutoff", "z", or one of UFO's seventeen.
        values: The numbers to try; for a scan on disk, also "START:STOP:STEP".
        settings: For a scan on disk, the arguments of `reconstruct`. For an array, `filter`, `cutoff`, `padding`,
            `border`, `precision` and `device`, as for `fbp`.
    """
    instance("parameter", parameter, str)
    if _jobs.is_path(scan):
        _jobs.refuse_beside_path(geometry=geometry, grid=grid)
        output, progress = settings.pop("output", None), settings.pop("progress", None)
        settings |= {"parameter": parameter, "range": values}
        result = _jobs.run(_core.sweep_job, scan, settings, output, progress)
        report = json.loads(result.json)
        return Sweep(result.array(), np.array(report["values"], float), np.array(report["scores"]), report["best"])

    kind, data = _arrays.take("line_integrals", scan)
    geometry = instance("geometry", geometry, Geometry)
    grid = grid_for(data, geometry) if grid is None else grid
    rays, voxels, tried = native_geometry(geometry), native_grid(grid), real_list("values", values)
    if not tried:
        raise ValueError("values is empty; give at least one")
    limits = execution(settings.pop("device", None))
    options = configure(_core.FbpOptions(), **settings)
    images = _arrays.result_for(kind, data, (len(tried), *grid.shape[-2:]))
    with _arrays.writing(images) as target:
        scores = _core.sweep(
            _arrays.ready(data), rays, geometry._ufo, voxels, options, parameter, tried, target, limits
        )
    return Sweep(images, np.array(tried), np.array(scores.sharpness), tried[scores.best])
