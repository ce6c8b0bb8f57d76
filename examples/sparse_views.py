"""Twenty noisy views are too few for filtered back-projection, but enough for total variation."""

import numpy as np

import voxray as vx

geometry = vx.Geometry.cone(
    angles_deg=np.linspace(0, 360, 20, endpoint=False),
    shape=(48, 64),
    pixel=1.0,
    source_to_axis=200.0,
    source_to_detector=400.0,
)
grid = vx.default_grid(geometry)
phantom = vx.default_phantom(geometry)
truth = vx.voxelize(phantom, grid)

# 3000 photons reach each pixel of the open beam.
counts = np.random.default_rng(0).poisson(3000 * np.exp(-vx.project_phantom(phantom, geometry)))
line_integrals = vx.correct(counts, white_level=3000)

volumes = {
    "fbp": vx.fbp(line_integrals, geometry, grid),
    "tv": vx.solve(vx.Projector(geometry, grid), line_integrals, method="tv"),
}
errors = {name: np.linalg.norm(volume - truth) / np.linalg.norm(truth) for name, volume in volumes.items()}
for name, error in errors.items():
    print(f"{name}: {error:.1%} error")
assert errors["tv"] < errors["fbp"] / 2
