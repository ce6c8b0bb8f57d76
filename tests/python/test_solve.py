"""The Python face of the solvers. Their mathematics is tested in C++."""

import numpy as np
import pytest

import voxray as vx
from scenes import FLAT_GRID, error, noise, parallel

DISC = [vx.Ellipsoid((0, 1, -1), (9, 4, 5), 0.02)]


@pytest.fixture
def problem(device):
    projector = vx.Projector(parallel(40, 25), FLAT_GRID, device=device)
    truth = vx.voxelize(DISC, FLAT_GRID)
    return projector, projector(truth), truth


@pytest.mark.parametrize("method", ["sirt", "sart", "cgls", "mlem", "tv"])
def test_each_method_reaches_the_phantom(method, problem):
    projector, y, truth = problem
    volume, report = vx.solve(projector, y, method=method, iterations=200, return_report=True)
    assert error(volume, truth) < 0.05
    assert report.residuals[-1] < report.residuals[0] / 10


def test_tv_keeps_a_thin_shell_and_reports_the_weight_it_ends_with(device):
    geometry = vx.Geometry.cone(np.arange(20) * 18.0, (36, 44), source_to_axis=96, source_to_detector=192, pixel=2.0)
    grid = vx.Grid((32, 32, 32), 1.0)
    z, y, x = np.mgrid[-15.5:16, -15.5:16, -15.5:16]
    radius = np.sqrt((z / 12) ** 2 + (y / 14) ** 2 + (x / 11) ** 2)
    truth = np.select([radius < 0.88, radius < 1], [0.004, 0.02]).astype(np.float32)
    projector = vx.Projector(geometry, grid, device=device)
    data = projector(truth)
    data += np.random.default_rng(0).normal(0, 0.01 * data.max(), data.shape)
    volume, report = vx.solve(projector, data, "tv", return_report=True)
    assert error(volume, truth) < error(vx.fbp(data, geometry, grid), truth) / 2
    assert error(volume, vx.solve(projector, data, "tv", tv_weight=report.tv_weight)) < 0.05
    assert report.negative_weight > 0
    assert vx.solve(projector, data, "tv", 1, lower=-np.inf, return_report=True)[1].negative_weight == 0


def test_a_sample_thicker_than_the_grid_gets_slices_and_a_note(device, caplog):
    geometry = vx.Geometry.parallel(np.arange(30) * 12.0, (36, 44), pixel=1.0, axis_tilt_deg=30)
    projector = vx.Projector(geometry, vx.Grid((8, 32, 32), 1.0), device=device)
    ball = [vx.Ellipsoid((0, 0, 0), 10, 0.02)]
    with caplog.at_level("INFO", "voxray"):
        volume, report = vx.solve(projector, vx.project_phantom(ball, geometry), return_report=True)
    assert error(volume, vx.voxelize(ball, projector.grid)) < 0.25
    assert f"{report.added_slices} more slices" in caplog.text


def test_a_batch_is_solved_item_by_item(problem):
    projector, y, truth = problem
    batch, masks = np.stack([y, 3 * y[:, ::-1]]), np.stack([truth > 0, truth >= 0])
    out = np.empty((2, *truth.shape), np.float32)
    assert vx.solve(projector, batch, "sirt", 5, mask=masks, weights=np.ones(y.shape), out=out) is out
    for index in range(2):
        assert error(out[index], vx.solve(projector, batch[index], "sirt", 5, mask=masks[index])) < 1e-5
    assert not out[0][truth == 0].any()


def test_options_are_obeyed(problem):
    projector, y, truth = problem
    bounded = vx.solve(projector, y, "sart", lower=0.001, upper=0.01)
    assert (bounded.min(), bounded.max()) == pytest.approx((0.001, 0.01))
    starts = [error(vx.solve(projector, y, "sirt", 1, initial=start), truth) for start in (truth, "fbp", None)]
    assert starts[0] < 1e-5 < starts[1] < starts[2]
    spoilt, weights = y.copy(), np.ones(y.shape)
    spoilt[3, 12], weights[3, 12] = np.nan, 0
    assert error(vx.solve(projector, spoilt, iterations=50, weights=weights), truth) < 0.05
    with pytest.raises(ValueError, match="view 3"):
        vx.solve(projector, spoilt)


def test_a_callback_sees_each_iterate_and_can_stop(problem):
    projector, y, _ = problem
    seen = []

    def watch(iterate):
        seen.append((iterate, iterate.volume))
        return iterate.iteration < 3

    volume = vx.solve(projector, y, "sirt", callback=watch)
    assert [iterate.iteration for iterate, _ in seen] == [1, 2, 3]
    np.testing.assert_array_equal(volume, seen[-1][1])
    np.testing.assert_array_equal(vx.solve(projector, y, "sirt", 2, callback=lambda _: None), seen[1][1])
    with pytest.raises(RuntimeError, match="inside the callback"):
        _ = seen[0][0].volume
    with pytest.raises(ZeroDivisionError):
        vx.solve(projector, y, callback=lambda _: 1 / 0)


def test_a_tensor_gives_a_tensor(problem, device):
    torch = pytest.importorskip("torch")
    projector, y, truth = problem
    places = []
    tensor = torch.from_numpy(y).to(device).double().requires_grad_()
    volume = vx.solve(projector, tensor, "sirt", 5, mask=truth > 0, callback=lambda it: places.append(it.volume.device))
    assert volume.dtype == torch.float64
    assert {volume.device, *places} == {tensor.device}
    assert error(volume.cpu(), vx.solve(projector, y, "sirt", 5, mask=truth > 0)) < 2e-5


@pytest.mark.parametrize("name", ["out", "line_integrals", "initial"])
def test_a_callback_may_not_resize_the_arrays(name, problem, device):
    torch = pytest.importorskip("torch")
    projector, y, truth = problem
    shapes = {"line_integrals": y.shape, "out": truth.shape, "initial": truth.shape}
    for spoil in (lambda tensor: tensor.resize_(10**6), lambda tensor: tensor.untyped_storage().resize_(0)):
        arrays = {each: torch.ones(2, *shape, device=device) for each, shape in shapes.items()}
        with pytest.raises(ValueError, match=f"{name} was resized"):
            vx.solve(projector, callback=lambda _: spoil(arrays[name]) is not None, **arrays)  # noqa: B023


@pytest.mark.parametrize(
    "bad",
    [
        {"method": "art"},
        {"iterations": 2.5},
        {"iterations": -1},
        {"lower": "zero"},
        {"mask": noise((3, 3))},
        {"weights": noise(FLAT_GRID.shape)},
        {"initial": "guess"},
        {"callback": 3},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_a_bad_option_is_named(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        vx.solve(vx.Projector(parallel(40, 25), FLAT_GRID), noise((40, 25)), **bad)
