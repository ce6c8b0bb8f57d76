"""Agreement with ASTRA and RTK, each on a geometry of its own."""

import numpy as np
import pytest

import voxray as vx
from scenes import error

ANGLES = np.linspace(0, 2 * np.pi, 60, endpoint=False) + 0.02


def blobs(shape):
    """Smooth, so that projectors agree on it whatever their model, and changed by any flip or turn."""
    axes = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    distances = (sum((x - c) ** 2 for x, c in zip(axes, at, strict=False)) for at in ((0.2, -0.3, 0.1), (-0.1, 0, 0.3)))
    return sum(np.exp(-25 * distance) for distance in distances).astype(np.float32)


@pytest.fixture
def astra():
    astra = pytest.importorskip("astra")
    yield astra
    astra.clear()


def run_astra(astra, name, store, proj_geom, vol_geom, projections, iterations=1, **more):
    volume = store.create("-vol", vol_geom)
    data = {"ProjectionDataId": store.create("-sino", proj_geom, projections), "ReconstructionDataId": volume}
    astra.algorithm.run(astra.algorithm.create(astra.astra_dict(name) | data | more), iterations)
    return store.get(volume)


@pytest.mark.parametrize(("kind", "model"), [("parallel", "linear"), ("fanflat", "strip_fanflat")])
def test_sirt_matches_astra_in_2d(kind, model, astra, device):
    vol_geom = astra.create_vol_geom(45, 52)
    proj_geom = astra.create_proj_geom(kind, 1.0, 111, ANGLES, *((150, 60) if kind == "fanflat" else ()))
    projector = vx.Projector(vx.Geometry.from_astra(proj_geom), vx.Grid.from_astra(vol_geom), device=device)
    y, lines = projector(blobs((45, 52))), astra.create_projector(model, proj_geom, vol_geom)
    for iterations in (3, 30):
        theirs = run_astra(astra, "SIRT", astra.data2d, proj_geom, vol_geom, y, iterations, ProjectorId=lines)
        assert error(vx.solve(projector, y, "sirt", iterations), theirs) < 0.02


@pytest.mark.parametrize("kind", ["parallel3d", "cone"])
def test_astra_agrees_in_3d(kind, astra, gpu):
    if not astra.use_cuda():
        pytest.skip("ASTRA has no GPU")
    vol_geom = astra.create_vol_geom(45, 52, 39)
    proj_geom = astra.create_proj_geom(kind, 1.0, 1.2, 61, 111, ANGLES, *((200, 80) if kind == "cone" else ()))
    geometry, grid = vx.Geometry.from_astra(proj_geom), vx.Grid.from_astra(vol_geom)
    projector, x = vx.Projector(geometry, grid), blobs(grid.shape)
    sinograms = astra.create_sino3d_gpu(x, proj_geom, vol_geom)[1]
    y = sinograms.swapaxes(0, 1)
    assert error(projector(x), y) < 0.01
    theirs = run_astra(astra, "SIRT3D_CUDA", astra.data3d, proj_geom, vol_geom, sinograms, 30)
    voxel_driven = vx.Projector(geometry, grid, adjoint="fast")  # as ASTRA's back-projection is
    assert error(vx.solve(voxel_driven, y, "sirt", 30), theirs) < 0.02
    if kind == "cone":
        theirs = run_astra(astra, "FDK_CUDA", astra.data3d, proj_geom, vol_geom, sinograms)
        assert error(vx.fbp(y, geometry, grid, padding="zero"), theirs) < 0.02


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_rtk_agrees(tmp_path, device):
    itk = pytest.importorskip("itk")
    rtk = itk.RTK

    def image(array, spacing):
        result = itk.image_from_array(np.ascontiguousarray(array, np.float32))
        result.SetSpacing(spacing)
        result.SetOrigin([-pitch * (n - 1) / 2 for pitch, n in zip(spacing, array.shape[::-1], strict=True)])
        return result

    def run(algorithm, empty, data):
        algorithm.SetInput(0, empty)
        algorithm.SetInput(1, data)
        algorithm.SetGeometry(scan)
        algorithm.Update()
        return itk.array_from_image(algorithm.GetOutput())

    scan = rtk.ThreeDCircularProjectionGeometry.New()
    for angle in np.degrees(ANGLES):
        scan.AddProjection(200, 300, angle, 2.5, -1.5)
    rtk.write_geometry(scan, str(tmp_path / "geometry.xml"))
    geometry, grid = vx.Geometry.from_rtk(tmp_path / "geometry.xml", (61, 91), 1.25), vx.Grid((39, 45, 52))
    x = blobs(grid.shape)
    in_rtk_order = x.swapaxes(0, 1)[::-1]  # RTK turns about its y, and its z is our -y.

    kind = itk.Image[itk.F, 3]
    joseph = rtk.JosephForwardProjectionImageFilter[kind, kind].New()
    y = run(joseph, image(np.zeros(geometry.shape), (1.25, 1.25, 1)), image(in_rtk_order, (1, 1, 1)))
    assert error(vx.Projector(geometry, grid, device=device)(x), y) < 1e-4

    fdk = rtk.FDKConeBeamReconstructionFilter[kind].New()
    theirs = run(fdk, image(0 * in_rtk_order, (1, 1, 1)), image(y, (1.25, 1.25, 1)))
    assert error(vx.fbp(y, geometry, grid, padding="zero", device=device), theirs[::-1].swapaxes(0, 1)) < 0.01
