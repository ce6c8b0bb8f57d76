"""The voxels of a volume."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _conversions, _core
from ._checks import instance, per_axis, real_array, refuse, sizes
from ._geometry import Geometry, detector_shape, native_geometry

_UPRIGHT = ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0), (1.0, 0.0, 0.0))


class Grid:
    """A box of voxels, or in 2-D a rectangle of them in the plane z = 0. An immutable value.

    `grid[10:20]` or `grid[:, 5:50, 5:50]` is the grid of that part of the volume, where it lies.

    Args:
        shape: (nz, ny, nx), or (ny, nx). A single number is a cube.
        voxel: The pitch in mm: one number, or one for each axis in the same order.
        center: Where the middle of the grid is, in mm and in the same order.
        axes: For an oblique grid, the directions in which the array's three indices grow: three unit vectors at right
            angles, each as (x, y, z).
    """

    __slots__ = ("_native", "_ndim")

    def __init__(
        self,
        shape: int | Sequence[int],
        voxel: float | Sequence[float] = 1.0,
        center: float | Sequence[float] = 0.0,
        axes: ArrayLike | None = None,
    ) -> None:
        counts = sizes("shape", shape) * (1 if np.iterable(shape) else 3)
        if len(counts) not in (2, 3):
            refuse("shape", "(nz, ny, nx) or (ny, nx)", shape, ValueError)
        self._ndim = len(counts)
        pitches, middle = per_axis("voxel", voxel, self._ndim), per_axis("center", center, self._ndim)
        if self._ndim == 2:
            counts, pitches, middle = [1, *counts], [min(pitches), *pitches], [0, *middle]
        self._native = _core.Grid(counts, pitches, middle, native_axes(axes))

    @classmethod
    def from_astra(cls, vol_geom: Mapping[str, Any]) -> "Grid":
        """From `astra.create_vol_geom`, in 2-D or 3-D."""
        return cls._wrap(*_conversions.astra_grid(vol_geom))

    @classmethod
    def from_tigre(cls, geo: Any, angles: ArrayLike | None = None) -> "Grid":
        """The grid for `Geometry.from_tigre` with the same arguments."""
        return cls._wrap(_conversions.tigre_setup(geo, angles).grid)

    @classmethod
    def from_mirt(cls, cg: Any, ig: Any) -> "Grid":
        """The grid for `Geometry.from_mirt` with the same arguments."""
        return cls._wrap(_conversions.mirt_setup(cg, ig).grid)

    @classmethod
    def from_ufo(cls, shape: int | Sequence[int], pixel: float | Sequence[float] = 1.0, **properties: Any) -> "Grid":
        """The grid for `Geometry.from_ufo` with the same arguments."""
        return cls._wrap(_core.from_ufo(_conversions.ufo_parameters(detector_shape(shape, 0), pixel, properties)).grid)

    @classmethod
    def _wrap(cls, native: _core.Grid, ndim: int = 3) -> "Grid":
        axes = native.axes
        return cls(native.shape[-ndim:], native.voxel[-ndim:], native.center[-ndim:], (axes.z, axes.y, axes.x))

    @property
    def ndim(self) -> int:
        return self._ndim

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape[-self._ndim :])

    @property
    def voxel(self) -> tuple[float, ...]:
        return tuple(self._native.voxel[-self._ndim :])

    @property
    def center(self) -> tuple[float, ...]:
        return tuple(self._native.center[-self._ndim :])

    @property
    def axes(self) -> tuple[tuple[float, ...], ...]:
        axes = self._native.axes
        return tuple(axes.z), tuple(axes.y), tuple(axes.x)

    def __getitem__(self, parts: slice | tuple[slice, ...]) -> "Grid":
        slices = parts if isinstance(parts, tuple) else (parts,)
        if len(slices) > self._ndim or not all(isinstance(part, slice) and part.step in (None, 1) for part in slices):
            refuse("a part of a grid", f"up to {self._ndim} slices with no step", parts, IndexError)
        native = self._native
        for axis, part in enumerate(slices, 3 - self._ndim):
            native = native.part(axis, *part.indices(native.shape[axis])[:2])
        return Grid._wrap(native, self._ndim)

    def __eq__(self, other: object) -> bool:
        return self._arguments() == other._arguments() if isinstance(other, Grid) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._arguments())

    def __reduce__(self) -> tuple[Any, ...]:
        return Grid, self._arguments()

    def __repr__(self) -> str:
        axes = "" if self.axes == _UPRIGHT else f", axes={self.axes}"
        return f"Grid(shape={self.shape}, voxel={self.voxel}, center={self.center}{axes})"

    def _arguments(self) -> tuple[Any, ...]:
        return self.shape, self.voxel, self.center, self.axes


def native_grid(grid: Grid) -> _core.Grid:
    return instance("grid", grid, Grid)._native


def native_axes(axes: ArrayLike | None) -> _core.Axes:
    directions = real_array("axes", _UPRIGHT if axes is None else axes)
    if directions.shape != (3, 3):
        raise ValueError(f"axes must have shape (3, 3), got {directions.shape}")
    return _core.Axes(*directions.tolist()[::-1])


def default_grid(geometry: Geometry, voxel: float | Sequence[float] | None = None) -> Grid:
    """The grid that is centred on the origin and covers the field of view. It is 2-D for a detector of one row.

    Args:
        geometry: The scan.
        voxel: The pitch in mm. By default, one pixel at the axis.
    """
    native = native_geometry(geometry)
    ndim = 2 if geometry.rows == 1 else 3
    pitches = None if voxel is None else per_axis("voxel", voxel, ndim)
    grid = _core.default_grid(native, pitches and [min(pitches), *pitches][-3:])
    return Grid._wrap(grid, ndim if grid.shape[0] == 1 and grid.center[0] == 0 else 3)
