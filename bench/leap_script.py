"""What a user of LEAP would write for each of voxray's commands: python leap_script.py TASK [ARGUMENT...]

Each task reads no more of the scan than voxray does.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from plain_files import binned, each, line_integrals, views_in, write


def _load(files: list[Path], white_level: str, read: Callable[[Path], Any] = tifffile.imread) -> Any:
    views: Any = np.empty((len(files), *read(files[0]).shape), np.float32)
    each(lambda k: line_integrals(read(files[k]), float(white_level), views[k]), range(len(files)))
    return views


def _model(views: Any) -> Any:
    """The geometry of the benchmark, with a voxel for each pixel."""
    sys.modules["torch"] = None  # type: ignore[assignment]  # LEAP would take seconds to import it, and not use it.
    from leapctype import tomographicModels

    model = tomographicModels()
    model.print_warnings = False
    count, rows, n = views.shape
    angles = np.linspace(0, 360, count, endpoint=False, dtype=np.float32)
    model.set_conebeam(count, rows, n, 2.0, 2.0, (rows - 1) / 2, (n - 1) / 2, angles, 2.5 * n, 5.0 * n)
    model.set_volume(n, n, rows, 1.0, 1.0)
    model.set_projector("VD")
    model.set_rampFilter(12)
    return model


def _aligned(views: Any) -> Any:
    model = _model(views)
    model.find_centerCol(views)
    model.set_tiltAngle(model.estimate_tilt(views))
    return model


def _draw(file: str | Path, image: Any) -> None:
    low, high = (np.percentile(image[::4, ::4], percent) for percent in (0.2, 99.8))
    Image.fromarray(np.clip((image - low) * (255 / (high - low)), 0, 255).astype(np.uint8)).save(file, compress_level=1)


def reconstruct(scan: str, white_level: str, output: str) -> None:
    views = _load(views_in(Path(scan)), white_level)
    write(output, _aligned(views).FBP(views))


def align(scan: str, white_level: str) -> None:
    model = _aligned(_load(views_in(Path(scan))[::8], white_level))
    print(json.dumps({"axis_column": model.get_centerCol(), "axis_roll_deg": model.get_tiltAngle()}))


def preview(scan: str, white_level: str, output: str) -> None:
    views = _load(views_in(Path(scan))[::2], white_level, lambda file: binned(tifffile.imread(file)))
    model = _model(views)
    _draw(output, np.hstack([model.FBP_slice(views, coord=axis).squeeze() for axis in "xyz"]))


def sweep(scan: str, white_level: str, output: str, columns: str) -> None:
    """LEAP's own `parameter_sweep` is this loop, but imports Matplotlib and takes long over a score."""
    files = views_in(Path(scan))
    middle = len(tifffile.memmap(files[0], mode="r")) // 2
    views = _load(files, white_level, lambda file: tifffile.memmap(file, mode="r")[middle - 2 : middle + 4])
    model = _model(views)
    model.set_centerRow(1.5)
    model.set_numZ(1)
    model.set_offsetZ(0.5)
    slices = []
    for column in range(*map(int, columns.split(":"))):
        model.set_centerCol(column)
        slices.append(model.FBP(views)[0])
    tifffile.imwrite(output, np.array(slices))
    _draw(Path(output).with_suffix(".png"), np.hstack([image[::4, ::4] for image in slices]))


if __name__ == "__main__":
    {task.__name__: task for task in (reconstruct, align, preview, sweep)}[sys.argv[1]](*sys.argv[2:])
