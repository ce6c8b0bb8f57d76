import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_run_leaves_three_files_and_the_scan_untouched(voxray, scan, tmp_path, device):
    before = contents(scan)
    done = voxray("reconstruct", scan, "-o", "v.tif", "--device", device)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["scan", "v.preview.png", "v.tif", "v.voxray.toml"]
    assert contents(scan) == before
    assert np.ptp(Image.open(tmp_path / "v.preview.png").convert("L")) > 200
    volume = tifffile.imread(tmp_path / "v.tif")
    assert f"{volume.min():.5g} to {volume.max():.5g} per mm" in done.stdout


def test_outputs_that_share_a_name_keep_their_own_side_files(voxray, scan, tmp_path):
    for output in ["v.tif", "v.h5", "v/"]:
        voxray("reconstruct", scan, "-o", output)
    records = sorted(file.name for file in tmp_path.glob("*.toml"))
    assert records == ["v.h5.voxray.toml", "v.slices.voxray.toml", "v.voxray.toml"]
    volume = tifffile.imread(tmp_path / "v.tif")
    np.testing.assert_array_equal(tifffile.imread(sorted(tmp_path.glob("v/*.tif"))), volume)
    with h5py.File(tmp_path / "v.h5") as file:
        np.testing.assert_array_equal(next(iter(file.values())), volume)


@pytest.mark.parametrize(
    "words",
    [
        "reconstruct scan -o v.tif",
        "reconstruct scan -o v/",
        "preview scan -o v.png",
        "sweep scan -o v.tif --parameter axis-roll --range 0,1",
        "simulate -o v --shape 8 --views 8",
    ],
)
def test_nothing_is_replaced_without_overwrite(voxray, scan, tmp_path, words):
    voxray(*words.split())
    before = contents(tmp_path)
    voxray.refuses(*words.split(), "--axis-column", 4, saying="overwrite")
    assert contents(tmp_path) == before
    voxray(*words.split(), "--axis-column", 4, "--overwrite")
    assert contents(tmp_path) != before


@pytest.mark.parametrize(
    "words",
    [
        *(f"reconstruct scan -o v.{ending}" for ending in ["tif", "h5", "mhd", "nii", "npy", "raw"]),
        "preview scan -o v.png",
        "sweep scan --parameter axis-column --range 30:32:1 -o v.tif",
        "simulate --shape 8 --views 8 -o v.h5",
    ],
)
def test_overwrite_spares_a_file_of_another_program(voxray, scan, tmp_path, words):
    output = tmp_path / words.split()[-1]
    output.write_text("a week's work")
    voxray.refuses(*words.split(), "--overwrite", saying=[output.name, "voxray did not write"])
    assert output.read_text() == "a week's work"
    output.write_text("")
    voxray(*words.split(), "--overwrite")
    assert output.stat().st_size > 0


def test_side_files_are_protected_too(voxray, scan, tmp_path):
    voxray("reconstruct", scan, "-o", "v.tif")
    (tmp_path / "v.tif").unlink()
    voxray.refuses("reconstruct", scan, "-o", "v.tif", "--filter", "hann", saying=["v.voxray.toml", "--overwrite"])
    voxray("reconstruct", "v.voxray.toml", "-o", "v.tif")
    (tmp_path / "w.preview.png").write_text("a photograph")
    voxray("reconstruct", scan, "-o", "w.tif", "--overwrite")
    assert (tmp_path / "w.preview.png").read_text() == "a photograph"


def test_inputs_are_never_replaced(voxray, scan):
    first = min(scan.glob("projections/*.tif"))
    before = contents(scan)
    for output in [first, f"{scan}/projections/"]:
        voxray.refuses("reconstruct", scan, "-o", output, "--overwrite", saying="projections")
    assert contents(scan) == before


@pytest.mark.parametrize("window", [None, "0:0.1", "2%:98%"])
@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_integer_types(voxray, scan, tmp_path, dtype, window):
    want = voxray.volume(scan)
    report = voxray.json(
        "reconstruct", scan, "-o", "v.npy", "--dtype", dtype, *(["--window", window] if window else [])
    )
    ends = {None: (want.min(), want.max()), "0:0.1": (0, 0.1), "2%:98%": np.percentile(want, [2, 98])}[window]
    np.testing.assert_allclose(report["window"], ends, atol=1e-4 * np.ptp(want))
    stored = np.load(tmp_path / "v.npy")
    assert stored.dtype == dtype
    values = stored * report["scale"] + report["offset"]
    np.testing.assert_allclose(values, want.clip(*report["window"]), atol=0.52 * report["scale"])


def test_slices_order_and_precision(voxray, scan, difference, device):
    want = voxray.volume(scan, "--device", "cpu")
    for words, part in [
        ("--slices 5:30:4", want[5:30:4]),
        ("--slices -3", want[[-3]]),
        ("--slice-order descending", want[::-1]),
        ("--dtype float64", want),
    ]:
        assert difference(voxray.volume(scan, *words.split(), "--device", device), part) < 2e-5


def test_a_turned_grid_gives_oblique_slices(voxray, scan, difference):
    upright = voxray.volume(scan, "--size", 24)
    turned = voxray.volume(scan, "--size", 24, "--grid-rotation", "0,0,90")
    assert difference(turned, upright.transpose(1, 0, 2)[::-1]) < 2e-5


@pytest.mark.parametrize("method", ["fbp", "sirt"])
def test_the_precision_is_saved_and_independent_of_the_type(voxray, scan, difference, tmp_path, method, device):
    flags = ["--method", method, "--iterations", 2, "--slices", "16:20", "--device", device]
    exact = voxray.volume(scan, *flags, "--dtype", "float64")
    narrow = voxray.volume(scan, *flags, "--dtype", "float64", "--precision", "float32")
    assert narrow.dtype == np.float64
    np.testing.assert_array_equal(narrow, narrow.astype(np.float32))
    assert 6e-8 < difference(narrow, exact) < 2e-5
    rounded = voxray.volume(scan, *flags, "--precision", "float64")
    assert rounded.dtype == np.float32
    assert difference(rounded, exact) < 6e-8

    mixed = voxray.volume(scan, *flags, "--dtype", "float64", "--precision", "mixed")
    assert (mixed != mixed.astype(np.float32)).any()
    assert difference(mixed, exact) < 2e-5
    voxray("reconstruct", "scratch.voxray.toml", "-o", "again.npy", "--device", device)
    np.testing.assert_array_equal(np.load(tmp_path / "again.npy"), mixed)
