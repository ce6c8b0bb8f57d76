"""A flat sample, scanned about a tilted axis.

Such a scan misses a cone of frequencies about the axis, so filtered back-projection smears each layer into its
neighbours. Knowing that attenuation is never negative brings much of it back.
"""

import numpy as np

import voxray as vx

geometry = vx.Geometry.parallel(
    angles_deg=np.linspace(0, 360, 90, endpoint=False), shape=(48, 64), pixel=0.1, axis_tilt_deg=30
)
grid = vx.Grid(shape=(16, 56, 56), voxel=0.1)

# Solder balls in two layers of a circuit board.
phantom = [
    vx.Ellipsoid(center=(z, y + z, x), radii=0.25, attenuation=1.0)
    for z in (-0.35, 0.35)
    for y in (-1.4, 0, 1.4)
    for x in (-1.4, 0, 1.4)
]
truth = vx.voxelize(phantom, grid)
line_integrals = vx.project_phantom(phantom, geometry)

volumes = {
    "fbp": vx.fbp(line_integrals, geometry, grid),
    "sart": vx.solve(vx.Projector(geometry, grid), line_integrals, method="sart", lower=0),
}
errors = {name: np.linalg.norm(volume - truth) / np.linalg.norm(truth) for name, volume in volumes.items()}
for name, error in errors.items():
    print(f"{name}: {error:.1%} error")
assert errors["sart"] < errors["fbp"] / 2
