"""Forward projection and its adjoint, as a linear operator."""

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array
from ._checks import configure, instance, name_of
from ._execution import DeviceChoice, Memory, execution, warn
from ._geometry import Geometry
from ._grid import Grid, default_grid
from ._linear import LinearMap, projections_shape

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class _Operator:
    """What a projector and its transpose share."""

    _map: LinearMap
    __array_ufunc__ = None  # So that `array @ A` is an error, not an array of objects.

    def __call__(self, x: Array, out: Array | None = None) -> Array:
        """Applies the operator to the last dimensions of `x`; any before them are a batch.

        The result is the same kind of array on the same device: float64 for float64, and otherwise float32. A PyTorch
        tensor gets gradients.
        """
        return self._map(x, out)

    def __matmul__(self, x: Array) -> Array:
        return self._map(x)

    @property
    def domain_shape(self) -> tuple[int, ...]:
        """The shape of what the operator takes."""
        return self._map.input_shape

    @property
    def range_shape(self) -> tuple[int, ...]:
        """The shape of what it gives."""
        return self._map.output_shape

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of its matrix."""
        return math.prod(self.range_shape), math.prod(self.domain_shape)

    # With `shape`, these three are all that SciPy's `aslinearoperator` and its solvers ask for.
    dtype = np.dtype(np.float32)

    def matvec(self, x: Array) -> Array:
        """The operator, on a flat array."""
        return self._map(x.reshape(self.domain_shape)).reshape(-1)

    def rmatvec(self, y: Array) -> Array:
        """Its transpose, on a flat array."""
        return self._map.transposed("y")(y.reshape(self.range_shape)).reshape(-1)

    def as_linear_operator(self, dtype: DTypeLike = np.float32) -> "LinearOperator":
        """The operator on flat arrays, for `scipy.sparse.linalg`. Each product has the precision of its vector."""
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(self.shape, self.matvec, self.rmatvec, dtype=dtype)


class Projector(_Operator):
    """The linear map from a volume in 1/mm to its line integrals: `y = A(x)`, and `x = A.T(y)`.

    It is a plan, so keep it for repeated calls. Calls may come from several threads, and give the same bits each time.

    Args:
        geometry: The scan.
        grid: The volume's voxels, whose rank is the operator's. By default, `default_grid(geometry)`.
        model: "joseph" takes a bilinear sample in each plane that a ray crosses, "interpolated" takes trilinear
            samples at equal steps, and "nearest" takes the nearest voxel at those steps.
        adjoint: "exact" is the transpose. "fast" is voxel-driven back-projection, scaled to match.
        step: Between the samples of those last two, in voxels.
        device: "auto", "cpu", "cuda:1" or a list of them. An array on a GPU is worked on there.
        memory: A cap on the host's working memory, in bytes or as text such as "8GB".
        device_memory: A cap on each GPU's working memory, in bytes or as text such as "8GB".
    """

    def __init__(
        self,
        geometry: Geometry,
        grid: Grid | None = None,
        model: Literal["joseph", "interpolated", "nearest"] = "joseph",
        adjoint: Literal["exact", "fast"] = "exact",
        *,
        step: float = 0.5,
        device: DeviceChoice = None,
        memory: Memory = None,
        device_memory: Memory = None,
    ) -> None:
        grid = default_grid(geometry) if grid is None else grid
        shape = projections_shape(geometry, grid)
        self._geometry, self._grid = geometry, grid
        self._options = configure(_core.ProjectorOptions(), model=model, adjoint=adjoint, step=step)
        limits = execution(device, memory, device_memory)
        self._native = _core.Projector(geometry._native, grid._native, self._options)
        for doubt in self._native.warnings:
            warn(doubt)
        self._map = LinearMap(_core.Batched.projector(self._native), limits, False, "the volume", grid.shape, shape)

    @property
    def geometry(self) -> Geometry:
        return self._geometry

    @property
    def grid(self) -> Grid:
        return self._grid

    @property
    def model(self) -> str:
        return name_of(self._options.model)

    @property
    def adjoint(self) -> str:
        return name_of(self._options.adjoint)

    @property
    def step(self) -> float:
        return self._options.step

    @property
    def device(self) -> str:
        return self._map.execution.device

    @property
    def T(self) -> "AdjointProjector":
        """The adjoint, which takes projections to a volume."""
        return AdjointProjector(self)

    def norm(self) -> float:
        """The largest singular value."""
        return self._native.norm(self._map.execution)

    def __eq__(self, other: object) -> bool:
        """Projectors are equal when they are the same map, wherever they run."""
        return self._identity() == other._identity() if isinstance(other, Projector) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        limits = self._map.execution
        placement = {"device": limits.device, "memory": limits.memory, "device_memory": limits.device_memory}
        return _rebuild, (self.geometry, self.grid, self.model, self.adjoint, {"step": self.step} | placement)

    def __repr__(self) -> str:
        options = f"model={self.model!r}, adjoint={self.adjoint!r}, step={self.step}, device={self.device!r}"
        return f"Projector({self.geometry}, {self.grid}, {options})"

    def _identity(self) -> tuple[Any, ...]:
        return self.geometry, self.grid, self.model, self.adjoint, self.step


def _rebuild(geometry: Geometry, grid: Grid, model: Any, adjoint: Any, keywords: dict[str, Any]) -> Projector:
    return Projector(geometry, grid, model, adjoint, **keywords)


class AdjointProjector(_Operator):
    """What `Projector.T` gives: the map from projections to a volume."""

    def __init__(self, projector: Projector) -> None:
        self._projector = instance("projector", projector, Projector)
        self._map = projector._map.transposed("the projections")

    @property
    def T(self) -> Projector:
        return self._projector

    def norm(self) -> float:
        """The largest singular value, which is the projector's."""
        return self._projector.norm()

    def __eq__(self, other: object) -> bool:
        return self.T == other.T if isinstance(other, AdjointProjector) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.T, "T"))

    def __reduce__(self) -> tuple[Any, ...]:
        return AdjointProjector, (self.T,)

    def __repr__(self) -> str:
        return f"{self.T}.T"
