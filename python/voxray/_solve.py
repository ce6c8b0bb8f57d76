"""Iterative reconstruction."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from . import _arrays, _core
from ._arrays import Array
from ._checks import choice, configure, instance, refuse
from ._execution import DeviceChoice, execution
from ._projector import Projector


class Iterate:
    """What a callback is given after each iteration."""

    def __init__(self, iteration: int, residual: float, read: Callable[[], Array]) -> None:
        self.iteration = iteration
        """Counted from 1."""
        self.residual = residual
        """|Ax - y| / |y|, weighted."""
        self._read = read

    @property
    def volume(self) -> Array:
        """A copy of the volume as it is now. It can be asked for inside the callback only."""
        return self._read()

    def __repr__(self) -> str:
        return f"Iterate(iteration={self.iteration}, residual={self.residual})"


class SolveReport(NamedTuple):
    """How a solver fared, and what it chose."""

    residuals: list[float]
    """|Ax - y| / |y|, weighted, for each iteration."""
    subsets: int
    tv_weight: float
    negative_weight: float
    """That of "tv" on the sum of the negative values. Zero if `lower` is given or the data shows negative matter."""
    added_slices: int
    """Beyond the grid's two ends together, for an object that is longer than the grid."""


def solve(
    projector: Projector,
    line_integrals: Array,
    method: Literal["sirt", "sart", "cgls", "mlem", "tv"] = "cgls",
    iterations: int | None = None,
    *,
    subsets: int | None = None,
    relaxation: float = 1.0,
    tv_weight: float | None = None,
    lower: float | None = None,
    upper: float | None = None,
    tolerance: float = 0.0,
    mask: Array | None = None,
    weights: Array | None = None,
    initial: Array | Literal["fbp"] | None = None,
    extend: Literal["auto", "always", "never"] = "auto",
    callback: Callable[[Iterate], bool | None] | None = None,
    out: Array | None = None,
    device: DeviceChoice = None,
    return_report: bool = False,
) -> Any:
    """Finds the volume, in 1/mm, whose projections match the line integrals.

    Args:
        projector: The operator, with its device and its caps on memory.
        line_integrals: Of the projector's `range_shape`, after any batch dimensions. Each item is solved alone.
        method: The solver. "tv" is least squares with a penalty on total variation.
        iterations: Passes over all views. Each method has its own default.
        subsets: For "sart" and "mlem".
        relaxation: Scales the steps of "sirt" and "sart"; between 0 and 2.
        tv_weight: The weight of the penalty. By default it follows the noise.
        lower: A bound on the volume, such as 0. Without it "tv" penalises negative values, unless the data shows
            negative matter; `-math.inf` leaves them free.
        upper: A bound on the volume.
        tolerance: Stops once an iteration changes the residual by less than this fraction, or it falls below this.
        mask: Voxels where it is zero stay zero.
        weights: How much each ray counts. Where it is zero the data may hold anything.
        initial: The volume to start from, or "fbp".
        extend: Whether voxels are added around the grid while solving, for a longer or wider object. "never" also
            skips the coarse start that voxels finer than the pixels get.
        callback: Called after each iteration. Returning False stops the solver. It may not resize the arrays.
        out: An array to hold the result.
        device: Overrides the projector's.
        return_report: Whether to return `(volume, report)`. A batch has a list of reports.

    Returns:
        The same kind of array on the same device. It carries no gradient.
    """
    adjoint = instance("projector", projector, Projector)._map.transposed("line_integrals")
    kind, data = _arrays.take("line_integrals", line_integrals)
    adjoint = adjoint.fitted_to(tuple(data.shape))
    rank, shape = len(adjoint.input_shape), adjoint.output_shape
    batch = tuple(data.shape[:-rank])
    result = _arrays.result_for(kind, data, batch + shape, out)

    options = configure(
        _core.SolveOptions(),
        method=method,
        iterations=iterations,
        subsets=subsets,
        relaxation=relaxation,
        tv_weight=tv_weight,
        lower=lower,
        upper=upper,
        tolerance=tolerance,
        extend=extend,
    )
    if isinstance(initial, str):
        options.start, initial = choice("initial", initial, _core.Start), None
    limits = adjoint.execution
    if device is not None:
        limits = execution(device, limits.memory, limits.device_memory)

    given = {
        "mask": _beside("mask", mask, batch, shape),
        "weights": _beside("weights", weights, batch, adjoint.input_shape),
        "initial": _beside("initial", initial, batch, shape),
    }
    check = _arrays.guard({"line_integrals": data, "out": result} | given)
    adapted = None if callback is None else _adapt(callback, lambda: _arrays.result_for(kind, data, shape), check)
    with _arrays.writing(result) as target:
        found = _core.solve(
            projector._native,
            rank,
            _arrays.ready(data),
            target,
            options,
            callback=adapted,
            execution=limits,
            **{name: None if array is None else _arrays.ready(array) for name, array in given.items()},
        )
    reports = [SolveReport(*(getattr(each, name) for name in SolveReport._fields)) for each in found]
    return (result, reports if batch else reports[0]) if return_report else result


def _beside(name: str, value: Array | None, batch: tuple[int, ...], shape: tuple[int, ...]) -> Array | None:
    """An array that goes with each item of the batch, or with them all."""
    if value is None:
        return None
    _, array = _arrays.take(name, value)
    if tuple(array.shape) not in (shape, batch + shape):
        raise ValueError(f"{name} must have shape {shape}, got {tuple(array.shape)}")
    return array


def _adapt(
    callback: Callable[[Iterate], bool | None], new_volume: Callable[[], Array], check_arrays: Callable[[], None]
) -> Callable[..., bool]:
    if not callable(callback):
        refuse("callback", "a function", callback)

    def adapted(iteration: int, residual: float, read_into: Callable[[Any], None]) -> bool:
        def read() -> Array:
            volume = new_volume()
            with _arrays.writing(volume) as target:
                read_into(target)
            return volume

        answer = callback(Iterate(iteration, residual, read))
        check_arrays()
        return answer is None or bool(answer)

    return adapted
