"""Phantoms, corrections, alignment, sweeps and streaming, on arrays."""

import numpy as np
import pytest

import voxray as vx
from scenes import FLAT_GRID, GRID, cone, error, noise, parallel


def test_a_phantom_is_given_in_array_order():
    phantom = [vx.Ellipsoid(center=(1, -2, 3), radii=(1.5, 2.5, 3.5), attenuation=2)]
    volume = vx.voxelize(phantom, GRID, np.float64)
    middle = [np.average(index, weights=volume) for index in np.indices(GRID.shape)]
    assert middle == pytest.approx([3 + 1, 6 - 2, 7 + 3])
    assert vx.project_phantom(phantom, parallel(2))[:, 3 + 1].max(axis=1) == pytest.approx([2 * 5, 2 * 7])
    assert error(vx.Projector(cone(), GRID)(volume), vx.project_phantom(phantom, cone())) < 0.2


def test_correct_undoes_flats_darks_and_layout(device):
    truth = np.abs(noise((5, 9, 14))) / 4
    flats, dark = 4000 + 100 * noise((3, 9, 14), seed=1), 50 + noise((9, 14), seed=2)
    counts = dark + (flats.mean(axis=0) - dark) * np.exp(-truth)
    assert error(vx.correct(counts, flats, dark, device=device), truth) < 1e-5
    assert error(vx.correct(counts[:, 2], flats[:, 2], dark[2], device=device), truth[:, 2]) < 1e-5

    layout = {"rotate_images": 90, "mirror": True, "crop": np.s_[2:-2, 1:], "bin": (2, 4)}
    turned = np.rot90(truth, axes=(1, 2))[:, 2:-2, ::-1][:, :, 1:]
    binned = vx.correct(truth, values="line-integrals", device=device, **layout)
    assert error(binned, turned.reshape(5, 5, 2, 2, 4).mean(axis=(2, 4))) < 1e-5


def test_correct_counts_what_it_repairs(device):
    counts = np.full((4, 6, 8), 500, np.float32)
    counts[1, 2, 3], counts[2, 2, 2] = np.nan, -1
    result, report = vx.correct(counts, white_level=1000, beam_hardening=(0, 2), device=device, return_report=True)
    assert report == (2, 1000)
    np.testing.assert_allclose(result, 2 * np.log(2), rtol=1e-5)
    with pytest.raises(ValueError, match="delta_beta and pixel"):
        vx.correct(counts, white_level=1000, propagation_distance=10, energy=20)
    with pytest.raises(ValueError, match="flats"):
        vx.correct(counts, flats=counts[:, 1:])


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.float32, np.float64])
def test_first_passes_do_not_depend_on_where_the_images_are_kept(device, dtype):
    counts = (20000 + 300 * noise((20, 12, 64)) + 900 * noise((12, 64), seed=1)).astype(dtype)
    options = {"white_level": 30000, "rings": True, "air": np.s_[:, :4], "device": device}
    # Under a cap, a GPU reads them from the host in each pass.
    np.testing.assert_array_equal(vx.correct(counts, **options), vx.correct(counts, device_memory="1GB", **options))


def test_the_geometry_follows_cropping_and_binning():
    geometry = vx.crop_and_bin(cone(axis_column=8.5), np.s_[1:, 2:], 2)
    assert geometry == cone(shape=(5, 9), pixel=4.0, axis_column=3, central_row=1.75)


@pytest.fixture(scope="module")
def misaligned():
    nominal = cone(120, (48, 64), pixel=0.5)
    true = nominal.replace(axis_column=34.0, axis_roll_deg=1.5)
    return vx.project_phantom(vx.default_phantom(true), true), nominal


def test_align_finds_the_axis(misaligned, device):
    found = vx.align(*misaligned, device=device)
    assert found.found == {"axis_column", "axis_roll_deg"}
    assert found.geometry.axis_column == found.axis_column == pytest.approx(34, abs=0.2)
    assert found.axis_roll_deg == pytest.approx(1.5, abs=0.1)
    assert vx.align(*misaligned, axis_roll=False, device=device).axis_roll_deg == 0
    with pytest.raises(TypeError, match="no option 'center'"):
        vx.align(*misaligned, center=True)


def test_a_sweep_equals_separate_runs(misaligned, device):
    y, nominal = misaligned
    grid = vx.Grid((1, 56, 56), 0.25)
    swept = vx.sweep(y, nominal, grid, parameter="axis_column", values=range(31, 38), filter="hann", device=device)
    assert swept.best == 34 == swept.values[swept.scores.argmax()]
    for value, image in zip(swept.values, swept.images, strict=True):
        assert error(image, vx.fbp(y, nominal.replace(axis_column=value), grid, filter="hann")[0]) < 2e-5


UFO_PARTS = ("source_position", "detector_position", "detector_angle", "axis_angle", "volume_angle")
UFO_NAMES = [*(f"{part}_{axis}" for part in UFO_PARTS for axis in "xyz"), "center_position_x", "center_position_z"]


@pytest.mark.filterwarnings("ignore::voxray.VoxrayWarning")
@pytest.mark.parametrize("wobble", [0.1, np.linspace(0.1, 0.12, 24)], ids=["steady", "by view"])
def test_a_sweep_of_a_ufo_geometry_equals_separate_runs(wobble, device):
    ufo = {"num_projections": 24, "overall_angle": -2 * np.pi, "source_position_y": -90, "source_position_x": 2}
    ufo |= {"center_position_x": np.linspace(10, 11, 24), "center_position_z": 7, "axis_angle_x": 0.2}
    ufo |= {"volume_angle_y": wobble, "volume_angle_x": 0.3, "x_region": (-6, 8, 1), "region": (2, 3, 1)}
    geometry, grid = vx.Geometry.from_ufo((15, 21), **ufo), vx.Grid.from_ufo((15, 21), **ufo)
    y = noise(geometry.shape)
    for name in UFO_NAMES:
        value = -70 if name == "source_position_y" else 5
        changed = ufo | {name: np.radians(value) if "angle" in name else value}
        slice_ = vx.Grid.from_ufo((15, 21), **changed) if name.startswith("volume") else grid
        image = vx.sweep(y, geometry, grid, parameter=name, values=[value], device=device).images
        assert error(image, vx.fbp(y, vx.Geometry.from_ufo((15, 21), **changed), slice_)) < 2e-5, name
        assert error(image, vx.fbp(y, geometry, grid)) > 1e-3, name


@pytest.mark.parametrize(("geometry", "grid"), [(cone(), GRID), (cone(shape=21), FLAT_GRID)], ids=["cone", "fan"])
def test_streamed_equals_batch(geometry, grid, device):
    y = noise(geometry.shape).squeeze()
    reconstructor = vx.StreamingReconstructor(geometry, grid, filter="cosine", device=device)
    reconstructor.push(y[12:], view=12)
    assert reconstructor.received == 12
    half = np.concatenate([0 * y[:12], y[12:]])
    assert error(reconstructor.read(), vx.fbp(half, geometry, grid, filter="cosine")) < 2e-5
    with pytest.raises(ValueError, match="missing"):
        reconstructor.finish()
    with pytest.raises(ValueError, match="shape"):
        reconstructor.push(y[0, 1:])
    reconstructor.push(y[0], 0)
    for view in y[1:12]:
        reconstructor.push(view)
    assert error(reconstructor.finish(), vx.fbp(y, geometry, grid, filter="cosine")) < 2e-5


@pytest.mark.parametrize("reconstruct", [vx.fbp, vx.backproject])
def test_the_precision_does_not_change_the_results_type(reconstruct, device):
    y = noise(cone().shape)
    exact = reconstruct(y.astype(np.float64), cone(), GRID, device=device)
    for precision, bound in [("float32", 2e-5), ("mixed", 2e-5), ("float64", 6e-8)]:
        for dtype in (np.float32, np.float64):
            volume = reconstruct(y.astype(dtype), cone(), GRID, precision=precision, device=device)
            assert volume.dtype == dtype
            assert error(volume, exact) < bound
            assert precision == "float64" or error(volume, exact) > 6e-8
    with pytest.raises(ValueError, match="precision must be one of 'auto', 'float32', 'mixed', 'float64'"):
        reconstruct(y, cone(), GRID, precision="half")


@pytest.mark.parametrize("options", [{"dtype": np.float64}, {"precision": "float64"}])
def test_streaming_in_double(options, device):
    y = noise(cone().shape)
    reconstructor = vx.StreamingReconstructor(cone(), GRID, **options, device=device)
    reconstructor.push(y)
    volume = reconstructor.finish()
    assert volume.dtype == options.get("dtype", np.float32)
    assert error(volume, vx.fbp(y.astype(np.float64), cone(), GRID)) < 6e-8


def test_the_weighting_is_named():
    assert [vx.weighting(scan).name for scan in (cone(60), cone(60)[:40])] == ["full turn", "short scan"]
