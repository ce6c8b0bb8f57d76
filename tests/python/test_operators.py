"""That the Python names reach the right mathematics. The C++ tests hold each kernel to its accuracy."""

import numpy as np
import pytest
import scipy.sparse.linalg

import voxray as vx
from scenes import FLAT_GRID, GRID, cone, error, noise, parallel


def matrix_of(operator):
    size = operator.shape[1]
    return operator(np.eye(size).reshape(size, *operator.domain_shape)).reshape(size, -1).T


@pytest.mark.parametrize("model", ["joseph", "interpolated"])
def test_the_adjoint_is_the_transpose(model, device):
    projector = vx.Projector(cone(5, (4, 7), axis_roll_deg=3), vx.Grid((3, 4, 5)), model=model, device=device)
    matrix = matrix_of(projector)
    np.testing.assert_allclose(matrix_of(projector.T), matrix.T, atol=1e-12)
    assert projector.norm() == pytest.approx(np.linalg.norm(matrix, 2), rel=1e-3)
    assert projector.T.T is projector


@pytest.mark.parametrize("model", ["joseph", "interpolated"])
@pytest.mark.parametrize("views", [2049, 65537])
def test_any_number_of_views(views, model):
    geometry, grid = cone(views, (2, 7)), vx.Grid((2, 4, 5))
    projector, x = vx.Projector(geometry, grid, model=model, device="cpu"), noise(grid.shape)
    y = projector(x).astype(float)
    assert error(y[-1:], vx.Projector(geometry[-1:], grid, model=model, device="cpu")(x)) < 2e-5
    assert np.vdot(x, projector.T(y.astype(np.float32)).astype(float)) == pytest.approx(np.vdot(y, y), rel=2e-5)


def test_options_change_the_operator():
    x, y = noise(GRID.shape), np.ones(cone().shape, np.float32)
    exact, fast = (vx.Projector(cone(), GRID, adjoint=kind).T(y)[2:-2, 3:-3, 3:-3] for kind in ("exact", "fast"))
    assert 1e-5 < error(fast, exact) < 0.05
    fine, coarse = (vx.Projector(cone(), GRID, model="interpolated", step=step)(x) for step in (0.25, 1))
    assert 1e-3 < error(coarse, fine) < 0.5


def test_fbp_gives_attenuation_per_mm(device):
    geometry = parallel(90, 65, pixel=0.5)
    chords = 2 * np.sqrt(np.maximum(12**2 - (0.5 * (np.arange(65) - 32)) ** 2, 0))
    y = np.tile(0.02 * chords, (90, 1))
    images = [vx.fbp(y, geometry, filter=name, device=device) for name in ("ram-lak", "shepp-logan", "hann")]
    for image in images:
        assert image[24:41, 24:41].mean() == pytest.approx(0.02, rel=0.01)
    roughness = [np.abs(np.diff(image, 2)).sum() for image in images]
    assert roughness == sorted(roughness, reverse=True)


def test_a_cap_on_memory_does_not_change_the_result(device):
    geometry, grid = cone(60, (64, 64), source_to_axis=200, source_to_detector=400), vx.Grid(64)
    y = noise(geometry.shape)
    capped = vx.fbp(y, geometry, grid, device=device, memory="8MB", device_memory=8_000_000)
    assert error(capped, vx.fbp(y, geometry, grid, device=device)) < 2e-5
    with pytest.raises(MemoryError):
        vx.fbp(y, geometry, grid, device=device, memory=100, device_memory=100)


def test_scipy_solves_through_the_operator():
    projector, x = vx.Projector(parallel(40, 25), FLAT_GRID), noise(FLAT_GRID.shape, np.float64)
    for operator in (projector.as_linear_operator(np.float64), scipy.sparse.linalg.aslinearoperator(projector)):
        found = scipy.sparse.linalg.lsqr(operator, projector(x).ravel(), atol=1e-10, btol=1e-10, iter_lim=2000)[0]
        assert error(found, x.ravel()) < 1e-5


def test_warnings_point_at_the_caller():
    too_short = cone(60)[:30]
    with pytest.warns(vx.VoxrayWarning) as caught:
        volume = vx.fbp(noise(too_short.shape), too_short, GRID)
    assert np.isfinite(volume).all()
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_a_warning_made_an_error_ends_the_call():
    too_short = cone(60)[:30]
    with pytest.raises(vx.VoxrayWarning):
        vx.fbp(noise(too_short.shape), too_short, GRID)


@pytest.mark.parametrize("batch", [(), (3,)])
def test_radians_stop_fbp_and_make_a_projector_warn(batch):
    geometry = vx.Geometry.parallel(np.linspace(0, np.pi, 30, endpoint=False), 21)
    with pytest.raises(ValueError, match="radians"):
        vx.fbp(noise((*batch, 30, 21)), geometry, FLAT_GRID)
    with pytest.warns(vx.VoxrayWarning, match="radians") as caught:
        vx.Projector(geometry, FLAT_GRID)(noise((*batch, *FLAT_GRID.shape)))
    assert len(caught) == 1


def test_the_cpu_is_the_last_device():
    assert vx.devices()[-1].id == "cpu"
    assert all(device.memory > 0 for device in vx.devices())
