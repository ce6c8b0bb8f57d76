import os

import numpy as np
import pytest

import voxray as vx
from scenes import GRID, MAPS, cone, error, linear_map, noise


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy")


@pytest.fixture
def jax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax")


@pytest.mark.parametrize("name", MAPS)
def test_cupy_gives_cupy_on_its_stream(name, cupy):
    apply, shape = linear_map(name)
    x = noise(shape)
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)):
        with stream:
            result = apply(cupy.asarray(x[::-1, :, ::-1].copy())[::-1, :, ::-1])
            assert isinstance(result, cupy.ndarray)
            assert error(result.get(), apply(x)) < 1e-6
            out = cupy.zeros_like(result, order="F")
            assert apply(cupy.asarray(x), out=out) is out
            assert error(out.get(), apply(x)) < 1e-6


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax_gives_jax_on_its_device(name, dtype, jax, device):
    apply, shape = linear_map(name)
    x = jax.device_put(noise(shape), jax.devices(device[:4])[0]).astype(dtype)
    first, second = apply(x), apply(2 * x)
    assert isinstance(first, jax.Array)
    assert first.device == x.device
    assert error(first + second, 3 * apply(np.asarray(x))) < 1e-6


def test_jax_takes_no_out_and_no_tracer(jax):
    projector, x = vx.Projector(cone(), GRID), jax.numpy.ones(GRID.shape)
    with pytest.raises(TypeError, match="out must"):
        projector(x, out=projector(x))
    with pytest.raises(TypeError, match="eagerly"):
        jax.jit(lambda value: projector(value))(x)
