"""What the command does, as functions. Settings are keywords with the command's names, listed in docs/settings.md."""

import json
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._checks import refuse
from ._geometry import Geometry
from ._grid import Grid

Path = str | os.PathLike[str]
Progress = Callable[[str, float], None]


class Scan(NamedTuple):
    """A corrected and aligned scan, in the order that `fbp` takes it."""

    line_integrals: NDArray[Any]
    geometry: Geometry
    grid: Grid


def reconstruct(scan: Path, output: Path | None = None, *, progress: Progress | None = None, **settings: Any) -> Any:
    """Reads, corrects, aligns and reconstructs a scan, as `voxray reconstruct` does.

    Args:
        scan: A folder, a scan.toml, a vendor's metadata file, an HDF5 file or a multi-page TIFF.
        output: Streams the volume to disk, in the format that the name's ending picks.
        progress: Called with the task in hand and the fraction of it that is done.
        settings: Such as `axis_column=1011.5`, `size=(64, 512, 512)`, `slices=slice(10, 20)` or `method="cgls"`.

    Returns:
        The volume as a NumPy array; or with `output`, the report that `--json` prints, as a dictionary.
    """
    result = run(_core.reconstruct_job, scan, settings, output, progress)
    return result.array() if output is None else json.loads(result.json)


def load(scan: Path, *, progress: Progress | None = None, **settings: Any) -> Scan:
    """The line integrals, geometry and grid that `reconstruct` would use, for methods of your own."""
    result = run(_core.load_job, scan, settings, None, progress)
    line_integrals, geometry, grid = result.array(), result.geometry, result.grid
    assert line_integrals is not None and geometry is not None and grid is not None
    return Scan(line_integrals, Geometry(geometry), Grid._wrap(grid))


def info(scan: Path, **settings: Any) -> dict[str, Any]:
    """What `voxray info --json` prints: what was found, where each value came from, and the memory plan."""
    return dict(json.loads(run(_core.info_job, scan, settings).json))


def preview(scan: Path, output: Path, *, progress: Progress | None = None, **settings: Any) -> dict[str, Any]:
    """Writes a PNG of three orthogonal slices, and returns the report."""
    return dict(json.loads(run(_core.preview_job, scan, settings, output, progress).json))


def simulate(output: Path, *, progress: Progress | None = None, **settings: Any) -> dict[str, Any]:
    """Writes a scan of an analytic phantom, and returns the report."""
    return dict(json.loads(run(_core.simulate_job, "", settings, output, progress).json))


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def refuse_beside_path(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(f"{name} goes with an array of line integrals; describe a scan on disk by its settings")


def run(
    job: Callable[..., _core.JobResult],
    scan: Path,
    settings: dict[str, Any],
    output: Path | None = None,
    progress: Progress | None = None,
) -> _core.JobResult:
    if progress is not None and not callable(progress):
        refuse("progress", "a function", progress)
    pairs = [(name, _text(name, value)) for name, value in settings.items() if value is not None]
    return job(_path("scan", scan), pairs, "" if output is None else _path("output", output), progress)


def _path(name: str, value: Path) -> str:
    if not is_path(value) or "\0" in os.fsdecode(value):
        refuse(name, "a path", value)
    return os.path.expanduser(os.fsdecode(value))


def _text(name: str, value: Any) -> str:
    """A setting as it would be typed on the command line."""
    if is_path(value):
        return _path(name, value)
    if isinstance(value, type):
        return np.dtype(value).name
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, slice):
        ends = (value.start, value.stop) if value.step is None else (value.start, value.stop, value.step)
        return ":".join("" if end is None else _text(name, end) for end in ends)
    if isinstance(value, range) and name in ("views", "slices"):
        return _text(name, slice(value.start, value.stop, value.step))
    if isinstance(value, list | tuple | range):
        separator = ":" if name in ("window", "bounds") else ","
        return separator.join("" if each is None else _text(name, each) for each in value)
    return str(value)
