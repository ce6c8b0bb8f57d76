"""The rows that write a volume. Both sides reconstruct it with voxray, so only the writing differs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import plain_files
import voxray as vx
from contest import ALIKE, Contest, Peer, Run
from scan import Scan, settings_of
from timing import BRIEF, TOLERANCE, empty, median_ms

ROUNDED = 1e-3  # The tolerance where a few voxels may round the other way.
LIBRARIES = {"/": "tifffile", ".tif": "tifffile", ".h5": "h5py", ".zarr": "TensorStore", ".nii": "NiBabel"}
WITH_PREVIEW = ".npy and a preview"  # In the other rows, only voxray draws one.

# The output's ending, its settings, and how far the two sides may differ.
WRITERS: dict[str, tuple[str, dict[str, str], float]] = {
    **{"TIFF slices" if ending == "/" else ending: (ending, {}, TOLERANCE) for ending in plain_files.WRITERS},
    WITH_PREVIEW: (".npy", {}, TOLERANCE),
    **{
        f"{dtype} slices": ("/", {"dtype": dtype}, ROUNDED)
        for dtype in ("float16", "uint8", "uint16", "int16", "uint32", "float64")
    },
    "uint16 slices, window in 1/mm": ("/", {"dtype": "uint16", "window": "0:0.01"}, ROUNDED),
    "uint16 slices, percentiles": ("/", {"dtype": "uint16", "window": "0.2%:99.8%"}, ALIKE),
}


def contest(name: str, scan: Scan) -> Contest:
    ending, settings, tolerance = WRITERS[name]
    output = f"{scan.scratch}/v{ending}"
    reconstruct = partial(vx.reconstruct, scan.counts, precision="float32", **settings_of(scan.work))

    def time(write: Callable[[], object]) -> Run:
        return Run(median_ms(write, partial(empty, scan.scratch), BRIEF), plain_files.middle_slice(Path(output)))

    def theirs() -> None:
        volume = reconstruct()
        plain_files.write(output, volume, **settings)
        if name == WITH_PREVIEW:
            plain_files.write_preview(scan.scratch / "v.png", volume)

    library = "NumPy, Pillow" if name == WITH_PREVIEW else LIBRARIES.get(ending, "NumPy")
    peer = Peer(library, partial(time, theirs), tolerance)
    return Contest(partial(time, lambda: reconstruct(output, **settings)), [peer])
