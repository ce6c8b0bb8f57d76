"""Where the source and every pixel are in each view."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _conversions, _core
from ._checks import choice, configure, instance, name_of, per_axis, real_array, real_list, refuse, sizes

Beam = Literal["cone", "parallel"]
Detector = Literal["flat", "arc"]

_MOST_PRINTED = 24
_PARALLEL_KEYWORDS = ("pixel", "axis_column", "central_row", "axis_roll_deg", "axis_tilt_deg", "axis_offset")
_CONE_KEYWORDS = ("source_to_axis", "source_to_detector", *_PARALLEL_KEYWORDS, "detector")


def _described(name: str, doc: str) -> Any:
    def get(self: "Geometry") -> Any:
        return self._description()[1].get(name)

    return property(get, doc=f"{doc} None where the geometry was not described by it.")


class Geometry:
    """The rays of a scan. An immutable value: make one with `cone`, `parallel` or one of the `from_` methods.

    Geometries are equal when their rays are. `geometry[::2]`, `geometry[[3, 0]]` or a boolean mask selects views.
    """

    __slots__ = ("_native", "_ufo")

    def __init__(self, native: _core.Geometry, ufo: _core.UfoParameters | None = None) -> None:
        if not isinstance(native, _core.Geometry):
            raise TypeError("make a Geometry with Geometry.cone, Geometry.parallel or Geometry.from_vectors")
        self._native = native
        self._ufo = ufo  # What `from_ufo` was given, for a sweep to vary.

    @classmethod
    def cone(
        cls,
        angles_deg: ArrayLike,
        shape: int | Sequence[int],
        *,
        source_to_axis: float,
        source_to_detector: float,
        pixel: float | Sequence[float] = 1.0,
        axis_column: float | None = None,
        central_row: float | None = None,
        axis_roll_deg: float = 0,
        axis_tilt_deg: float = 0,
        axis_offset: float = 0,
        detector: Detector = "flat",
    ) -> "Geometry":
        """A circular cone-beam scan about the z axis; with one row, a fan beam.

        Args:
            angles_deg: The angle of each view.
            shape: The detector's (rows, columns). A single number is one row of that many columns.
            source_to_axis: In mm.
            source_to_detector: In mm.
            pixel: The pitch in mm: one number, or (between rows, between columns).
            axis_column: The column on which the central ray lands. The middle by default.
            central_row: The row on which the central ray lands. The middle by default.
            axis_roll_deg: Turns the detector in its plane, about the central ray.
            axis_tilt_deg: Lifts the beam out of the plane of rotation, for laminography.
            axis_offset: Moves the axis away from the central ray, in mm towards higher columns.
            detector: "flat", or "arc" for a cylinder about the source.
        """
        scan = configure(
            _circular(angles_deg, shape, pixel, axis_column, central_row, axis_roll_deg, axis_tilt_deg, axis_offset),
            source_to_axis=source_to_axis,
            source_to_detector=source_to_detector,
            detector=detector,
        )
        return cls(_core.Geometry.cone(scan))

    @classmethod
    def parallel(
        cls,
        angles_deg: ArrayLike,
        shape: int | Sequence[int],
        *,
        pixel: float | Sequence[float] = 1.0,
        axis_column: float | None = None,
        central_row: float | None = None,
        axis_roll_deg: float = 0,
        axis_tilt_deg: float = 0,
        axis_offset: float = 0,
    ) -> "Geometry":
        """A parallel-beam scan about the z axis. The arguments are those of `cone`."""
        scan = _circular(angles_deg, shape, pixel, axis_column, central_row, axis_roll_deg, axis_tilt_deg, axis_offset)
        return cls(_core.Geometry.parallel(scan))

    @classmethod
    def from_vectors(
        cls, vectors: ArrayLike, shape: int | Sequence[int], beam: Beam = "cone", detector: Detector = "flat"
    ) -> "Geometry":
        """Any pose in each view.

        Args:
            vectors: Twelve numbers per view, as (x, y, z) in mm: the source (for a parallel beam, the direction of
                the rays), the detector's centre, the column step and the row step.
            shape: The detector's (rows, columns).
            beam: "cone" or "parallel".
            detector: "flat" or "arc".
        """
        rows = real_array("vectors", vectors)
        if rows.size and rows.shape[1:] not in ((12,), (4, 3)):
            raise ValueError(f"vectors must have shape (views, 12), got {rows.shape}")
        rows = rows.reshape(-1, 12)
        kinds = choice("beam", beam, _core.Beam), choice("detector", detector, _core.Detector)
        return cls(_core.Geometry.from_vectors(rows, detector_shape(shape, len(rows)), *kinds))

    @classmethod
    def helical(
        cls, angles_deg: ArrayLike, shape: int | Sequence[int], *, pitch: float, **cone_arguments: Any
    ) -> "Geometry":
        """A cone beam that rises along z by `pitch` mm for every 360 degrees, and passes the origin half-way.

        The other arguments are those of `cone`.
        """
        scan = cls.cone(angles_deg, shape, **cone_arguments)._native.circular
        assert scan is not None
        return cls(_core.helical(scan, per_axis("pitch", pitch, 1)[0], _core.Beam.cone))

    @classmethod
    def from_matrices(cls, matrices: ArrayLike, shape: int | Sequence[int], pixel: float | None = None) -> "Geometry":
        """A projection matrix for each view. The origin must lie in front of the source.

        Args:
            matrices: 3 x 4, taking (x, y, z, 1) in mm to (column, row, 1) up to scale; or 2 x 3 in 2-D.
            shape: The detector's (rows, columns).
            pixel: The pitch of the columns in mm, which places the detector. By default it passes through the origin.
        """
        stack = real_array("matrices", matrices)
        planar = stack.shape[-2:] == (2, 3)
        stack = _conversions.per_view("matrices", stack, *((2, 3) if planar else (3, 4)))
        rows, columns = detector_shape(shape, len(stack))
        pitch = None if pixel is None else per_axis("pixel", pixel, 2)[1]
        if not planar:
            return cls(_core.from_matrices(stack.reshape(-1, 12), [rows, columns], pitch))
        if rows != 1:
            refuse("shape", "one row for 2 x 3 matrices", shape, ValueError)
        return cls(_core.from_planar_matrices(stack.reshape(-1, 6), columns, pitch))

    @classmethod
    def from_astra(cls, proj_geom: Mapping[str, Any]) -> "Geometry":
        """From `astra.create_proj_geom`. ASTRA's 3-D projections are [row][view][column]: swap the first two axes."""
        return cls(_conversions.astra_geometry(proj_geom))

    @classmethod
    def from_tigre(cls, geo: Any, angles: ArrayLike | None = None) -> "Geometry":
        """From TIGRE's Python geometry, or a dictionary of its fields, and its angles or Euler angles in radians."""
        return cls(_conversions.tigre_setup(geo, angles).geometry)

    @classmethod
    def from_rtk(
        cls,
        file: str | os.PathLike[str],
        shape: int | Sequence[int],
        pixel: float | Sequence[float],
        origin: Sequence[float] | None = None,
    ) -> "Geometry":
        """From RTK's XML file. RTK's point (x, y, z) is (x, -z, y) here.

        Args:
            file: The geometry file.
            shape: The detector's (rows, columns).
            pixel: The spacing of the projections, in the same order.
            origin: Where their first pixel is, in mm and in the same order. By default they are centred.
        """
        first = None if origin is None else per_axis("origin", origin, 2)
        return cls(_core.from_rtk(os.fspath(file), detector_shape(shape, 0), per_axis("pixel", pixel, 2), first))

    @classmethod
    def from_mirt(cls, cg: Any, ig: Any) -> "Geometry":
        """From the fields of MIRT's `ct_geom` and `image_geom`, as dictionaries or objects."""
        return cls(_conversions.mirt_setup(cg, ig).geometry)

    @classmethod
    def from_ufo(
        cls, shape: int | Sequence[int], pixel: float | Sequence[float] = 1.0, **properties: Any
    ) -> "Geometry":
        """From the properties of UFO's `general-backproject`, in its units of pixels and radians.

        Args:
            shape: The detector's (rows, columns).
            pixel: The pitch in mm.
            **properties: Any of the seventeen, such as `axis_angle_x`, as one value or one for each view; and
                `num_projections`, `overall_angle`, `x_region`, `y_region` and `region`.
        """
        ufo = _conversions.ufo_parameters(detector_shape(shape, 0), pixel, properties)
        return cls(_core.from_ufo(ufo).geometry, ufo)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the projections: (views, rows, columns)."""
        views, rows, columns = self._native.shape
        return views, rows, columns

    @property
    def views(self) -> int:
        return self.shape[0]

    @property
    def rows(self) -> int:
        return self.shape[1]

    @property
    def columns(self) -> int:
        return self.shape[2]

    @property
    def beam(self) -> str:
        """Either "cone" or "parallel"."""
        return name_of(self._native.beam)

    @property
    def detector(self) -> str:
        """Either "flat" or "arc"."""
        return name_of(self._native.detector)

    @property
    def vectors(self) -> NDArray[np.float64]:
        """A copy of the twelve numbers per view that `from_vectors` takes."""
        return np.array(self._native.vectors)

    @property
    def matrices(self) -> NDArray[np.float64]:
        """The 3 x 4 matrices that `from_matrices` takes, with the depth in mm as their third coordinate."""
        return np.array(_core.to_matrices(self._native))

    angles_deg: NDArray[np.float64] | None = _described("angles_deg", "The angle of each view.")
    pixel: tuple[float, float] | None = _described("pixel", "The pitch between rows and between columns.")
    source_to_axis: float | None = _described("source_to_axis", "In mm.")
    source_to_detector: float | None = _described("source_to_detector", "In mm.")
    axis_column: float | None = _described("axis_column", "The column on which the central ray lands.")
    central_row: float | None = _described("central_row", "The row on which the central ray lands.")
    axis_roll_deg: float | None = _described("axis_roll_deg", "The detector's turn in its plane.")
    axis_tilt_deg: float | None = _described("axis_tilt_deg", "The beam's angle to the plane of rotation.")
    axis_offset: float | None = _described("axis_offset", "The axis's distance from the central ray.")

    def replace(self, **changes: Any) -> "Geometry":
        """The same geometry with some of its constructor's arguments changed, as in `replace(axis_column=101.5)`."""
        constructor, arguments = self._description()
        return _rebuild(constructor, arguments | changes)

    def transformed(self, transform: ArrayLike) -> "Geometry":
        """Moves source and detector by a rigid 4 x 4, 3 x 4 or 3 x 3 matrix on (x, y, z), or by one for each view.

        To move the object, give the inverse.
        """
        return Geometry(_core.transformed(self._native, _conversions.rigid_motions(transform)))

    def shifted(self, shifts: ArrayLike) -> "Geometry":
        """The geometry of images that have drifted by (rows, columns) pixels: all by one shift, or each by its own."""
        return Geometry(_core.shifted(self._native, _conversions.per_view("shifts", shifts, 2)))

    def __len__(self) -> int:
        return self.views

    def __getitem__(self, views: int | slice | ArrayLike) -> "Geometry":
        chosen = np.arange(self.views)[views]  # type: ignore[index]
        if chosen.ndim > 1:
            refuse("a choice of views", "an index, a slice, a list or a mask", views, IndexError)
        return Geometry(self._native.select(chosen.reshape(-1).tolist()))

    def __eq__(self, other: object) -> bool:
        return self._native.equals(other._native) if isinstance(other, Geometry) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.shape, (self._native.vectors + 0.0).tobytes()))  # Adding zero turns -0 into 0.

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._description()

    def __repr__(self) -> str:
        constructor, arguments = self._description()
        return f"Geometry.{constructor}({', '.join(f'{name}={_brief(value)}' for name, value in arguments.items())})"

    def _description(self) -> tuple[str, dict[str, Any]]:
        """The constructor and the arguments that give this geometry."""
        scan, shape = self._native.circular, self.shape[1:]
        if scan is None:
            arguments = {"vectors": self.vectors, "shape": shape, "beam": self.beam, "detector": self.detector}
            return "from_vectors", arguments
        keywords = _CONE_KEYWORDS if self.beam == "cone" else _PARALLEL_KEYWORDS
        plain = {"pixel": tuple(scan.pixel), "detector": self.detector}
        arguments = {name: plain.get(name, getattr(scan, name)) for name in keywords}
        return self.beam, {"angles_deg": np.array(scan.angles_deg), "shape": shape} | arguments


def native_geometry(geometry: Geometry) -> _core.Geometry:
    return instance("geometry", geometry, Geometry)._native


def detector_shape(shape: int | Sequence[int], views: int) -> list[int]:
    """(rows, columns), from that, from the columns alone, or from the shape of the projections."""
    given = sizes("shape", shape)
    if len(given) not in (1, 2) and given[:-2] != [views]:
        refuse("shape", "the detector's (rows, columns)", shape, ValueError)
    return [1, *given][-2:]


def _circular(
    angles_deg: ArrayLike,
    shape: int | Sequence[int],
    pixel: float | Sequence[float],
    axis_column: float | None,
    central_row: float | None,
    axis_roll_deg: float,
    axis_tilt_deg: float,
    axis_offset: float,
) -> _core.Circular:
    angles = real_list("angles_deg", angles_deg)
    return configure(
        _core.Circular(),
        angles_deg=angles,
        shape=detector_shape(shape, len(angles)),
        pixel=per_axis("pixel", pixel, 2),
        axis_column=axis_column,
        central_row=central_row,
        axis_roll_deg=axis_roll_deg,
        axis_tilt_deg=axis_tilt_deg,
        axis_offset=axis_offset,
    )


def _rebuild(constructor: str, arguments: dict[str, Any]) -> Geometry:
    geometry: Geometry = getattr(Geometry, constructor)(**arguments)
    return geometry


def _brief(value: object) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    if value.size <= _MOST_PRINTED:
        return repr(value.tolist())
    return f"[{value[0].tolist()}, {value[1].tolist()}, ... {len(value)} views ..., {value[-1].tolist()}]"
