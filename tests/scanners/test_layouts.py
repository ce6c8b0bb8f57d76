"""A simulated scan in each scanner's layout reconstructs rightly with no flags."""

import json
import subprocess

import h5py
import numpy as np
import pytest

import layouts
from layouts import BEAD, BODY, VOXEL, Scan


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "échantillon [1]").mkdir()
    return tmp_path / "échantillon [1]"


@pytest.fixture
def run(voxray_command):
    def run(*arguments, status=0):
        done = subprocess.run([voxray_command, *map(str, arguments)], capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def reconstruct(run, tmp_path):
    def reconstruct(scan, *flags):
        run("reconstruct", scan, "-o", tmp_path / "volume.npy", *flags)
        return np.load(tmp_path / "volume.npy")

    return reconstruct


def assert_right(volume, bead=BEAD):
    z, y, x = np.meshgrid(*((np.arange(n) - (n - 1) / 2) * VOXEL for n in volume.shape), indexing="ij")
    assert volume[(x**2 + y**2 < 4) & (abs(z) < 1)].mean() == pytest.approx(BODY, rel=0.01)
    distance = np.sqrt((x - bead[0]) ** 2 + (y - bead[1]) ** 2 + (z - bead[2]) ** 2)
    near = distance < 1.3
    found = [np.average(axis[near], weights=volume[near]) for axis in (x, y, z)]
    np.testing.assert_allclose(found, bead, atol=VOXEL / 4)
    # An axis that is a pixel off leaves the bead where it is, and smears its edge.
    assert volume[(distance > 0.5) & (distance < 0.6)].mean() == pytest.approx(0.5, rel=0.04)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize(
    "write", [layouts.nikon, layouts.bruker, layouts.phoenix, layouts.tescan, layouts.rx_solutions]
)
def test_a_vendors_folder_with_either_sign_of_rotation_and_offset(write, sense, sign, folder, reconstruct):
    write(folder, Scan(sense=sense, axis_shift=1.5 * sign))
    assert_right(reconstruct(folder))


@pytest.mark.parametrize("sense", [1, -1])
def test_a_short_skyscan_scan(sense, folder, reconstruct):
    layouts.bruker(folder, Scan(sense=sense, axis_shift=-1.5, views=150, step=1.5))
    assert_right(reconstruct(folder))


@pytest.mark.parametrize("sign", [1, -1])
def test_skyscans_drift_table_with_either_sign(sign, folder, reconstruct):
    drift = np.linspace(0, 3, 180), np.linspace(0, -2, 180) ** 2
    layouts.bruker(folder, Scan(), drift=drift)
    rows = (f"{i}, {sign * x:.3f}, {sign * y:.3f}" for i, (y, x) in enumerate(zip(*drift, strict=True)))
    layouts.write_lines(folder / "cube__TS.csv", "Thermal shifts\ncube_\nIndex, dX, dY", *rows)
    assert_right(reconstruct(folder))


def test_connected_scans_need_a_part(folder, run, reconstruct, tmp_path):
    layouts.bruker(folder, Scan(views=3), "cube~00", parts=2)
    layouts.bruker(folder, Scan(), "cube~01", parts=2)
    assert json.loads(run("info", folder, "--json").stdout)["views"] == 3
    assert "--part" in run("reconstruct", folder, "-o", tmp_path / "volume.npy", status=1).stderr
    assert_right(reconstruct(folder, "--part", 1))


def test_rx_solutions_with_a_tilted_detector_has_confirmed_handedness(folder, run, reconstruct):
    layouts.rx_solutions(folder, Scan(tilt_deg=0.5))
    assert_right(reconstruct(folder))
    assert json.loads(run("info", folder, "--json").stdout)["handedness"] == "confirmed"


def test_rx_solutions_on_a_shallow_helix(folder, reconstruct):
    layouts.rx_solutions(folder, Scan(rise=4))
    assert_right(reconstruct(folder))


def test_rx_solutions_without_its_table_comes_out_mirrored(folder, reconstruct):
    layouts.rx_solutions(folder, Scan(), table=False)
    assert_right(reconstruct(folder), BEAD * (-1, 1, 1))


def test_images_of_another_size_are_refused(folder, run, tmp_path):
    layouts.nikon(folder, Scan(views=4, step=90))
    layouts.write_images(folder, "cube 1_{:04}.tif", np.ones((4, 20, 48)), first=1)
    message = run("reconstruct", folder, "-o", tmp_path / "volume.npy", status=1).stderr
    assert "cube 1.xtekct" in message
    assert "20 x 48" in message


def add(group, name, value, **attributes):
    group.create_dataset(name, data=value).attrs.update(attributes)


@pytest.mark.parametrize(("units", "axes"), [("degrees", "theta:y:x"), ("rad", "y:theta:x"), (None, "theta:y:x")])
def test_dxchange(units, axes, folder, reconstruct):
    counts, flat, dark = layouts.with_references(Scan(beam="parallel", step=1).transmission())
    with h5py.File(folder / "scan.H5", "w") as file:
        add(file, "exchange/data", counts.astype("u2").swapaxes(0, int(axes[0] == "y")), axes=axes)
        add(file, "exchange/data_white", [flat, flat])
        add(file, "exchange/data_dark", dark)
        theta = np.arange(180.0) if units == "degrees" else np.radians(np.arange(180))
        add(file, "exchange/theta", theta, **({"units": units} if units else {}))
        add(file, "measurement/instrument/detector/actual_pixel_size_x", [VOXEL * 1000], units="microns")
    assert_right(reconstruct(folder))


def write_nxtomo(file, entry):
    counts, flat, dark = layouts.with_references(Scan(beam="parallel", step=1).transmission())
    add(file, f"{entry}/instrument/detector/data", np.array([dark, flat, 0 * flat, *counts, flat], "u2"))
    add(file, f"{entry}/instrument/detector/image_key", np.r_[2.0, 1, 3, np.zeros(180), 1])
    add(file, f"{entry}/instrument/detector/x_pixel_size", VOXEL / 1000, units="m")
    add(file, f"{entry}/instrument/detector/distance", "to be filled in")
    add(file, f"{entry}/sample/rotation_angle", np.r_[np.nan, 0, 0, np.arange(180), 180])


@pytest.mark.parametrize("entry", ["entry0000", "entry1/tomo_entry"])
def test_nxtomo(entry, folder, reconstruct):
    with h5py.File(folder / "scan.nxs", "w") as file:
        write_nxtomo(file, entry)
    assert_right(reconstruct(folder / "scan.nxs"))


def test_nxtomo_without_its_frames_is_described_and_then_refused(folder, run, tmp_path):
    with h5py.File(folder / "scan.nxs", "w") as file:
        write_nxtomo(file, "entry")
        del file["entry/instrument/detector/data"]
        file["entry/instrument/detector/data"] = h5py.ExternalLink("frames.h5", "/data")
    assert json.loads(run("info", folder, "--json").stdout)["views"] == 180
    assert "frames.h5" in run("reconstruct", folder, "-o", tmp_path / "volume.npy", status=1).stderr


@pytest.mark.parametrize(
    ("dataset", "value"),
    [
        ("instrument/detector/image_key", np.zeros(7)),
        ("instrument/detector/image_key", np.full(184, 9)),
        ("instrument/detector/data", np.zeros(184)),
        ("sample/rotation_angle", np.full(184, np.inf)),
        ("sample/rotation_angle", "none"),
    ],
)
def test_a_wrong_nexus_dataset_is_named(dataset, value, folder, run):
    with h5py.File(folder / "scan.nxs", "w") as file:
        write_nxtomo(file, "entry")
        del file[f"entry/{dataset}"]
        file[f"entry/{dataset}"] = value
    assert dataset in run("info", folder, status=1).stderr
