"""Reconstruction while a scan is taken."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _arrays, _core
from ._arrays import Array
from ._checks import configure, real_type
from ._execution import DeviceChoice, execution
from ._fbp import Border, Filter, Padding, Precision
from ._geometry import Geometry
from ._grid import Grid, default_grid
from ._linear import projections_shape


class StreamingReconstructor:
    """Filtered back-projection of views as they arrive. The volume stays on one device, and any thread may call.

    `dtype` is that of the result: float32 or float64. The other arguments are those of `fbp`.
    """

    def __init__(
        self,
        geometry: Geometry,
        grid: Grid | None = None,
        *,
        filter: Filter = "ram-lak",
        cutoff: float = 1.0,
        padding: Padding = "smooth",
        border: Border = "zero",
        precision: Precision = "auto",
        dtype: DTypeLike = np.float32,
        device: DeviceChoice = None,
    ) -> None:
        self.geometry = geometry
        self.grid = default_grid(geometry) if grid is None else grid
        self._view_shape = projections_shape(geometry, self.grid)[1:]
        self._dtype = real_type(dtype)
        work = self._dtype.name if precision == "auto" else precision
        options = configure(
            _core.FbpOptions(), filter=filter, cutoff=cutoff, padding=padding, border=border, precision=work
        )
        self._native = _core.StreamingReconstructor.start(
            geometry._native, self.grid._native, options, execution(device)
        )

    def push(self, line_integrals: Array, view: int | None = None) -> None:
        """Takes one view, or a stack of them from `view` on. By default they follow the last one pushed.

        Views may come in any order, but each only once.
        """
        _, views = _arrays.take("line_integrals", line_integrals)
        shape, rank = tuple(views.shape), len(self._view_shape)
        if shape[-rank:] != self._view_shape or len(shape) > rank + 1:
            raise ValueError(f"line_integrals must be a view of shape {self._view_shape} or a stack, got {shape}")
        self._native.push(_arrays.ready(views.reshape(-1, *self.geometry.shape[1:])), view)

    @property
    def received(self) -> int:
        """The number of views pushed so far."""
        return self._native.received()

    def read(self, out: Array | None = None) -> Array:
        """The sum over the views so far: a NumPy array, or `out`, which may be on the reconstructor's GPU."""
        return self._fetch(self._native.read, out)

    def finish(self, out: Array | None = None) -> Array:
        """The whole reconstruction. Raises ValueError while views are missing; they may still be pushed afterwards."""
        return self._fetch(self._native.finish, out)

    def _fetch(self, read_into: Callable[[Any], None], out: Array | None) -> Array:
        if out is None:
            out = np.empty(self.grid.shape, self._dtype.name)
        _arrays.check_out(out, self.grid.shape, {self._dtype.name})
        with _arrays.writing(out) as target:
            read_into(target)
        return out
