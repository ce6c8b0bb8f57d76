"""Times voxray on the CPU beside RTK (`pip install itk-rtk`), with the same threads, and compares their results."""

import argparse
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import itk
import numpy as np

import voxray as vx
from rows import Workload, cone
from timing import figure, median_ms, print_header, print_row

OPERATIONS = ("fdk", "project", "adjoint")


def inputs(work: Workload) -> dict[str, Any]:
    """A smooth blob off the axis, and its projections."""
    z, y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in work.volume)
    blob = np.exp(-30 * ((z[:, None, None] - 0.1) ** 2 + (y[:, None] + 0.2) ** 2 + (x - 0.15) ** 2))
    views = vx.Projector(work.geometry, work.grid, device="cpu")(blob)
    return {"fdk": views, "project": blob, "adjoint": views}


def time_voxray(work: Workload) -> dict[str, tuple[float, Any]]:
    """Each operation's time and result."""
    geometry, grid, data = work.geometry, work.grid, inputs(work)
    projector = vx.Projector(geometry, grid, device="cpu")

    def timed(name: str, call: Callable[[Any], Any]) -> tuple[float, Any]:
        return median_ms(lambda: call(data[name])), call(data[name])

    return {
        "fdk": timed("fdk", lambda views: vx.fbp(views, geometry, grid, device="cpu")),
        "project": timed("project", projector),
        "adjoint": timed("adjoint", projector.T),
    }


def time_voxray_on_avx2(work: Workload) -> dict[str, tuple[float, Any]]:
    """In a new process, since voxray picks its instruction set once."""
    os.environ["VOXRAY_SIMD"] = "avx2"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(time_voxray, work).result()


def centred_image(array: Any, spacing: tuple[float, float, float]) -> Any:
    image = itk.image_from_array(np.ascontiguousarray(array, dtype=np.float32))
    image.SetSpacing(spacing)
    image.SetOrigin([-(n - 1) / 2 * step for n, step in zip(array.shape[::-1], spacing, strict=True)])
    return image


def time_rtk(work: Workload, operation: str, data: Any) -> tuple[float, Any]:
    """RTK's point (x, y, z) is (x, -z, y) here."""
    geometry = itk.ThreeDCircularProjectionGeometry.New()
    for angle in work.angles_deg:
        geometry.AddProjection(work.source_to_axis, 2 * work.source_to_axis, float(angle))
    forward, kind = operation == "project", itk.Image[itk.F, 3]
    volume = (data if forward else np.zeros(work.volume)).transpose(1, 0, 2)[::-1]
    views = np.zeros((work.views, *work.detector)) if forward else data
    if operation == "fdk":
        step = itk.FDKConeBeamReconstructionFilter[kind].New()
    else:
        joseph = itk.JosephForwardProjectionImageFilter if forward else itk.JosephBackProjectionImageFilter
        step = joseph[kind, kind].New()
    step.SetGeometry(geometry)
    images: list[Any] = []

    def connect() -> None:
        """RTK's filters overwrite their first input."""
        images[:] = centred_image(volume, (1, 1, 1)), centred_image(views, (work.pixel, work.pixel, 1))
        step.SetInput(0, images[forward])
        step.SetInput(1, images[not forward])

    time = median_ms(step.UpdateLargestPossibleRegion, connect)
    result = itk.array_from_image(step.GetOutput())
    return time, result if forward else result[::-1].transpose(1, 0, 2)


def difference(got: Any, want: Any) -> float:
    """Relative L2, without the outermost elements: RTK's rays stop at the centres of the outermost voxels."""
    inside = (slice(1, -1),) * 3
    return float(np.linalg.norm((got - want)[inside]) / np.linalg.norm(want[inside]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=256, help="voxels and pixels each way")
    parser.add_argument("--views", type=int, default=360)
    arguments = parser.parse_args()
    work, processor = cone(arguments.size, arguments.views), vx.devices()[-1].name
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(int(processor.split()[0]))
    print(f"voxray {vx.__version__} on {processor}; {work.name} from {work.views} views; times in ms")
    best, avx2, data = time_voxray(work), time_voxray_on_avx2(work), inputs(work)
    print_header("Operation", "RTK", "voxray", "Times faster", "With AVX2", "Times faster", "Difference from RTK")
    for operation in OPERATIONS:
        theirs, want = time_rtk(work, operation, data[operation])
        (ours, got), narrow = best[operation], avx2[operation][0]
        times = (theirs, ours, theirs / ours, narrow, theirs / narrow)
        print_row([operation, *map(figure, times), f"{difference(got, want):.1e}"])


if __name__ == "__main__":
    main()
