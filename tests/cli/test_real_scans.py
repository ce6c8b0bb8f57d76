import numpy as np
import pytest
import tifffile
from numpy.lib.stride_tricks import sliding_window_view


def inside(volume):
    """The voxels that every view sees, less a margin."""
    y, x = np.indices(volume.shape[-2:]) - (volume.shape[-1] - 1) / 2
    return volume[..., np.hypot(y, x) < 0.45 * volume.shape[-1]]


def test_the_cylinder_matches_astra(voxray, data, difference, device):
    volume = voxray.volume(data / "cone-cylinder", "--padding", "zero", "--device", device)
    want = tifffile.imread(data / "cone-cylinder/astra-slices.tif")
    # ASTRA filters along the rolled rows, and voxray resamples them to level ones first. That changes the noise, which
    # is as strong as the signal here, so the comparison averages it over 3 x 3 voxels.
    got, want = (sliding_window_view(slices, (3, 3), (1, 2)).mean((3, 4)) for slices in [volume[[54, 87, 110]], want])
    assert difference(inside(got), inside(want)) < 0.05


def test_the_tooth_matches_astra(voxray, data, difference, device):
    flags = ["--axis-column", 295.75, "--padding", "zero", "--size", "2,640,640", "--device", device]
    volume = voxray.volume(data / "parallel-tooth/tooth.h5", *flags)
    want = tifffile.imread(data / "parallel-tooth/astra-slices.tif").reshape(640, 640)
    assert difference(inside(volume[0]), inside(want)) < 0.01


def test_alignment(voxray, data):
    cylinder = voxray.json("align", data / "cone-cylinder")
    assert cylinder["axis_column"] == pytest.approx(88.02, abs=0.5)
    assert cylinder["axis_roll_deg"] == pytest.approx(0.835, abs=0.2)
    assert cylinder["direction"] == "as-given"
    assert voxray.json("align", data / "parallel-tooth")["axis_column"] == pytest.approx(295.75, abs=0.5)
    neutron = voxray.json("align", data / "neutron-sinogram/sinogram.tif", "--angles", "0..360")
    assert neutron["axis_column"] == pytest.approx(245, abs=0.5)


def test_the_nexus_sample_reconstructs(voxray, data):
    assert np.isfinite(voxray.volume(data / "nexus/k11-18014.nxs")).all()


@pytest.mark.parametrize(
    ("folder", "views"),
    [("nikon-lego", 1570), ("bruker-1272", 471), ("phoenix-409", 1300), ("tescan", 1440), ("rx-teapot", 1504)],
)
def test_info_on_metadata_alone(voxray, data, folder, views):
    info = voxray.json("info", data / "scanners" / folder)
    assert (info["views"], info["beam"], info["projections_found"]) == (views, "cone", False)
    assert any(file.name in info["origins"]["source_to_axis"] for file in (data / "scanners" / folder).iterdir())
    assert voxray.run("reconstruct", data / "scanners" / folder, "-o", "v.tif").returncode == 1
