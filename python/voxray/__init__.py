"""X-ray CT reconstruction and projection.

Lengths are in mm, angles in degrees and volumes in 1/mm. Volumes are [z][y][x], projections [view][row][column], and
every size, pitch or centre given as a tuple is in that order.
"""

from . import _core
from ._align import Alignment, align
from ._corrections import CorrectionReport, correct, crop_and_bin
from ._execution import Device, VoxrayWarning, devices, release_memory
from ._fbp import Weighting, backproject, fbp, weighting
from ._geometry import Geometry
from ._grid import Grid, default_grid
from ._jobs import Scan, info, load, preview, reconstruct, simulate
from ._phantom import Ellipsoid, default_phantom, project_phantom, voxelize
from ._projector import AdjointProjector, Projector
from ._solve import Iterate, SolveReport, solve
from ._streaming import StreamingReconstructor
from ._sweep import Sweep, sweep

__version__ = _core.version

__all__ = [
    "AdjointProjector",
    "Alignment",
    "CorrectionReport",
    "Device",
    "Ellipsoid",
    "Geometry",
    "Grid",
    "Iterate",
    "Projector",
    "Scan",
    "SolveReport",
    "StreamingReconstructor",
    "Sweep",
    "VoxrayWarning",
    "Weighting",
    "align",
    "backproject",
    "correct",
    "crop_and_bin",
    "default_grid",
    "default_phantom",
    "devices",
    "fbp",
    "info",
    "load",
    "preview",
    "project_phantom",
    "reconstruct",
    "release_memory",
    "simulate",
    "solve",
    "sweep",
    "voxelize",
    "weighting",
]
