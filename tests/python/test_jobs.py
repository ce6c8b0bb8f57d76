"""Scans on disk. The command's own tests cover the settings; these cover the way from Python to them."""

import json
import logging
import subprocess

import numpy as np
import pytest

import voxray as vx
from scenes import error


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans") / "größe 48"
    vx.simulate(folder, size=48, views=90, axis_column=25.5)
    return folder


def test_reconstruct_does_what_the_command_does(scan, voxray_command, tmp_path):
    flags = ["--axis-column", "25.5", "--size", "9,40,44", "--slices", "2:8", "--filter", "hann", "--mirror"]
    subprocess.run([voxray_command, "reconstruct", scan, "-o", tmp_path / "command.npy", *flags], check=True)
    expected = np.load(tmp_path / "command.npy")
    settings = {"axis_column": np.float32(25.5), "size": (9, 40, 44), "slices": np.s_[2:8], "filter": "hann"}
    assert error(vx.reconstruct(scan, mirror=True, rings=None, **settings), expected) < 2e-5

    report = vx.reconstruct(str(scan), output=tmp_path / "python.npy", mirror=True, dtype=np.float32, **settings)
    assert report["axis_column"] == 25.5
    np.testing.assert_array_equal(np.load(tmp_path / "python.npy"), expected)
    with pytest.raises((RuntimeError, ValueError), match="overwrite"):
        vx.reconstruct(scan, output=tmp_path / "python.npy")


def test_info_is_the_commands_json(scan, voxray_command):
    printed = json.loads(subprocess.run([voxray_command, "info", scan, "--json"], capture_output=True).stdout)
    found = vx.info(scan)
    assert found.keys() == printed.keys()
    assert found["views"] == printed["views"] == 90
    assert vx.load(scan, views=range(0, 90, 3)).geometry.views == 30


def test_load_gives_what_fbp_takes(scan):
    angles = np.arange(90) * 4.0
    assert error(vx.fbp(*vx.load(scan, angles_deg=angles)), vx.reconstruct(scan)) < 2e-5


def test_align_sweep_and_preview(scan, tmp_path):
    found = vx.align(scan)
    assert "axis_column" in found.found
    assert found.geometry.axis_column == found.axis_column == pytest.approx(25.5, abs=0.2)
    for values in ("23.5:28:1", np.arange(23.5, 28)):
        swept = vx.sweep(scan, parameter="axis_column", values=values)
        assert (swept.best, len(swept.images)) == (25.5, 5)
    vx.preview(scan, tmp_path / "look.png")
    assert (tmp_path / "look.png").read_bytes().startswith(b"\x89PNG")


def test_a_job_reports_to_python_and_prints_nothing(scan, caplog, capfd):
    fractions = []
    with caplog.at_level(logging.INFO, "voxray"):
        vx.reconstruct(scan, axis_column="auto", progress=lambda _, fraction: fractions.append(fraction))
    assert fractions[-1] == 1
    assert "axis" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_an_exception_in_progress_leaves_no_output(scan, tmp_path):
    def interrupt(task, fraction):
        if "project" in task:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vx.reconstruct(scan, tmp_path / "volume.tif", progress=interrupt)
    assert not (tmp_path / "volume.tif").exists()


def test_mistakes_are_named(scan):
    with pytest.raises(ValueError, match="axis.column"):
        vx.reconstruct(scan, center=25.5)
    with pytest.raises((RuntimeError, ValueError), match="nowhere"):
        vx.reconstruct(b"nowhere\xff")
    with pytest.raises(TypeError, match="scan must be a path"):
        vx.reconstruct(np.zeros((3, 3, 3)))


def test_a_real_scan_matches_astra(data):
    tifffile = pytest.importorskip("tifffile")
    volume = vx.reconstruct(data / "parallel-tooth/tooth.h5", axis_column=295.75, padding="zero", size=(2, 640, 640))
    expected = tifffile.imread(data / "parallel-tooth/astra-slices.tif").squeeze()
    assert error(volume[0, 120:-120, 120:-120], expected[120:-120, 120:-120]) < 0.05
