import numpy as np
import pytest

import voxray as vx
from scenes import FLAT_GRID, GRID, MAPS, cone, error, linear_map, noise, parallel

torch = pytest.importorskip("torch")


def tensor(shape, device, dtype=np.float32):
    return torch.from_numpy(noise(shape, dtype)).to(device)


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int64])
def test_a_tensor_gives_a_tensor_on_its_device(name, dtype, device):
    apply, shape = linear_map(name)
    x = (5 * tensor((2, *shape), device)).to(dtype).permute(3, 1, 0, 2).contiguous().permute(2, 1, 3, 0)
    result = apply(x)
    assert result.device == x.device
    assert result.dtype == (dtype if dtype is torch.float64 else torch.float32)
    assert error(result.cpu(), apply(x.double().cpu().numpy())) < 2e-5
    out = torch.full_like(result, torch.nan)
    assert apply(x, out=out) is out
    assert torch.equal(out, result)


SMALL = {
    "cone": (cone(6, (4, 7)), vx.Grid((3, 4, 5))),
    "rolled arc": (cone(6, (4, 7), detector="arc", axis_roll_deg=4), vx.Grid((3, 4, 5))),
    "fan": (cone(6, 7), vx.Grid((4, 5))),
    "parallel": (parallel(6, 7, axis_column=3.2), vx.Grid((4, 5))),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("scan", SMALL)
def test_gradcheck(name, scan, device):
    apply, shape = linear_map(name, *SMALL[scan])
    x = tensor(shape, device, np.float64).requires_grad_()
    assert torch.autograd.gradcheck(apply, x, atol=1e-8, rtol=1e-6)
    assert torch.autograd.gradcheck(apply, x, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda value: apply(value) ** 2, x, fast_mode=True)


def test_gradients_of_a_batch_in_half_precision(device):
    projector = vx.Projector(parallel(shape=21), FLAT_GRID)
    x = tensor((3, 1, *FLAT_GRID.shape), device).bfloat16().requires_grad_()
    projector(x).sum().backward()
    assert x.grad.dtype == torch.bfloat16
    assert error(x.grad.float().cpu(), projector.T(np.ones((3, 1, 24, 21)))) < 2**-8


def test_function_transforms(device):
    projector, x = vx.Projector(cone(), GRID), tensor((*GRID.shape, 2), device)
    gradient = torch.func.grad(lambda value: projector(value).square().sum() / 2)
    found = torch.func.vmap(gradient, in_dims=3)(x)
    assert error(found.cpu(), projector.T(projector(x.movedim(3, 0))).cpu()) < 1e-5


def test_out_does_not_cut_or_corrupt_a_graph(device):
    projector, x = vx.Projector(cone(), GRID), tensor(GRID.shape, device).requires_grad_()
    out = projector(x).detach()
    with pytest.raises(ValueError, match="out= cannot carry gradients"):
        projector(x, out=out)
    loss = (out * projector(x)).sum()
    with torch.no_grad():
        projector(2 * x, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert torch.equal(projector(2 * x, out=torch.empty_like(out)), out)


def test_odd_tensors_work_or_are_refused():
    projector, x = vx.Projector(cone(), GRID), tensor(GRID.shape, "cpu")
    assert torch.equal(projector(torch.complex(x, x).conj().imag), projector(-x))
    assert torch.equal(projector(torch.nn.Parameter(x)), projector(x))
    for bad, named in ((x.to("meta"), "device"), (x.to_sparse(), "dense"), (x.to(torch.complex64), "dtype")):
        with pytest.raises((TypeError, ValueError), match=named):
            projector(bad)
    with pytest.raises(TypeError, match="out must be the same kind"):
        projector(x, out=np.empty(projector.range_shape, np.float32))
    freed = torch.stack([x, x])[1]
    for size in (4, 0):
        freed.untyped_storage().resize_(size)
        with pytest.raises(ValueError, match="freed"):
            projector(freed)


class Sinograms(torch.utils.data.Dataset):
    def __init__(self, projector):
        self.projector = projector

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.projector(torch.from_numpy(noise(GRID.shape, seed=index)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_data_loader_projects_in_forked_workers():
    dataset = Sinograms(vx.Projector(cone(), GRID, device="cpu"))
    expected = torch.stack([dataset[index] for index in range(4)])
    loader = torch.utils.data.DataLoader(dataset, 2, num_workers=2, multiprocessing_context="fork", timeout=120)
    assert torch.equal(torch.cat(list(loader)), expected)


def test_a_wrong_device_is_named(gpu):
    x = tensor(GRID.shape, gpu)
    with pytest.raises(ValueError, match="device"):
        vx.Projector(cone(), GRID, device="cpu")(x)
    with pytest.raises(ValueError, match="device"):
        vx.Projector(cone(), GRID)(x, out=torch.empty(cone().shape))


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("own_stream", [False, True])
def test_work_is_ordered_on_the_callers_stream(name, own_stream, gpu):
    apply, shape = linear_map(name)
    x = tensor(shape, gpu)
    expected, late = apply(x), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        torch.cuda._sleep(100_000_000)
        late.copy_(x)
        result = apply(late).clone()
        late.zero_()
    torch.cuda.synchronize()
    assert torch.equal(result, expected)


def test_a_gpu_is_shared_with_live_tensors(gpu):
    vx.release_memory()
    others = torch.full((torch.cuda.mem_get_info()[0] // 8,), 7, dtype=torch.int32, device=gpu)
    geometry, grid = cone(90, (128, 128), source_to_axis=300, source_to_detector=600), vx.Grid(128)
    y = noise(geometry.shape)
    expected = vx.fbp(y, geometry, grid, device="cpu")
    assert error(vx.fbp(y, geometry, grid, device=gpu), expected) < 2e-5
    assert error(vx.fbp(torch.from_numpy(y).to(gpu), geometry, grid).cpu(), expected) < 2e-5
    assert others.min() == 7 == others.max()
    del others
    torch.cuda.empty_cache()
