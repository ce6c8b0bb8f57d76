"""The one way by which arrays reach `fbp`, `backproject` and the projectors."""

from typing import NamedTuple

from . import _arrays, _core
from ._arrays import Array, Kind
from ._checks import instance
from ._geometry import Geometry
from ._grid import Grid


class LinearMap(NamedTuple):
    """One direction of a map between volumes and projections."""

    native: _core.Batched
    execution: _core.Execution
    to_volume: bool
    input_name: str
    input_shape: tuple[int, ...]
    output_shape: tuple[int, ...]

    def transposed(self, input_name: str = "the gradient") -> "LinearMap":
        return LinearMap(
            self.native, self.execution, not self.to_volume, input_name, self.output_shape, self.input_shape
        )

    def __call__(self, value: Array, out: Array | None = None) -> Array:
        kind, array = _arrays.take(self.input_name, value)
        linear = self.fitted_to(tuple(array.shape))
        if kind is _arrays.TORCH:
            from . import _torch

            return _torch.apply(linear, array, out)
        return linear.run(kind, array, out)

    def fitted_to(self, shape: tuple[int, ...]) -> "LinearMap":
        """The map for an input of this shape, which is this one unless a 2-D array stands for a 3-D one."""
        if shape[-len(self.input_shape) :] == self.input_shape:
            return self
        flat_input = _without_axis(self.input_shape, 1 if self.to_volume else 0)
        flat_output = _without_axis(self.output_shape, 0 if self.to_volume else 1)
        if shape == flat_input and flat_output:
            return self._replace(input_shape=shape, output_shape=flat_output)
        axes = ("views, columns", "views, rows, columns") if self.to_volume else ("y, x", "z, y, x")
        raise ValueError(
            f"{self.input_name} must have shape {self.input_shape}, which is ({axes[len(self.input_shape) - 2]}), "
            f"after any batch dimensions; got {shape}"
        )

    def run(self, kind: Kind, array: Array, out: Array | None) -> Array:
        rank = len(self.input_shape)
        result = _arrays.result_for(kind, array, (*array.shape[:-rank], *self.output_shape), out)
        stream = kind.stream(array)
        source = kind.export(array, stream)
        target = kind.export(result, stream)
        self.native.run(self.to_volume, rank, self.execution, source, target, stream)
        kind.written(result, stream)
        return result


def _without_axis(shape: tuple[int, ...], axis: int) -> tuple[int, ...] | None:
    return shape[:axis] + shape[axis + 1 :] if len(shape) == 3 and shape[axis] == 1 else None


def projections_shape(geometry: Geometry, grid: Grid) -> tuple[int, ...]:
    """The grid's rank fixes that of the projections."""
    views, rows, columns = instance("geometry", geometry, Geometry).shape
    if instance("grid", grid, Grid).ndim == 3:
        return views, rows, columns
    if rows != 1:
        raise ValueError(
            f"a 2-D grid needs a geometry with one row, and this one has {rows}; "
            f"for one slice of a 3-D scan, give the grid the shape {(1, *grid.shape)}"
        )
    return views, columns
