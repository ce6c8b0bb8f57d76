"""How NumPy arrays go in and come out."""

import numpy as np
import pytest

import voxray as vx
from scenes import FLAT_GRID, GRID, MAPS, cone, error, linear_map, noise, parallel


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    packed = np.zeros(array.shape, [("pad", "u1"), ("value", array.dtype)])["value"]
    packed[...] = array
    return packed


WRITABLE_LAYOUTS = {
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "fortran": np.asfortranarray,
    "permuted": lambda a: np.swapaxes(np.swapaxes(a, 0, 1).copy(), 0, 1),
    "every other": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
}
LAYOUTS = WRITABLE_LAYOUTS | {"read-only": read_only, "big-endian": lambda a: a.astype(">f4"), "unaligned": unaligned}


@pytest.mark.parametrize("name", MAPS)
def test_any_layout_gives_what_a_contiguous_copy_does(name, device):
    apply, shape = linear_map(name, device=device)
    x = noise(shape)
    expected = apply(x)
    for layout in LAYOUTS.values():
        assert error(apply(layout(x)), expected) < 1e-6
    for layout in WRITABLE_LAYOUTS.values():
        out = layout(np.full_like(expected, np.nan))
        assert apply(x, out=out) is out
        assert error(out, expected) < 1e-6
    broadcast = np.broadcast_to(x[:1, :, :1], shape)
    assert error(apply(broadcast), apply(broadcast.copy())) < 1e-6
    np.testing.assert_array_equal(x, noise(shape))


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16, np.int32, np.int64, np.float16, np.float64])
def test_only_float64_gives_float64(name, dtype, device):
    apply, shape = linear_map(name, device=device)
    x = (20 * np.abs(noise(shape))).round().astype(dtype)
    result = apply(x)
    assert result.dtype == (np.float64 if dtype is np.float64 else np.float32)
    assert error(result, apply(x.astype(np.float64))) < 2e-5


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize(
    ("geometry", "grid"),
    [(cone(), GRID), (cone(shape=21), FLAT_GRID), (parallel(shape=21, axis_column=9.3, pixel=0.9), FLAT_GRID)],
    ids=["cone", "fan", "parallel"],
)
def test_leading_dimensions_are_a_batch(name, geometry, grid, device):
    apply, shape = linear_map(name, geometry, grid, device)
    scales = np.float32(10) ** np.arange(-3, 3).reshape(2, 1, 3, *[1] * len(shape))
    batch = noise((2, 1, 3, *shape)) * scales
    for x in (batch, batch[:, :, ::-1], batch[::-1, :, ::-1], batch[:1, 0, :1]):
        result = apply(x)
        for index in np.ndindex(x.shape[: -len(shape)]):
            assert error(result[index], apply(x[index])) < 2e-5
    assert apply(batch[:0]).shape == (0, *apply(batch).shape[1:])


@pytest.mark.parametrize("geometry", [cone(shape=21), parallel(shape=(1, 21))], ids=["fan", "parallel"])
def test_two_dimensions_are_the_one_row_case(geometry):
    y, one_slice = noise((24, 21)), vx.Grid((1, 13, 15))
    image = vx.fbp(y, geometry, FLAT_GRID)
    np.testing.assert_array_equal(vx.fbp(y[:, None], geometry, one_slice), image[None])
    np.testing.assert_array_equal(vx.fbp(y, geometry, one_slice), image)
    assert vx.fbp(y, geometry).shape == vx.default_grid(geometry).shape
    assert vx.fbp(y[:, None], geometry).shape == (1, *vx.default_grid(geometry).shape)
    assert vx.Projector(geometry, FLAT_GRID)(image).shape == y.shape


def test_lists_and_bare_dlpack_objects_are_taken():
    class Bare:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    projector, x = vx.Projector(cone(), GRID), noise(GRID.shape, np.float64)
    np.testing.assert_array_equal(projector(x.tolist()), projector @ x)
    np.testing.assert_array_equal(projector(Bare(x)), projector @ x)


@pytest.mark.parametrize("name", MAPS)
def test_a_wrong_array_is_named(name):
    apply, shape = linear_map(name)
    x = noise(shape)
    good = apply(x)
    for bad in (x[1:], x.T, x[0], x.ravel(), x[:0], 1.0):
        with pytest.raises(ValueError, match="shape"):
            apply(bad)
    for bad in (x.astype(np.complex64), x.astype(object), x.astype("U4"), x.astype("M8[s]"), None, "scan", {}):
        with pytest.raises(TypeError, match="dtype"):
            apply(bad)
    repeating = np.lib.stride_tricks.as_strided(good, strides=(0, *good.strides[1:]))
    wrong_types = [good.astype(np.int32), good.astype(np.float64), good.astype(">f4"), good.tolist()]
    for bad in (good[1:], good[None], read_only(good), unaligned(good), repeating, *wrong_types):
        with pytest.raises((TypeError, ValueError), match="out "):
            apply(x, out=bad)


def test_out_may_share_an_array_with_the_input_but_no_element():
    projector = vx.Projector(parallel(views=13, shape=15), FLAT_GRID)
    both = noise((4, 13, 15))
    for x, out in ((both, both), (both[:3], both[1:]), (both[:2], both[1::-1]), (both[0], both[0, ::-1])):
        with pytest.raises(ValueError, match="overlaps"):
            projector(x, out=out)
    np.testing.assert_array_equal(both, noise(both.shape))
    assert error(projector(both[::2], out=both[1::2]), projector(both[::2].copy())) < 1e-6


def test_an_absurd_volume_is_refused():
    with pytest.raises((MemoryError, ValueError)):
        vx.backproject(noise(cone().shape), cone(), vx.Grid(2**20, voxel=1e-5))
