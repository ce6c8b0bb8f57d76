"""Finding the rotation axis from the projections."""

import json
from typing import Any, NamedTuple

from . import _arrays, _core, _jobs
from ._arrays import Array
from ._checks import configure, instance, name_of
from ._execution import execution
from ._geometry import Geometry

_FINDABLE = {"axis_column": "axis_column", "axis_roll": "axis_roll_deg", "axis_tilt": "axis_tilt_deg"}


class Alignment(NamedTuple):
    """What `align` found."""

    geometry: Geometry
    """With the values that were found, and the nominal ones for the rest."""
    axis_column: float
    axis_roll_deg: float
    axis_tilt_deg: float
    found: frozenset[str]
    """Which of those three the data showed."""
    sense: str
    """Of rotation: "assumed" where the data does not show it, "confirmed", or "reversed" in `geometry`."""


def align(scan: _jobs.Path | Array, geometry: Geometry | None = None, **settings: Any) -> Alignment:
    """Finds the axis column, its roll and the sense of rotation. With too little structure in the data, it warns.

    Args:
        scan: A scan on disk, or an array of line integrals.
        geometry: For an array: a circular scan, whose axis is the starting guess.
        settings: For a scan on disk, the arguments of `reconstruct`. For an array, `device`; `axis_column=False`,
            `axis_roll=False` or `direction=False` to keep the geometry's; and `axis_tilt=True` to look for that too.
    """
    if _jobs.is_path(scan):
        _jobs.refuse_beside_path(geometry=geometry)
        progress = settings.pop("progress", None)
        return _from_job(_jobs.run(_core.align_job, scan, settings, None, progress))
    _, data = _arrays.take("line_integrals", scan)
    nominal = instance("geometry", geometry, Geometry)._native
    limits = execution(settings.pop("device", None))
    result = _core.align(_arrays.ready(data), nominal, configure(_core.AlignOptions(), **settings), limits)
    aligned = Geometry(result.geometry)
    column, roll, tilt = (getattr(aligned, name) for name in _FINDABLE.values())
    found = frozenset(name for stem, name in _FINDABLE.items() if getattr(result, f"found_{stem}"))
    return Alignment(aligned, column, roll, tilt, found, name_of(result.sense))


def _from_job(result: _core.JobResult) -> Alignment:
    report = json.loads(result.json)
    assert result.geometry is not None
    column, roll, tilt = (report.get(name, 0.0) for name in _FINDABLE.values())
    found = frozenset(name for name in _FINDABLE.values() if report["found"][name])
    unchanged = "confirmed" if report["found"]["direction"] else "assumed"
    sense = "reversed" if report.get("direction") == "reversed" else unchanged
    return Alignment(Geometry(result.geometry), column, roll, tilt, found, sense)
