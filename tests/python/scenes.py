"""Small scans with odd and unequal sizes, and the measures that the tests share."""

import numpy as np

import voxray as vx


def cone(views=24, shape=(11, 21), **changes):
    arguments = {"pixel": 2.0, "source_to_axis": 50.0, "source_to_detector": 100.0} | changes
    return vx.Geometry.cone(np.linspace(0, 360, views, endpoint=False), shape, **arguments)


def parallel(views=24, shape=(7, 21), **changes):
    return vx.Geometry.parallel(np.linspace(0, 180, views, endpoint=False), shape, **changes)


GRID = vx.Grid((7, 13, 15), voxel=1.0)
FLAT_GRID = vx.Grid((13, 15), voxel=1.0)


def noise(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def error(result, expected):
    """Relative L2."""
    result, expected = np.asarray(result, np.float64), np.asarray(expected, np.float64)
    assert result.shape == expected.shape
    return np.linalg.norm(result - expected) / np.linalg.norm(expected)


def linear_map(name, geometry=None, grid=GRID, device=None):
    """One of the four maps that take arrays, and the shape of its input."""
    geometry = geometry or cone()
    projector = vx.Projector(geometry, grid, device=device)
    if name == "A":
        return projector, projector.domain_shape
    if name == "A.T":
        return projector.T, projector.range_shape
    function = getattr(vx, name)
    return lambda y, out=None: function(y, geometry, grid, out=out, device=device), projector.range_shape


MAPS = ["A", "A.T", "fbp", "backproject"]
