"""Errors of the solvers for seeded objects that fit the grid or go on past it: `python bench/margins.py [CASES]`."""

import logging
import sys
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import voxray as vx

Array = NDArray[np.float32]
METHODS = ("cgls", "sart", "mlem", "sirt", "tv")


@dataclass
class Case:
    """Noise-free data, and the grid that is asked for as a part of one that holds the whole object."""

    kind: str
    geometry: vx.Geometry
    data: Array
    whole: vx.Grid
    part: tuple[slice, slice, slice]
    truth: Array

    def grid(self) -> vx.Grid:
        """The grid that is asked for."""
        middles = np.array([(each.start + each.stop) / 2 for each in self.part])
        center = self.whole.center + (middles - np.array(self.whole.shape) / 2) * self.whole.voxel
        return vx.Grid(self.truth.shape, self.whole.voxel, center=tuple(center))


def circular(rng: np.random.Generator, shape: tuple[int, int], distance: float, tilt: float = 0) -> vx.Geometry:
    """Parallel or cone, with pixels of 1 mm at the axis."""
    angles = np.linspace(0, 360, rng.choice([41, 61, 91]), endpoint=False)
    if rng.random() < 0.5:
        return vx.Geometry.parallel(angles, shape, axis_tilt_deg=tilt)
    return vx.Geometry.cone(
        angles, shape, pixel=2, source_to_axis=distance, source_to_detector=2 * distance, axis_tilt_deg=tilt
    )


def laminography(rng: np.random.Generator) -> Case:
    """A sample of up to three times the grid's thickness, projected from voxels of half the size."""
    slices, width = [(2, 32), (6, 36), (8, 32), (8, 48), (12, 32), (16, 36)][rng.integers(6)]
    extra = round(slices * rng.choice([0, 0, 0, 0.25, 0.5, 1, 2]))
    below, thickness, tilt = int(rng.choice([0, extra // 2, extra // 2])), slices + extra, rng.uniform(20, 60)
    shape = rng.choice(["lens", "lens", "dome", "pyramid", "disc", "block", "coated", "grains", "plate"])
    side = width if shape == "plate" else 0
    whole = vx.Grid((thickness, width + 2 * side, width + 2 * side), 1.0)
    z, y, x = np.meshgrid(*(np.arange(0.25, n, 0.5) - n / 2 for n in whole.shape), indexing="ij", sparse=True)
    radius = width * rng.uniform(0.3, 0.45)
    outward, height = np.hypot(x, y / rng.uniform(0.7, 1)) / radius, 2 * z / thickness
    grains = np.kron(rng.random([n // 2 + 1 for n in whole.shape]) < 0.1, np.ones((4, 4, 4), bool))
    grains = grains[: z.size, : y.size, : x.size]
    outline = {
        "lens": np.hypot(outward, height) < 1,
        "dome": np.hypot(outward, (height + 1) / 2) < 1,
        "pyramid": np.maximum(abs(x), abs(y)) / radius < 0.5 - 0.3 * height,
        "disc": outward < 1,
        "coated": (outward < 1) * (1 + 3 * (abs(z) > thickness / 2 - 1)),
        "grains": (outward < 1) * grains,
    }.get(shape, 1)
    fine = (0.02 * outline * (1 + grains * (1 if side else rng.choice([0, 0.6])))).astype(np.float32)
    columns = width if side or rng.random() < 0.2 else width + 10
    rows = int(columns * np.sin(np.radians(tilt)) + thickness * np.cos(np.radians(tilt)))
    geometry = circular(rng, (rows, columns), 4 * width, tilt)
    data = vx.Projector(geometry, vx.Grid(fine.shape, 0.5))(fine)
    part = (slice(below, below + slices), slice(side, side + width), slice(side, side + width))
    truth = fine.reshape([size for n in whole.shape for size in (n, 2)]).mean((1, 3, 5))[part]
    kind = "wide plate" if side else "thicker sample" if extra else "sample that fits"
    return Case(f"Laminography: {kind}", geometry, data, whole, part, truth)


def wide(rng: np.random.Generator) -> Case:
    """An ellipse with inclusions, in one slice."""
    kind = rng.choice(["Region", "Zoom", "Overfills the detector", "Overfills, off the axis"])
    columns = width = int(rng.choice([48, 64, 96]))
    radius, voxel, offset, center = columns * rng.uniform(0.35, 0.47), 1.0, np.zeros(2), np.zeros(2)
    if kind in ("Region", "Zoom"):
        width, center = 24, rng.uniform(-0.3, 0.3, 2) * radius
        voxel = rng.uniform(0.15, 0.35) if kind == "Zoom" else 1.0
    elif kind == "Overfills the detector":
        radius = columns * rng.uniform(0.6, 1.4)
    else:
        radius, offset = columns * rng.uniform(0.45, 0.7), columns * rng.uniform(0.1, 0.25, 2)
    radii = radius * np.array([rng.uniform(0.7, 1), 1])
    phantom = [vx.Ellipsoid(center=(0, *offset), radii=(1e4, *radii), attenuation=0.02)]
    for at in [center, *(offset + radii * rng.uniform(-0.55, 0.55, (rng.choice([4, 12, 30]), 2)))]:
        size = radius * rng.uniform(0.04, 0.13)
        phantom.append(vx.Ellipsoid(center=(0, *at), radii=size, attenuation=rng.choice([-0.005, 0.01, 0.02])))
    geometry = circular(rng, (1, columns), 4 * columns)
    side = max(1, int((radius + abs(offset - center).max()) / voxel) + 2 - width // 2)
    whole = vx.Grid((1, width + 2 * side, width + 2 * side), (1, voxel, voxel), center=(0, *center))
    part = (slice(0, 1), slice(side, side + width), slice(side, side + width))
    data = vx.project_phantom(phantom, geometry).reshape(geometry.shape)
    return Case(kind, geometry, data, whole, part, vx.voxelize(phantom, whole).reshape(whole.shape)[part])


def errors(case: Case, data: Array, method: Any) -> dict[str, float]:
    """The relative error over the grid, for each way to reconstruct it."""
    asked, whole = vx.Projector(case.geometry, case.grid()), vx.Projector(case.geometry, case.whole)
    volumes = {
        "default": vx.solve(asked, data, method=method),
        "whole": vx.solve(whole, data, method=method, extend="never")[case.part],
        "never": vx.solve(asked, data, method=method, extend="never"),
        "always": vx.solve(asked, data, method=method, extend="always"),
        "fbp": vx.fbp(data, case.geometry, case.grid()),
    }
    return {name: float(np.linalg.norm(x - case.truth) / np.linalg.norm(case.truth)) for name, x in volumes.items()}


def main(cases: int) -> None:
    """Prints each case, and then the median and the worst error of each kind."""
    logging.disable(logging.WARNING)
    found = defaultdict(list)
    for seed in range(cases):
        for make in (laminography, wide):
            rng = np.random.default_rng([seed, 9])
            case, noise, method = make(rng), rng.choice([0, 0.005, 0.02, 0.05]), METHODS[seed % len(METHODS)]
            data = (case.data + rng.normal(0, noise * case.data.max(), case.data.shape)).astype(np.float32)
            each = errors(case, data, method)
            found[case.kind].append(each)
            print(seed, case.kind, case.truth.shape, method, noise, *(f"{k} {v:.2f}" for k, v in each.items()))
    for kind, results in sorted(found.items()):
        columns = {name: [each[name] for each in results] for name in results[0]}
        print(kind, len(results), *(f"{k} {np.median(v):.2f} ({max(v):.2f})" for k, v in columns.items()), sep=" | ")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 160)
