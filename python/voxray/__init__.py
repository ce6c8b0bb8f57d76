"""X-ray CT reconstruction and projection.

Lengths are in mm, angles in degrees and volumes in 1/mm. Volumes are [z][y][x], projections [view][row][column], and
every size, pitch or centre given as a tuple is in that order.
"""

from . import _core
from ._execution import Device, VoxrayWarning, devices, release_memory
from ._fbp import backproject, fbp
from ._geometry import Geometry
from ._grid import Grid, default_grid
from ._projector import AdjointProjector, Projector

__version__ = _core.version

__all__ = [
    "AdjointProjector",
    "Device",
    "Geometry",
    "Grid",
    "Projector",
    "VoxrayWarning",
    "backproject",
    "default_grid",
    "devices",
    "fbp",
    "release_memory",
]
