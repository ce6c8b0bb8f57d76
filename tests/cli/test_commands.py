"""Geometry, alignment, sweeps, projection and solvers, through the command."""

import numpy as np
import pytest
import tifffile
from PIL import Image

GRID = ["--size", "5,64,64", "--voxel", 0.1]


def simulate(voxray, words, name="other"):
    voxray("simulate", "-o", name, *words.split())
    return name


def test_a_misaligned_and_reversed_scan_aligns_itself(voxray, difference, tmp_path, device):
    scan = simulate(voxray, "--shape 128,160 --views 120 --noise --misalign 4.3,-1.2")
    flags = ["--angles", "0:-360", "--device", device]
    found = voxray.json("align", scan, *flags)
    assert found["axis_column"] == pytest.approx(83.8, abs=0.2)
    assert found["axis_roll_deg"] == pytest.approx(-1.2, abs=0.1)
    assert found["direction"] == "reversed"

    done = voxray("reconstruct", scan, "-o", "v.npy", *GRID, *flags)
    assert f"--axis-column {found['axis_column']:g}" in done.stderr
    assert "reversed" in done.stderr
    assert f"axis_column = {found['axis_column']:g}" in (tmp_path / "v.voxray.toml").read_text()
    want = voxray.volume(scan, *GRID, "--axis-column", 83.8, "--axis-roll", -1.2)
    assert difference(np.load(tmp_path / "v.npy"), want) < 0.03


def test_the_axis_counts_before_cropping_and_binning(voxray):
    scan = simulate(voxray, "--shape 96,160 --views 120 --misalign 4.3,0")
    found = voxray.json("align", scan, "--crop", "4:90,7:158", "--bin", 2)
    assert found["axis_column"] == pytest.approx(83.8, abs=0.2)


def test_a_given_axis_is_obeyed_but_align_doubts_the_files(voxray, scan):
    assert voxray.json("reconstruct", scan, "-o", "v.tif", "--axis-column", 28)["axis_column"] == 28
    toml = scan / "scan.toml"
    toml.write_text(toml.read_text().replace("30.5", "28"))
    assert voxray.json("preview", scan, "-o", "look.png")["axis_column"] == 28
    assert voxray.json("align", scan)["axis_column"] == pytest.approx(30.5, abs=0.2)


def test_a_repeated_last_view_is_noticed(voxray, scan):
    assert "repeats" not in voxray("reconstruct", scan, "-o", "a.tif").stderr
    both_ends = simulate(voxray, "--shape 37,62 --views 91 --angles 0..360")
    assert "repeats" not in voxray("reconstruct", both_ends, "-o", "b.tif").stderr
    stepped = voxray("reconstruct", both_ends, "-o", "c.tif", "--angles", f"0:360:{360 / 91}")
    assert "give --angles 0..360" in stepped.stderr


@pytest.mark.parametrize(
    ("views", "true", "stated"), [(91, "0..360", "0:360"), (89, "0:356", "0:360"), (90, "10:-350", "10..-350")]
)
def test_a_repeated_or_lost_end_view_corrects_the_range(voxray, views, true, stated):
    scan = simulate(voxray, f"--shape 37,62 --views {views} --angles {true} --noise")
    assert f"--angles {true} takes" in voxray("reconstruct", scan, "-o", "a.npy", "--angles", stated).stderr
    np.testing.assert_array_equal(voxray.volume(scan, "--angles", stated), voxray.volume(scan))
    np.testing.assert_array_equal(voxray.volume("a.voxray.toml"), voxray.volume(scan))
    for some in (("--views", "::2", "--rings", "on"), ("--views", "0:88")):
        np.testing.assert_array_equal(voxray.volume(scan, "--angles", stated, *some), voxray.volume(scan, *some))


@pytest.mark.parametrize("views", [89, 91])
def test_a_count_that_is_not_round_is_no_reason_to_change_the_range(voxray, views):
    scan = simulate(voxray, f"--shape 37,62 --views {views} --angles 0:360 --noise")
    assert "takes the place" not in voxray("reconstruct", scan, "-o", "a.npy").stderr


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("--angles 100:320", "short scan"),
        ("--axis-column 6", "half-fan"),
        ("--axis-tilt 30", "laminography"),
        ("--helix-pitch 3", "helix"),
    ],
)
def test_info_names_the_weighting(voxray, scan, words, name):
    assert voxray.json("info", scan, *words.split())["weighting"] == name


@pytest.fixture
def shifts(counts, tmp_path):
    """How far each view of drifted.npy has moved, in rows and columns."""
    shifts = np.random.default_rng(0).integers(-1, 2, (90, 2))
    np.save(tmp_path / "drifted.npy", [np.roll(image, by, (0, 1)) for image, by in zip(counts, shifts, strict=True)])
    return shifts


def test_shifts_are_undone(voxray, shifts, geometry, scan, difference, tmp_path):
    np.savetxt(tmp_path / "shifts.txt", shifts)
    flags = ["--size", "5,40,40", "--voxel", 0.1]
    want = voxray.volume(scan, *flags)
    assert difference(voxray.volume("drifted.npy", "--shifts", "shifts.txt", *geometry, *flags), want) < 0.01
    assert difference(voxray.volume("drifted.npy", *geometry, *flags), want) > 0.03


def test_ufos_parameters_may_vary_by_view(voxray, shifts, geometry, scan, difference):
    z, x = (",".join(map(str, centers)) for centers in (shifts + [37 / 2, 62 / 2]).T)
    flags = ["--size", "5,40,40", "--voxel", 0.1]
    got = voxray.volume("drifted.npy", "--center-position-z", z, "--center-position-x", x, *geometry, *flags)
    np.testing.assert_array_equal(voxray.volume("scratch.voxray.toml"), got)
    assert difference(got, voxray.volume(scan, *flags)) < 0.01
    voxray.refuses("reconstruct", scan, "-o", "v.npy", "--center-position-x", "30,31", saying="90 views")


def test_vectors_describe_the_same_scan(voxray, scan, difference, tmp_path):
    angles = np.radians(np.arange(90) * 4)
    zero = np.zeros(90)
    u, beam = np.c_[np.cos(angles), np.sin(angles), zero], np.c_[-np.sin(angles), np.cos(angles), zero]
    np.savetxt(tmp_path / "vectors.txt", np.c_[-31 * beam, 31 * beam, 0.2 * u, zero, zero, zero + 0.2])
    got = voxray.volume(scan, "--vectors", "vectors.txt", *GRID)
    assert difference(got, voxray.volume(scan, *GRID)) < 1e-4


@pytest.mark.parametrize(
    ("parameter", "values"),
    [
        ("axis-column", "29:32:1.5"),
        ("axis-roll", "-5..5:5"),
        ("detector-angle-x", "-2,2"),
        ("volume-angle-y", "0,20"),
        ("cutoff", "0.5,1"),
        ("rings", "0,1"),
    ],
)
def test_a_sweep_equals_separate_runs(voxray, scan, difference, tmp_path, parameter, values, device):
    flags = ["--size", "37,62,62", "--slices", 25, "--device", device]
    report = voxray.json("sweep", scan, "-o", "s.tif", "--parameter", parameter, "--range", values, *flags)
    for image, value in zip(tifffile.imread(tmp_path / "s.tif"), report["values"], strict=True):
        assert difference(image, voxray.volume(scan, f"--{parameter}", value, *flags)[0]) < 2e-5


def test_a_sweep_names_the_sharpest(voxray, tmp_path):
    scan = simulate(voxray, "--shape 16,128 --views 180 --misalign 3,0")
    done = voxray("sweep", scan, "-o", "s.tif", "--parameter", "axis_column", "--range", "63:70:0.5")
    assert "Best axis-column: 66.5" in done.stdout
    assert len((tmp_path / "s.scores.csv").read_text().splitlines()) == 15
    assert Image.open(tmp_path / "s.preview.png").width > 128


def test_a_sweep_takes_a_window_in_percentiles(voxray, scan, tmp_path):
    words = ["--parameter", "cutoff", "--range", "0.5,1", "--dtype", "uint16", "--window", "10%:90%"]
    voxray("sweep", scan, "-o", "s.npy", *words)
    images = np.load(tmp_path / "s.npy")
    np.testing.assert_allclose([np.mean(images == 0), np.mean(images == 65535)], 0.1, atol=0.01)


def test_a_preview_of_a_large_grid_is_coarse(voxray, scan, tmp_path):
    voxray("preview", scan, "-o", "look.png", "--size", "3000,6000,6000", "--voxel", 0.001)
    assert np.ptp(Image.open(tmp_path / "look.png").convert("L")) > 200


@pytest.mark.parametrize("words", ["", "--source-to-axis 60 --source-to-detector 90 --model interpolated"])
def test_a_projected_volume_reconstructs_to_itself(voxray, difference, tmp_path, words, device):
    z, y, x = np.mgrid[-12:12, -16:17, -20:20]
    blob = np.exp(-((x - 4) ** 2 + (y + 3) ** 2 + (z - 2) ** 2) / 40).astype(np.float32)
    np.save(tmp_path / "blob.npy", blob)
    voxray("project", "blob.npy", "-o", "views", "--voxel", 0.25, "--device", device, *words.split())
    assert difference(voxray.volume("views"), blob) < 0.03


def test_projection_in_the_geometry_of_a_scan(voxray, scan, counts, difference, tmp_path):
    voxray("reconstruct", scan, "-o", "v.nii")
    voxray("project", "v.nii", "-o", "again.tif", "--settings", "v.voxray.toml")
    assert difference(tifffile.imread(tmp_path / "again.tif"), -np.log(counts / 50000)) < 0.05


@pytest.mark.parametrize("method", ["sirt", "sart", "cgls", "mlem", "tv"])
def test_solvers(voxray, scan, tmp_path, method, device):
    done = voxray("reconstruct", scan, "-o", "v.npy", "--method", method, "--bin", 2, "--device", device)
    assert "iteration 2: residual" in done.stderr
    assert (tmp_path / "v.residual.png").exists()
    middle = np.s_[8:10, 14:17, 14:17]
    want = voxray.volume(scan, "--bin", 2)[middle].mean()
    assert np.load(tmp_path / "v.npy")[middle].mean() == pytest.approx(want, rel=0.05)


def test_tv_holds_negative_values_back_unless_told_not_to(voxray, scan):
    words = ["reconstruct", scan, "-o", "v.npy", "--overwrite", "--method", "tv", "--iterations", 8, *GRID]
    assert voxray.json(*words)["negative_weight"] > 0
    assert voxray.json(*words, "--bounds", ":")["negative_weight"] == 0


def test_solver_options(voxray, scan, tmp_path):
    mask = np.ones((5, 64, 64), np.uint8)
    mask[:, :20] = 0
    np.save(tmp_path / "mask.npy", mask)
    words = "--method sirt --iterations 3 --start fbp --bounds 0:0.1 --mask mask.npy".split()
    assert len(voxray.json("reconstruct", scan, "-o", "v.npy", *GRID, *words)["residuals"]) == 3
    volume = np.load(tmp_path / "v.npy")
    assert (volume.min(), volume.max(), volume[:, :20].max()) == (0, np.float32(0.1), 0)


def test_noise_follows_the_seed(voxray, counts, tmp_path):
    stacks = []
    for i, seed in enumerate([1, 1, 2]):
        stacks.append(
            tifffile.imread(tmp_path / simulate(voxray, f"--shape 37,62 --views 90 --noise --seed {seed}", f"{i}.tif"))
        )
    np.testing.assert_array_equal(stacks[0], stacks[1])
    assert not np.array_equal(stacks[0], stacks[2])
    assert np.std((stacks[0] - counts.astype(float)) / np.sqrt(counts)) == pytest.approx(1, abs=0.01)
