"""voxray's side of each row, and the check of its result."""

from collections.abc import Callable
from typing import Any

import torch

import voxray as vx
from rows import ITERATIONS, SOLVERS, SUBSETS, Row


def _call(operation: str, geometry: vx.Geometry, grid: vx.Grid) -> Callable[..., Any]:
    if operation in ("backproject", "fbp"):
        return lambda data, out=None: getattr(vx, operation)(data, geometry, grid, out=out)
    if operation == "interpolated":
        return vx.Projector(geometry, grid, model="interpolated")
    projector = vx.Projector(geometry, grid, adjoint="fast" if operation == "sirt" else "exact")
    if operation in SOLVERS:
        subsets = SUBSETS if operation in ("sart", "mlem") else None
        options: dict[str, Any] = {"subsets": subsets, "extend": "never"}  # The peers add no slices for a long object.
        return lambda data, out=None: vx.solve(projector, data, operation, ITERATIONS, out=out, **options)
    return projector if operation == "project" else projector.T


def _gradient(row: Row, data: Any) -> Callable[[], Any]:
    """The backward pass of `fbp`."""
    views = data.new_zeros(row.shapes[1], requires_grad=True)
    volume = vx.fbp(views, row.workload.geometry, row.workload.grid)
    torch.autograd.grad(views + 0, views, views)  # PyTorch's first such call takes seconds to import what it needs.
    return lambda: torch.autograd.grad(volume, views, data, retain_graph=True)[0]


def prepare(row: Row, data: Any, out: Any) -> Callable[[], object]:
    if row.operation == "gradient":
        return _gradient(row, data)
    call = _call(row.operation, row.workload.geometry, row.workload.grid)
    return lambda: call(data, out=out)


def _distance(got: Any, want: Any) -> float:
    return float((got - want).norm() / want.norm())


def error(row: Row, data: Any, out: Any) -> float | None:
    """Relative L2 distance from the plain float64 kernels, on two views or on a few slices or rows of voxels."""
    if row.operation in SOLVERS:
        return None
    if row.operation == "gradient":
        return _distance(_gradient(row, data)(), _gradient(row, data.double())())
    work = row.workload
    geometry, grid = work.geometry, work.grid
    count = work.views if row.is_forward else work.volume[0]
    part = slice(count * 7 // 8, count * 7 // 8 + 2)
    call = _call(row.operation, geometry[part], grid) if row.is_forward else _call(row.operation, geometry, grid[part])
    want = call(torch.as_tensor(data).cuda().double())
    got = torch.as_tensor(out[(*(slice(None) for _ in work.batch), part)]).cuda()
    return _distance(got, want)
