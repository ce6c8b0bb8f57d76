"""A helical scan of an object that is three times as long as the detector is tall."""

import numpy as np

import voxray as vx

geometry = vx.Geometry.helical(
    angles_deg=np.linspace(0, 5 * 360, 5 * 48, endpoint=False),
    pitch=10.0,
    shape=(16, 48),
    pixel=2.0,
    source_to_axis=100.0,
    source_to_detector=200.0,
)
grid = vx.Grid(shape=(52, 40, 40), voxel=1.0)
phantom = [
    vx.Ellipsoid(center=0, radii=(24, 16, 18), attenuation=0.02),
    vx.Ellipsoid(center=(14, 4, -5), radii=4, attenuation=0.03),
]

volume, report = vx.solve(
    vx.Projector(geometry, grid), vx.project_phantom(phantom, geometry), "cgls", iterations=15, return_report=True
)
middle = volume[16:32, 14:26, 14:26].mean()
print(f"residual {report.residuals[-1]:.2%}; the middle reads {middle:.5f} per mm, of 0.02")
assert abs(middle / 0.02 - 1) < 0.01
