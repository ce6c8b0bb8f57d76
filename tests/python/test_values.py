"""Geometries, grids and operators as values."""

import copy
import pickle

import numpy as np
import pytest

import voxray as vx
from scenes import FLAT_GRID, GRID, cone, noise, parallel

OBLIQUE = vx.Grid((3, 4, 5), (1, 2, 3), (0.5, 0, -1), axes=[(1, 0, 0), (0, 0, 1), (0, 1, 0)])
VALUES = {
    "cone": lambda: cone(axis_column=9.25, axis_roll_deg=1 / 3, pixel=(1.5, 2), detector="arc"),
    "parallel": lambda: parallel(axis_tilt_deg=30),
    "vectors": lambda: vx.Geometry.from_vectors(cone(2).vectors, (11, 21)),
    "grid": lambda: OBLIQUE,
    "flat grid": lambda: FLAT_GRID,
    "projector": lambda: vx.Projector(cone(), GRID, model="interpolated", adjoint="fast", step=0.7, device="cpu"),
    "adjoint": lambda: vx.Projector(parallel(shape=21), FLAT_GRID).T,
}


@pytest.mark.parametrize("name", VALUES)
def test_copies_pickles_and_reprs_equal_the_original(name):
    value = VALUES[name]()
    printed = eval(repr(value), vars(vx).copy())
    for twin in (VALUES[name](), copy.copy(value), copy.deepcopy(value), pickle.loads(pickle.dumps(value)), printed):
        assert twin == value
        assert hash(twin) == hash(value)
        assert repr(twin) == repr(value)
    assert all(value != make() for other, make in VALUES.items() if other != name)
    assert value != "something else"


def test_geometries_are_equal_when_their_rays_are():
    geometry = cone()
    twin = vx.Geometry.from_vectors(geometry.vectors + 0.0, geometry.shape, geometry.beam)
    assert twin == geometry and hash(twin) == hash(geometry)
    assert twin.source_to_axis is None
    assert geometry != geometry.replace(axis_column=10.01)


def test_vectors_follow_the_frame():
    geometry = vx.Geometry.cone([0, 90], (3, 5), pixel=(0.5, 0.25), source_to_axis=10, source_to_detector=30)
    expected = [[0, -10, 0, 0, 20, 0, 0.25, 0, 0, 0, 0, 0.5], [10, 0, 0, -20, 0, 0, 0, 0.25, 0, 0, 0, 0.5]]
    np.testing.assert_array_equal(geometry.vectors, expected)
    assert (geometry.shape, geometry.axis_column, geometry.central_row) == ((2, 3, 5), 2, 1)


def test_values_cannot_be_changed():
    geometry = cone()
    geometry.vectors[:] = 0
    geometry.angles_deg[:] = 0
    assert geometry == cone()
    for value, name in ((geometry, "axis_column"), (GRID, "voxel"), (vx.Projector(geometry, GRID), "grid")):
        with pytest.raises(AttributeError):
            setattr(value, name, 1)


@pytest.mark.parametrize("views", [slice(None, None, -5), [3, 0, 3], -1, np.arange(24) % 3 == 0])
def test_views_are_selected_as_from_an_array(views):
    geometry, volume = cone(), noise(GRID.shape)
    whole = vx.Projector(geometry, GRID)(volume)
    part = vx.Projector(geometry[views], GRID)(volume)
    np.testing.assert_allclose(part, whole[views].reshape(part.shape), atol=1e-4)


def test_a_part_of_a_grid_stays_where_it_was():
    y = noise(cone().shape)
    part = np.s_[2:5, :-3, 4:]
    np.testing.assert_allclose(vx.backproject(y, cone(), GRID[part]), vx.backproject(y, cone(), GRID)[part], atol=1e-4)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: cone(0), "empty"),
        (lambda: cone()[5:5], "empty"),
        (lambda: cone(shape=(0, 5)), "shape"),
        (lambda: cone(shape=(2.5, 5)), "shape"),
        (lambda: cone(shape=(2**70, 5)), "shape"),
        (lambda: cone(shape=(1, 2, 3, 4)), "shape"),
        (lambda: cone(pixel=-1), "pixel"),
        (lambda: cone(pixel=(1, 2, 3)), "pixel"),
        (lambda: cone(pixel="1"), "pixel"),
        (lambda: cone(source_to_axis=np.nan), "source_to_axis"),
        (lambda: cone(source_to_axis="far"), "source_to_axis"),
        (lambda: cone(source_to_detector=None), "source_to_detector"),
        (lambda: cone(detector="curved"), "detector must be one of 'flat', 'arc'"),
        (lambda: vx.Geometry.parallel([0, np.inf], 5), "angles_deg"),
        (lambda: vx.Geometry.parallel([[0, 1], [2, 3]], 5), "angles_deg"),
        (lambda: vx.Geometry.parallel(None, 5), "angles_deg"),
        (lambda: vx.Geometry.from_vectors(np.zeros((3, 12)), (4, 5)), "degenerate"),
        (lambda: vx.Geometry.from_vectors(np.ones((3, 11)), (4, 5)), "vectors"),
        (lambda: vx.Geometry.from_vectors([], (4, 5)), "empty"),
        (lambda: vx.Geometry(None), "Geometry.cone"),
        (lambda: vx.Grid((4,)), "shape"),
        (lambda: vx.Grid((4, -1, 4)), "shape"),
        (lambda: vx.Grid((4, 4), voxel=(1, 1, 1)), "voxel"),
        (lambda: vx.Grid(4, voxel=0), "voxel"),
        (lambda: vx.Grid(4, center=np.nan), "center"),
        (lambda: vx.Grid(4, axes=np.ones((3, 3))), "axes"),
        (lambda: vx.Projector(GRID, cone()), "geometry"),
        (lambda: vx.Projector(cone(), (4, 4, 4)), "grid"),
        (lambda: vx.Projector(cone(), FLAT_GRID), "2-D grid"),
        (lambda: vx.Projector(cone(), vx.Grid(4, center=(500, 0, 0))), "field of view"),
        (lambda: vx.Projector(cone(), GRID, model="siddon"), "model"),
        (lambda: vx.Projector(cone(), GRID, model="interpolated", step=0), "step"),
        (lambda: vx.Projector(cone(), GRID, device="cuda:99"), "device"),
        (lambda: vx.Projector(cone(), GRID, memory="lots"), "memory"),
    ],
)
def test_a_bad_argument_is_named(make, named):
    with pytest.raises((TypeError, ValueError), match=named):
        make()
