"""Geometries from other toolkits. ASTRA and RTK are run where they are installed."""

import types

import numpy as np
import pytest

import voxray as vx
from scenes import error

ANGLES = np.array([0.1, 0.9, 2.0, 3.3, 5.1])


def blob(shape):
    """Smooth, so that every projector agrees on it, and off the centre along every axis."""
    axes = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    return np.exp(-20 * sum((x - c) ** 2 for x, c in zip(axes, (0.3, -0.2, 0.1), strict=False))).astype(np.float32)


def chords(geometry, center, radius):
    """The exact projections of a ball."""
    source, middle, u, v = geometry.vectors.reshape(-1, 4, 1, 1, 3).transpose(1, 0, 2, 3, 4)
    row, column = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in geometry.shape[1:]), indexing="ij")
    across = column[..., None] * u
    if geometry.detector == "arc":
        axis = v / np.linalg.norm(v, axis=-1, keepdims=True)
        outward = middle - source - np.sum((middle - source) * axis, -1, keepdims=True) * axis
        pitch = np.linalg.norm(u, axis=-1, keepdims=True) / np.linalg.norm(outward, axis=-1, keepdims=True)
        across = np.sin(column[..., None] * pitch) * u / pitch + (np.cos(column[..., None] * pitch) - 1) * outward
    pixel = middle + across + row[..., None] * v
    ray = pixel - source if geometry.beam == "cone" else source
    miss = np.linalg.norm(np.cross(center - pixel, ray), axis=-1) / np.linalg.norm(ray, axis=-1)
    return 2 * np.sqrt(np.maximum(radius**2 - miss**2, 0))


@pytest.mark.parametrize("vectors", [False, True])
@pytest.mark.parametrize("kind", ["parallel", "fanflat"])
def test_astra_projects_the_same_image_in_2d(kind, vectors, device):
    astra = pytest.importorskip("astra")
    vol_geom = astra.create_vol_geom(60, 80, -15, 25, -20, 10)
    proj_geom = astra.create_proj_geom(kind, 0.7, 150, ANGLES, *((90, 50) if kind == "fanflat" else ()))
    if vectors:
        proj_geom = astra.geom_postalignment(proj_geom, 3.5)
    image = blob((60, 80))
    projector = astra.create_projector("linear" if kind == "parallel" else "line_fanflat", proj_geom, vol_geom)
    theirs = astra.create_sino(image, projector)[1]
    ours = vx.Projector(vx.Geometry.from_astra(proj_geom), vx.Grid.from_astra(vol_geom), device=device)(image)
    # ASTRA's only fan-beam lines on the CPU take each pixel for a constant square.
    assert error(ours, theirs) < (1e-4 if kind == "parallel" else 0.02)


@pytest.mark.parametrize("kind", ["parallel3d", "cone"])
def test_astra_gives_the_same_vectors_in_3d(kind):
    astra = pytest.importorskip("astra")
    proj_geom = astra.create_proj_geom(kind, 0.7, 0.9, 11, 20, ANGLES, *((90, 50) if kind == "cone" else ()))
    vec_geom = astra.geom_2vec(proj_geom)
    np.testing.assert_array_equal(vx.Geometry.from_astra(vec_geom).vectors, vec_geom["Vectors"])
    geometry = vx.Geometry.from_astra(proj_geom)
    if kind == "parallel3d":
        vec_geom["Vectors"][:, :3] *= -1  # The same lines, from their other end.
    np.testing.assert_allclose(geometry.vectors, vec_geom["Vectors"], atol=1e-12)
    assert geometry.shape == (5, 11, 20)
    grid = vx.Grid.from_astra(astra.create_vol_geom(4, 6, 8, 0, 3, -4, 4, 1, 3))
    assert grid == vx.Grid((8, 4, 6), (0.25, 2, 0.5), (2, 0, 1.5))


def test_astras_cylinder_about_the_source_is_an_arc():
    arc = vx.Geometry.cone([0, 50], (3, 9), source_to_axis=50, source_to_detector=80, axis_column=2, detector="arc")
    proj_geom = {"type": "cyl_cone_vec", "DetectorRowCount": 3, "DetectorColCount": 9}
    assert vx.Geometry.from_astra(proj_geom | {"Vectors": np.c_[arc.vectors, [80, 80]]}) == arc
    with pytest.raises(ValueError, match="centred on the source"):
        vx.Geometry.from_astra(proj_geom | {"Vectors": np.c_[arc.vectors, [40, 40]]})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["flat", "cylinder", "parallel"])
def test_rtk_projects_the_same_ball(kind, tmp_path):
    itk = pytest.importorskip("itk")
    rtk = itk.RTK
    scan = rtk.ThreeDCircularProjectionGeometry.New()
    for i, angle in enumerate(np.degrees(ANGLES)):
        source_offsets = {"flat": (i, -2), "cylinder": (0, -2), "parallel": (0, 0)}[kind]
        scan.AddProjection(90 + i, 0 if kind == "parallel" else 150, angle, 4 - i, 2, 3 * i, -7, *source_offsets)
    scan.SetRadiusCylindricalDetector(150 if kind == "cylinder" else 0)
    rtk.write_geometry(scan, str(tmp_path / "geometry.xml"))

    empty = itk.image_from_array(np.zeros((5, 40, 60), np.float32))
    empty.SetSpacing([1.5, 1.25, 1])
    empty.SetOrigin([-42, -26, 0])
    ball = rtk.RayEllipsoidIntersectionImageFilter[type(empty), type(empty)].New()
    ball.SetInput(empty)
    ball.SetGeometry(scan)
    ball.SetDensity(1)
    ball.SetAxis([9] * 3)
    ball.SetCenter([8, 3, -5])
    ball.Update()

    geometry = vx.Geometry.from_rtk(tmp_path / "geometry.xml", (40, 60), (1.25, 1.5), origin=(-26, -42))
    assert error(chords(geometry, (8, 5, 3), 9), itk.array_from_image(ball.GetOutput())) < 1e-5


def test_tigres_fields_are_read_from_an_object_or_a_dictionary():
    fields = {
        "DSD": 150,
        "DSO": np.full(5, 90.0),
        "nDetector": np.array([11.0, 20.0]),
        "dDetector": (0.9, 0.7),
        "nVoxel": (4, 5, 6),
        "dVoxel": (1, 2, 3),
        "offOrigin": (1, 0, -2),
        "offDetector": np.tile([0.9, -1.4], (5, 1)),
    }
    alignment = {"pixel": (0.9, 0.7), "central_row": 4, "axis_column": 11.5}
    same = vx.Geometry.cone(np.degrees(ANGLES) + 90, (11, 20), source_to_axis=90, source_to_detector=150, **alignment)
    for geo in (fields, types.SimpleNamespace(**fields, mode=None)):
        np.testing.assert_allclose(vx.Geometry.from_tigre(geo, ANGLES).vectors, same.vectors, atol=1e-12)
        assert vx.Grid.from_tigre(geo, np.c_[ANGLES, ANGLES, ANGLES]) == vx.Grid((4, 5, 6), (1, 2, 3), (1, 0, -2))
    with pytest.raises(ValueError, match=r"DSO needs one value, or one for each of the 2 views"):
        vx.Geometry.from_tigre(fields, [0, 1])
    with pytest.raises(ValueError, match="has no DSD"):
        vx.Geometry.from_tigre(fields | {"DSD": None}, ANGLES)


def test_mirts_defaults_are_an_arc_with_y_and_t_running_down():
    cg, ig = {"ns": 20.0, "nt": 3, "na": 4, "ds": 2, "dso": 90, "dod": 60}, {"nx": 8, "nz": 2, "dx": 0.5, "offset_y": 1}
    geometry = vx.Geometry.from_mirt(cg, ig)
    assert (geometry.shape, geometry.detector) == ((4, 3, 20), "arc")
    np.testing.assert_allclose(geometry.vectors[1], [-90, 0, 0, 60, 0, 0, 0, -2, 0, 0, 0, -2], atol=1e-12)
    assert vx.Grid.from_mirt(cg, ig) == vx.Grid((2, 8, 8), 0.5, (0, -0.5, 0))


def test_ufos_properties_keep_their_names():
    properties = {"num_projections": 2, "overall-angle": -np.pi, "center_position_x": 4, "center-position-z": [1, 1]}
    assert vx.Geometry.from_ufo((2, 8), 0.5, **properties) == vx.Geometry.parallel([0, 90], (2, 8), pixel=0.5)
    assert vx.Grid.from_ufo((2, 8), 0.5, x_region=(0, 6, 2), **properties) == vx.Grid(
        (1, 8, 3), (0.5, 0.5, 1), (0, -0.25, 1)
    )
    with pytest.raises(ValueError, match="center-position-x"):
        vx.Geometry.from_ufo((2, 8), center=4)


def test_matrices_give_the_geometry_back():
    helix = vx.Geometry.helical([0, 200, 400], (5, 8), pitch=3.6, source_to_axis=90, source_to_detector=150, pixel=0.7)
    np.testing.assert_allclose(helix.vectors[:, 2], [-2, 0, 2])
    np.testing.assert_allclose(
        vx.Geometry.from_matrices(-3 * helix.matrices, (5, 8), 0.7).vectors, helix.vectors, atol=1e-9
    )
    fan = vx.Geometry.cone([30], 8, source_to_axis=90, source_to_detector=150)
    planar = fan.matrices[:, ::2][:, :, [0, 1, 3]]
    np.testing.assert_allclose(vx.Geometry.from_matrices(planar, 8, 1.0).vectors, fan.vectors, atol=1e-9)
    with pytest.raises(ValueError, match="empty"):
        vx.Geometry.from_matrices(np.zeros((0, 3, 4)), (5, 8))


def test_motions_and_shifts():
    geometry = vx.Geometry.cone([0, 90], (5, 8), source_to_axis=90, source_to_detector=150)
    quarter_turn_and_lift = [[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 2], [0, 0, 0, 1]]
    moved = geometry.transformed([np.eye(4), quarter_turn_and_lift])
    np.testing.assert_array_equal(moved.vectors[:, :3], [[0, -90, 0], [0, 90, 2]])
    assert geometry.shifted((1, -2)) == geometry.replace(central_row=3, axis_column=1.5)
    with pytest.raises(ValueError, match="orthonormal"):
        geometry.transformed(2 * np.eye(3))
    with pytest.raises(ValueError, match="shifts"):
        geometry.shifted([1, 2, 3])
