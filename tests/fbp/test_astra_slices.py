"""The library's fbp against ASTRA's slices of two real scans."""

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import convolve1d, gaussian_filter

import voxray as vx

SLICES = [54, 87, 110]


def relative_error(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def test_the_tooth_matches_astra(data, device):
    with h5py.File(data / "parallel-tooth/tooth.h5") as file:
        scan = file["exchange"]
        dark, flat = scan["data_dark"][:].mean(0), scan["data_white"][:].mean(0)
        views = -np.log((scan["data"][:] - dark) / (flat - dark)).astype("float32")
        geometry = vx.Geometry.parallel(angles_deg=scan["theta"][:], shape=(2, 640), pixel=1.0, axis_column=295.75)
    got = vx.fbp(views, geometry, padding="zero", device=device)[0]
    # ASTRA's interpolation weights have 8 bits.
    assert relative_error(got, tifffile.imread(data / "parallel-tooth/astra-slices.tif").squeeze()) < 2e-3


@pytest.fixture
def cylinder(data):
    """The line integrals, their geometry, the grid, and ASTRA's slices."""
    folder = data / "cone-cylinder"
    files = sorted((folder / "projections").glob("*.png"), key=lambda file: (len(file.name), file.name))
    views = -np.log(np.stack([np.rot90(Image.open(file)) for file in files]) / 50500).astype("float32")
    geometry = vx.Geometry.cone(
        angles_deg=np.arange(0, -360, -2),
        shape=(175, 175),
        pixel=0.74052,
        source_to_axis=308.7,
        source_to_detector=457.7,
        axis_column=88.02,
        axis_roll_deg=0.835,
    )
    return views, geometry, vx.Grid(shape=(175, 175, 175), voxel=0.49945), tifffile.imread(folder / "astra-slices.tif")


def test_the_cylinder_matches_astra(cylinder, device):
    views, geometry, grid, slices = cylinder
    volume = vx.fbp(views, geometry, grid, padding="zero", device=device)
    # ASTRA filters along the rolled rows and samples them once, so its pixel noise is another.
    for got, want in zip(volume[SLICES], slices, strict=True):
        assert relative_error(gaussian_filter(got, 1.5), gaussian_filter(want, 1.5)) < 0.05


def test_the_cylinder_filtered_along_its_rolled_rows_matches_astra_voxel_for_voxel(cylinder, device):
    views, geometry, grid, slices = cylinder
    pixel, to_axis, to_detector = 0.74052, 308.7, 457.7
    row, column = np.ogrid[:175, :175]
    cosines = to_detector / np.hypot(to_detector, pixel * np.hypot(row - 87, column - 88.02))
    lags = np.arange(-175, 176)
    ramp = np.where(lags == 0, 0.25, -(lags % 2) / (np.pi * np.maximum(abs(lags), 1)) ** 2)
    filtered = convolve1d(views * cosines, ramp, mode="constant") * to_detector / (to_axis * pixel) * np.pi / len(views)
    volume = vx.backproject(filtered.astype("float32"), geometry, grid, device=device)
    for got, want in zip(volume[SLICES], slices, strict=True):
        assert relative_error(got, want) < 0.005
