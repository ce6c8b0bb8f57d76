"""Filtered back-projection, and its last step alone."""

from typing import Literal, NamedTuple

from . import _arrays, _core
from ._arrays import Array
from ._checks import configure
from ._execution import DeviceChoice, Memory, execution
from ._geometry import Geometry, native_geometry
from ._grid import Grid, default_grid
from ._linear import LinearMap, projections_shape

Filter = Literal["ram-lak", "shepp-logan", "cosine", "hamming", "hann"]
Padding = Literal["smooth", "zero", "fixed"]
Border = Literal["zero", "edge", "wrap"]
Precision = Literal["auto", "float32", "mixed", "float64"]


def fbp(
    line_integrals: Array,
    geometry: Geometry,
    grid: Grid | None = None,
    *,
    filter: Filter = "ram-lak",
    cutoff: float = 1.0,
    padding: Padding = "smooth",
    border: Border = "zero",
    precision: Precision = "auto",
    out: Array | None = None,
    device: DeviceChoice = None,
    memory: Memory = None,
    device_memory: Memory = None,
) -> Array:
    """Filtered back-projection (FDK for cone beam), in 1/mm. The weights follow from the geometry.

    Args:
        line_integrals: [view][row][column], or [view][column] with a 2-D grid, after any batch dimensions.
        geometry: The scan.
        grid: Where to reconstruct. By default, `default_grid(geometry)`.
        filter: The window on the ramp.
        cutoff: Where the window ends, as a fraction of the Nyquist frequency.
        padding: How rows continue past the detector. "smooth" keeps a bright rim off an object that overfills it,
            by following each row's slope. "fixed" fades every row out alike, and is linear in the data. Gradients are
            those of "fixed", which makes them exact for "smooth" too unless the object overfills the detector.
        border: What back-projection reads off the detector.
        precision: The type of the work, whatever that of the result. "mixed" filters and sums bursts of up to 32 views
            in float32, and adds the bursts in float64. "auto" is the result's type.
        out: An array to hold the result.
        device: "auto", "cpu", "cuda:1" or a list of them. An array on a GPU is worked on there.
        memory: A cap on the host's working memory, in bytes or as text such as "8GB".
        device_memory: A cap on each GPU's working memory, in bytes or as text such as "8GB".

    Returns:
        The same kind of array on the same device: float64 for float64, and otherwise float32. A PyTorch tensor gets
        gradients.
    """
    _, data = _arrays.take("line_integrals", line_integrals)
    grid = grid_for(data, geometry) if grid is None else grid
    shape = projections_shape(geometry, grid)
    options = configure(
        _core.FbpOptions(), filter=filter, cutoff=cutoff, padding=padding, border=border, precision=precision
    )
    native = _core.Batched.fbp(geometry._native, grid._native, options)
    limits = execution(device, memory, device_memory)
    return LinearMap(native, limits, True, "line_integrals", shape, grid.shape)(data, out)


def backproject(
    filtered: Array,
    geometry: Geometry,
    grid: Grid | None = None,
    *,
    border: Border = "zero",
    precision: Precision = "auto",
    out: Array | None = None,
    device: DeviceChoice = None,
    memory: Memory = None,
    device_memory: Memory = None,
) -> Array:
    """The last step of `fbp` alone: the sum of bilinear samples times (source_to_axis / depth)^2.

    There is no angular weight. The arguments and the result are as for `fbp`.
    """
    _, data = _arrays.take("filtered", filtered)
    grid = grid_for(data, geometry) if grid is None else grid
    shape = projections_shape(geometry, grid)
    options = configure(_core.BackprojectOptions(), border=border, precision=precision)
    native = _core.Batched.backproject(geometry._native, grid._native, options)
    limits = execution(device, memory, device_memory)
    return LinearMap(native, limits, True, "filtered", shape, grid.shape)(data, out)


class Weighting(NamedTuple):
    """How `fbp` weighs the rays of a geometry."""

    name: str
    """Such as "full turn", "short scan" or "half-fan"."""
    description: str
    warnings: list[str]
    """Why `fbp` cannot be exact here, and what can."""


def weighting(geometry: Geometry) -> Weighting:
    """Which case `fbp` takes a geometry for."""
    found = _core.weighting(native_geometry(geometry))
    return Weighting(found.name, found.description, found.warnings)


def grid_for(projections: Array, geometry: Geometry) -> Grid:
    """The default grid, with the rank of the projections."""
    native = native_geometry(geometry)
    if tuple(projections.shape[-3:]) == geometry.shape:
        return Grid._wrap(_core.default_grid(native, None))
    return default_grid(geometry)
