"""The error of `tv` with its defaults over that of `fbp`, on 20 noisy views. It prints the table of docs/solvers.md.

The seeds are not those that the default weight was fitted to. It takes about two minutes on one core.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import voxray as vx

Volume = NDArray[np.float32]

# Half axes and centre in (x, y, z), as parts of half the grid, and the turn about z in degrees.
HEAD = [
    (0.69, 0.92, 0.81, 0, 0, 0, 0),
    (0.6624, 0.874, 0.78, 0, -0.0184, 0, 0),
    (0.11, 0.31, 0.22, 0.22, 0, 0, -18),
    (0.16, 0.41, 0.28, -0.22, 0, 0, 18),
    (0.21, 0.25, 0.41, 0, 0.35, -0.15, 0),
    (0.046, 0.046, 0.05, 0, 0.1, 0.25, 0),
    (0.046, 0.046, 0.05, 0, -0.1, 0.25, 0),
    (0.046, 0.023, 0.05, -0.08, -0.605, 0, 0),
    (0.023, 0.023, 0.02, 0, -0.606, 0, 0),
    (0.023, 0.046, 0.02, 0.06, -0.605, 0, 0),
]
HEAD_VALUES = {"modified": [1, -0.8, -0.2, -0.2] + [0.1] * 6, "original": [2, -0.98, -0.02, -0.02] + [0.01] * 6}


class Case(NamedTuple):
    phantom: str
    size: int
    beam: str
    noise: float
    """A part of the peak; or, above 1, the photons in the open beam."""
    voxels: str
    """Projected from the grid's voxels, "sharp" or with "partial" volumes, or from ones that are twice as "fine"."""
    detector: float
    """Its width over the grid's."""
    seed: int


def draw(seed: int) -> Case:
    random = np.random.default_rng(seed + 999)
    beam = str(random.choice(["parallel", "fan", "cone"]))
    size = int(random.choice([32, 40, 48] if beam == "cone" else [32, 48, 64, 96, 128, 192]))
    phantom = str(random.choice(["modified", "modified", "original", "ellipsoids", "boxes"]))
    noise = float(random.choice([0.005, 0.01, 0.02, 0.03, 0.05, 3000]))
    voxels = str(random.choice(["sharp", "sharp", "partial", "fine", "fine"]))
    return Case(phantom, size, beam, noise, voxels, float(random.choice([1, 1.25, 1.5])), seed)


def large_cones() -> list[Case]:
    kinds = [
        (phantom, noise, voxels)
        for phantom in ("modified", "original", "ellipsoids")
        for noise in (0.01, 0.03, 0.05, 3000)
        for voxels in ("sharp", "fine")
    ]
    cases = [Case(p, 64, "cone", noise, voxels, 1.25, 6000 + i) for i, (p, noise, voxels) in enumerate(kinds)]
    cases += [Case("modified", 96, "cone", noise, "sharp", 1.25, 6101) for noise in (0.01, 0.03, 0.05)]
    return [*cases, Case("modified", 96, "cone", 0.02, "fine", 1.25, 6102)]


def sampled(case: Case, across: int) -> Volume:
    solid = case.beam == "cone"
    if case.phantom in HEAD_VALUES:
        bodies = [(*body, value) for body, value in zip(HEAD, HEAD_VALUES[case.phantom], strict=True)]
    else:
        any_of = np.random.default_rng(case.seed).uniform
        bodies = [(*any_of(0.55, 0.68, 3), 0, 0, 0, any_of(0, 90), 0.5)]
        for _ in range(7):
            place = (*any_of(0.06, 0.25, 3), *any_of(-0.3, 0.3, 2), any_of(-0.3, 0.3) * solid, any_of(0, 90))
            bodies.append((*place, any_of(-0.15, 0.5)))
    line = (np.arange(across) + 0.5) / across * 2 - 1
    z, y, x = np.meshgrid(line if solid else [0.0], line, line, indexing="ij", sparse=True)
    volume = np.zeros((z.size, across, across), np.float32)
    for a, b, c, x0, y0, z0, turn, value in bodies:
        cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
        u, v, w = ((x - x0) * cos + (y - y0) * sin) / a, ((y - y0) * cos - (x - x0) * sin) / b, (z - z0) / c
        reach = np.maximum(np.maximum(abs(u), abs(v)), abs(w)) if case.phantom == "boxes" else u * u + v * v + w * w
        volume += value * (reach <= 1)
    return volume * np.float32(2.5 / case.size / (1.3 if case.phantom == "original" else 0.6))


def scan(case: Case) -> tuple[vx.Projector, Volume, Callable[[Volume], float]]:
    """The projector, the noisy data, and the function that gives a volume's error over that of fbp."""
    n, solid, columns = case.size, case.beam == "cone", int(case.size * case.detector)
    shape = (columns if solid else 1, columns)
    if case.beam == "parallel":
        geometry = vx.Geometry.parallel(np.arange(20) * 9.0, shape, pixel=1.0)
    else:
        geometry = vx.Geometry.cone(
            np.arange(20) * 18.0, shape, pixel=2.0, source_to_axis=2.5 * n, source_to_detector=5 * n
        )
    grid = vx.Grid((n if solid else 1, n, n), 1.0)
    projector = vx.Projector(geometry, grid)
    split = 1 if case.voxels == "sharp" else 2
    fine = sampled(case, n * split)
    truth = fine.reshape(-1, split if solid else 1, n, split, n, split).mean((1, 3, 5))
    data = vx.Projector(geometry, vx.Grid(fine.shape, 0.5))(fine) if case.voxels == "fine" else projector(truth)
    random = np.random.default_rng(case.seed + n)
    if case.noise < 1:
        data = data + random.normal(0, case.noise * data.max(), data.shape)
    else:
        data = -np.log(np.maximum(random.poisson(case.noise * np.exp(-data)), 1) / case.noise)
    data = data.astype(np.float32)
    of_fbp = np.linalg.norm(vx.fbp(data, geometry, grid) - truth)
    return projector, data, lambda volume: float(np.linalg.norm(volume - truth) / of_fbp)


def measure(case: Case) -> float:
    """A case that misses one half is printed, with the least error of any weight, with its noise and without."""
    projector, data, error = scan(case)
    volume, report = vx.solve(projector, data, "tv", return_report=True)
    if error(volume) > 0.5:

        def least(views: Volume, octaves: NDArray[np.float64]) -> float:
            weights = report.tv_weight * 2.0**octaves
            return min(error(vx.solve(projector, views, "tv", tv_weight=w, lower=0)) for w in weights.tolist())

        best = least(data, np.linspace(-2, 2, 13))
        clean = least(scan(case._replace(noise=0))[1], np.linspace(-6, 1, 8))
        print(f"{case}: {error(volume):.2f}, best weight {best:.3f}, without noise {clean:.2f}")
    return error(volume)


def main() -> None:
    warnings.simplefilter("ignore")
    usual = {case: measure(case) for case in [*map(draw, range(5000, 5300)), *large_cones()]}
    noisy = {case: measure(case) for case in (draw(seed)._replace(noise=0.1) for seed in range(7000, 7040))}
    for noise, errors in (("Up to 5%", usual), ("10%", noisy)):
        for sizes in (range(64, 193), range(32, 49)):
            here = {case: error for case, error in errors.items() if case.size in sizes}
            groups = [
                [e for case, e in here.items() if (case.phantom in HEAD_VALUES) == head] for head in (False, True)
            ]
            spans = " | ".join(f"{min(group):.2f} to {max(group):.2f}" for group in groups)
            met = sum(error <= 0.5 for error in here.values())
            print(f"| {noise} | {sizes[0]} to {sizes[-1]} | {spans} | {met} of {len(here)} |")


if __name__ == "__main__":
    main()
