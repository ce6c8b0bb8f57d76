"""What is timed: the workloads, and the operations on each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import voxray as vx


@dataclass(frozen=True)
class Workload:
    """Voxel 1 and, at the axis, pixel `1 / coarseness`. Cone beam is a full turn; parallel beam is half of one."""

    name: str
    volume: tuple[int, ...]
    views: int
    detector: tuple[int, ...]
    cone: bool = True
    coarseness: float = 1
    distance: float = 2.5  # From the source to the axis, in widths of the field of view.
    tilt_deg: float = 0
    roll_deg: float = 0
    arc: bool = False
    lift: float = 0  # Of the grid, along the axis.
    batch: tuple[int, ...] = ()

    @property
    def angles_deg(self) -> Any:
        return np.linspace(0, 360 if self.cone else 180, self.views, endpoint=False)

    @property
    def pixel(self) -> float:
        return (2 if self.cone else 1) / self.coarseness

    @property
    def source_to_axis(self) -> float:
        return self.distance * self.detector[-1] / self.coarseness

    @property
    def is_plain(self) -> bool:
        """Whether a circular geometry with no tilt or roll describes it."""
        return self.tilt_deg == 0 and self.roll_deg == 0

    @property
    def geometry(self) -> vx.Geometry:
        shared: dict[str, Any] = {"pixel": self.pixel, "axis_tilt_deg": self.tilt_deg, "axis_roll_deg": self.roll_deg}
        if not self.cone:
            return vx.Geometry.parallel(self.angles_deg, self.detector, **shared)
        return vx.Geometry.cone(
            self.angles_deg,
            self.detector,
            source_to_axis=self.source_to_axis,
            source_to_detector=2 * self.source_to_axis,
            detector="arc" if self.arc else "flat",
            **shared,
        )

    @property
    def grid(self) -> vx.Grid:
        return vx.Grid(self.volume, center=(self.lift, 0, 0)[-len(self.volume) :])


@dataclass(frozen=True)
class Row:
    operation: str
    workload: Workload
    host: bool = False

    @property
    def name(self) -> str:
        return f"{self.operation}{', host arrays' if self.host else ''} {self.workload.name}"

    @property
    def is_forward(self) -> bool:
        return self.operation in ("project", "interpolated", "gradient")

    @property
    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Of the input and the output."""
        work = self.workload
        volume, views = (*work.batch, *work.volume), (*work.batch, work.views, *work.detector)
        return (volume, views) if self.is_forward else (views, volume)


def cone(n: int, views: int) -> Workload:
    return Workload(f"cone-{n}", (n, n, n), views, (n, n))


SOLVERS, ITERATIONS, SUBSETS = ("sirt", "sart", "cgls", "mlem", "tv"), 10, 10
CONE_256, CONE_512, CONE_1024 = cone(256, 360), cone(512, 720), cone(1024, 1024)
TILTED = replace(CONE_512, name="tilted-512", tilt_deg=30)
PARALLEL = Workload("parallel-2048", (256, 2048, 2048), 1536, (256, 2048), cone=False)
FAN_SLICES = Workload("64-fan-slices", (256, 256), 360, (256,), batch=(64,))

HEADLINE = [
    *(Row("backproject", work) for work in (CONE_1024, CONE_256, TILTED, PARALLEL)),
    Row("fbp", CONE_1024),
    *(Row("fbp", work, host=True) for work in (CONE_1024, CONE_256, PARALLEL)),
    *(Row("project", work) for work in (CONE_1024, TILTED, PARALLEL)),
    Row("interpolated", CONE_1024, host=True),
    *(Row("adjoint", work) for work in (CONE_1024, TILTED)),
    *(Row(method, CONE_512, host=True) for method in ("sirt", "cgls")),
]

AWKWARD = [
    Row(operation, work)
    for work in (
        CONE_512,
        replace(CONE_512, name="off-centre", lift=3.3),
        replace(CONE_512, name="arc-512", arc=True),
        Workload("odd-sizes", (301, 1013, 777), 601, (317, 1019)),
        replace(CONE_512, name="fine-voxels", detector=(256, 256), coarseness=0.5),
        replace(CONE_512, name="coarse-voxels", detector=(1024, 1024), coarseness=2),
        replace(CONE_256, name="coarser-voxels", detector=(1024, 1024), coarseness=4),
        replace(CONE_512, name="wide-fan", distance=1.87),
        Workload("small-region", (128, 128, 128), 1024, (1024, 1024)),
        replace(CONE_512, name="rolled", roll_deg=1),
        replace(CONE_512, name="60-views", views=60),
        replace(CONE_256, name="6000-views", views=6000),
        Workload("one-fan-slice", (2048, 2048), 1536, (2048,)),
        Workload("one-parallel-slice", (2048, 2048), 1536, (2048,), cone=False),
        FAN_SLICES,
        Workload("64-parallel-slices", (256, 256), 360, (256,), cone=False, batch=(64,)),
    )
    for operation in ("backproject", "fbp", "project", "adjoint")
]
AWKWARD += [Row("gradient", work) for work in (CONE_256, FAN_SLICES)]
AWKWARD += [Row(method, CONE_256, host=True) for method in SOLVERS]
