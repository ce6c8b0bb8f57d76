"""Objects made of ellipsoids, whose projections are known exactly."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._checks import instance, per_axis, real_type, sizes
from ._geometry import Geometry, native_geometry
from ._grid import Grid, native_axes, native_grid


class Ellipsoid(NamedTuple):
    """A uniform ellipsoid. Where ellipsoids overlap, their attenuations add."""

    center: float | Sequence[float]
    """In mm, in array order: (z, y, x)."""
    radii: float | Sequence[float]
    """In mm, in the same order."""
    attenuation: float
    """In 1/mm."""
    axes: ArrayLike | None = None
    """The directions of the three radii, as for a Grid."""


def default_phantom(geometry: Geometry) -> list[Ellipsoid]:
    """A body that suits the geometry's field of view, with inserts and, last, a small dense bead."""
    return [
        Ellipsoid(
            tuple(part.center[::-1]), tuple(part.radii[::-1]), part.attenuation, (part.axes.z, part.axes.y, part.axes.x)
        )
        for part in _core.default_phantom(native_geometry(geometry))
    ]


def project_phantom(phantom: Iterable[Ellipsoid], geometry: Geometry, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Exact line integrals through the middle of each pixel. They are 2-D for a detector of one row."""
    images = _core.project_phantom(_native(phantom), native_geometry(geometry), real_type(dtype))
    return images[:, 0] if geometry.rows == 1 else images


def voxelize(phantom: Iterable[Ellipsoid], grid: Grid, dtype: DTypeLike = np.float32, samples: int = 4) -> NDArray[Any]:
    """Each voxel's mean attenuation, over `samples` points along each of its axes."""
    volume = _core.voxelize(_native(phantom), native_grid(grid), real_type(dtype), sizes("samples", samples)[0])
    return volume.reshape(grid.shape)


def _native(phantom: Iterable[Ellipsoid]) -> list[_core.Ellipsoid]:
    parts = [instance("each part of a phantom", part, Ellipsoid) for part in phantom]
    return [
        _core.Ellipsoid(
            per_axis("center", part.center, 3)[::-1],
            per_axis("radii", part.radii, 3)[::-1],
            per_axis("attenuation", part.attenuation, 1)[0],
            native_axes(part.axes),
        )
        for part in parts
    ]
