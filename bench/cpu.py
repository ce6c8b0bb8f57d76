"""Times voxray on the CPU beside RTK (`pip install itk-rtk`) in 3-D and ASTRA in 2-D, and compares their results."""

import argparse
import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import voxray as vx
from rows import CONE_256, Workload, cone
from timing import figure, median_ms, print_header, print_row

SMALL = cone(128, 90)
WORKLOADS = (
    CONE_256,
    Workload("odd-sizes", (75, 151, 117), 91, (79, 153)),
    replace(SMALL, name="fine-voxels", detector=(64, 64), coarseness=0.5),
    replace(SMALL, name="coarse-voxels", detector=(256, 256), coarseness=2, views=45),
    replace(SMALL, name="coarser-voxels", volume=(64, 64, 64), detector=(256, 256), coarseness=4),
    replace(SMALL, name="wide-fan", distance=1.87),
    replace(SMALL, name="close-source", distance=0.9),
    Workload("small-region", (32, 32, 32), 180, (256, 256)),
    replace(SMALL, name="rolled", roll_deg=1),
    replace(SMALL, name="tilted", tilt_deg=30),
    replace(SMALL, name="parallel", cone=False),
    replace(CONE_256, name="12-views", views=12),
    replace(cone(32, 6000), name="6000-views"),
    Workload("one-fan-slice", (512, 512), 360, (512,)),
    Workload("one-parallel-slice", (512, 512), 360, (512,), cone=False),
    Workload("64-fan-slices", (128, 128), 180, (128,), batch=(64,)),
    Workload("64-parallel-slices", (128, 128), 180, (128,), cone=False, batch=(64,)),
)

OPERATIONS = ("fbp", "project", "adjoint")
Timed = tuple[float, Any]  # Milliseconds, and the result.


def inputs(work: Workload) -> dict[str, Any]:
    """For each operation: a smooth blob off the axis, or its projections."""
    axes = np.ix_(*(np.linspace(-1, 1, n, dtype=np.float32) for n in work.volume))
    blob = np.exp(-30 * sum((axis - at) ** 2 for axis, at in zip(axes, (0.1, -0.2, 0.15), strict=False)))
    blob = np.tile(blob, (*work.batch, 1, 1))
    views = vx.Projector(work.geometry, work.grid, device="cpu")(blob)
    return {operation: blob if operation == "project" else views for operation in OPERATIONS}


def time_voxray(work: Workload, operation: str, data: Any) -> Timed:
    projector = vx.Projector(work.geometry, work.grid, device="cpu")
    fbp = partial(vx.fbp, geometry=work.geometry, grid=work.grid, device="cpu")
    call = {"fbp": fbp, "project": projector, "adjoint": projector.T}[operation]
    out = call(data)
    return median_ms(lambda: call(data, out=out)), out


def rtk_geometry(work: Workload) -> Any:
    """RTK's point (x, y, z) is (x, -z, y) here."""
    import itk

    geometry = itk.ThreeDCircularProjectionGeometry.New()
    if not work.cone:
        for angle in work.angles_deg:
            geometry.AddProjection(work.source_to_axis, 0.0, float(angle))
        return geometry
    for source, center, u, v in work.geometry.vectors.reshape(-1, 4, 3)[..., [0, 2, 1]] * (1, 1, -1):
        points = [itk.Point[itk.D, 3](point.tolist()) for point in (source, center)]
        geometry.AddProjection(*points, *(itk.Vector[itk.D, 3]((step / work.pixel).tolist()) for step in (u, v)))
    return geometry


def time_rtk(work: Workload, operation: str, data: Any) -> Timed:
    import itk

    def centred_image(array: Any, spacing: tuple[float, float, float]) -> Any:
        image = itk.image_from_array(np.ascontiguousarray(array, dtype=np.float32))
        image.SetSpacing(spacing)
        image.SetOrigin([-(n - 1) / 2 * step for n, step in zip(array.shape[::-1], spacing, strict=True)])
        return image

    def connect() -> None:
        """RTK's filters overwrite their first input."""
        images[:] = centred_image(volume, (1, 1, 1)), centred_image(views, (work.pixel, work.pixel, 1))
        step.SetInput(0, images[forward])
        step.SetInput(1, images[not forward])

    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(int(vx.devices()[-1].name.split()[0]))
    forward, kind = operation == "project", itk.Image[itk.F, 3]
    volume = (data if forward else np.zeros(work.volume)).transpose(1, 0, 2)[::-1]
    views = np.zeros((work.views, *work.detector)) if forward else data
    if operation == "fbp":
        step = itk.FDKConeBeamReconstructionFilter[kind].New()
    else:
        joseph = itk.JosephForwardProjectionImageFilter if forward else itk.JosephBackProjectionImageFilter
        step = joseph[kind, kind].New()
    step.SetGeometry(rtk_geometry(work))
    images: list[Any] = []
    time = median_ms(step.UpdateLargestPossibleRegion, connect)
    result = itk.array_from_image(step.GetOutput())
    return time, result if forward else result[::-1].transpose(1, 0, 2)


def time_astra(work: Workload, operation: str, data: Any) -> Timed | None:
    """Its images have y flipped. For a fan it has no FBP, and intersection lengths in place of Joseph's method."""
    import astra

    from with_astra import slice_geometries

    if work.cone and operation == "fbp":
        return None
    scan, grid = slice_geometries(work)
    projector = astra.create_projector("line_fanflat" if work.cone else "linear", scan, grid)
    operator, forward = astra.OpTomo(projector), operation == "project"
    call = {"fbp": partial(operator.reconstruct, "FBP"), "project": operator.FP, "adjoint": operator.BP}[operation]
    items = (data[..., ::-1, :] if forward else data).reshape(-1, *data.shape[-2:]).copy()
    results: list[Any] = []
    time = median_ms(lambda: results.extend(map(call, items)), results.clear)
    result = np.reshape(results, (*work.batch, *results[0].shape))
    return time, result if forward else result[..., ::-1, :]


def difference(got: Any, want: Any) -> float:
    """Relative L2, without the outermost elements: RTK's rays stop at the centres of the outermost voxels."""
    inside = (slice(1, -1),) * got.ndim
    return float(np.linalg.norm((got - want)[inside]) / np.linalg.norm(want[inside]))


def print_beside_peer(work: Workload, avx2: ProcessPoolExecutor) -> None:
    cells, differences = [], []
    for operation, data in inputs(work).items():
        ours, got = time_voxray(work, operation, data)
        narrow = avx2.submit(time_voxray, work, operation, data).result()[0]
        peer = (time_rtk if len(work.volume) == 3 else time_astra)(work, operation, data)
        cells += [figure(ours), *(f"{peer[0] / time:.1f}" if peer else "" for time in (ours, narrow))]
        differences += [difference(got, peer[1])] if peer else []
    print_row([work.name, *cells, f"{max(differences):.0e}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only workloads that match, such as 'slice'")
    parser.add_argument("--alone", action="store_true", help="leave out the peers and AVX2")
    arguments = parser.parse_args()
    workloads = [work for work in WORKLOADS if re.search(arguments.pattern, work.name)]
    print(f"voxray {vx.__version__} on {vx.devices()[-1].name}; times in ms")
    if arguments.alone:
        print_header("Workload", *OPERATIONS)
        for work in workloads:
            print_row([work.name, *(figure(time_voxray(work, *given)[0]) for given in inputs(work).items())])
        return
    print_header("Workload", *(title for name in OPERATIONS for title in (name, "Times faster", "AVX2")), "Difference")
    os.environ["VOXRAY_SIMD"] = "avx2"  # For a new process, since voxray picks its instruction set once.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as avx2:
        for work in workloads:
            print_beside_peer(work, avx2)


if __name__ == "__main__":
    main()
