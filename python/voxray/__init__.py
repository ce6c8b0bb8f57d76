"""X-ray CT reconstruction and projection.

Lengths are in mm, angles in degrees and volumes in 1/mm. Volumes are [z][y][x], projections [view][row][column], and
every size, pitch or centre given as a tuple is in that order.
"""

from . import _core
from ._corrections import CorrectionReport, correct, crop_and_bin
from ._execution import Device, VoxrayWarning, devices, release_memory
from ._fbp import Weighting, backproject, fbp, weighting
from ._geometry import Geometry
from ._grid import Grid, default_grid
from ._phantom import Ellipsoid, default_phantom, project_phantom, voxelize
from ._projector import AdjointProjector, Projector
from ._streaming import StreamingReconstructor

__version__ = _core.version

__all__ = [
    "AdjointProjector",
    "CorrectionReport",
    "Device",
    "Ellipsoid",
    "Geometry",
    "Grid",
    "Projector",
    "StreamingReconstructor",
    "VoxrayWarning",
    "Weighting",
    "backproject",
    "correct",
    "crop_and_bin",
    "default_grid",
    "default_phantom",
    "devices",
    "fbp",
    "project_phantom",
    "release_memory",
    "voxelize",
    "weighting",
]
