"""Every way of storing one scan gives one volume, or a message that names the cause."""

import h5py
import numpy as np
import pytest
import tifffile


@pytest.fixture
def want(voxray, scan):
    return voxray.volume(scan)


def write_series(folder, images, name="p{}.tif"):
    folder.mkdir(parents=True, exist_ok=True)
    for i, image in enumerate(images):
        tifffile.imwrite(folder / name.format(i), image)


def test_an_odd_folder_with_stray_files(voxray, counts, geometry, want, tmp_path):
    folder = tmp_path / "Pr\u00f6be [2] \u6837"
    write_series(folder, counts, "Bild {}.TIF")
    tifffile.imwrite(folder / "overview.tif", counts[0])
    (folder / "._Bild 0.TIF").write_text("resource fork")
    (folder / "notes.txt").write_text("bring coffee")
    np.testing.assert_array_equal(voxray.volume(folder, *geometry), want)
    np.testing.assert_array_equal(voxray.volume(folder, "--projections", "*.tif", *geometry), want)


def test_stacks(voxray, counts, geometry, want, tmp_path):
    tifffile.imwrite(tmp_path / "pages.tif", counts)
    np.save(tmp_path / "stack.npy", counts)
    (tmp_path / "block.raw").write_bytes(bytes(100) + counts.astype(">u2").tobytes())
    write_series(tmp_path / "sinograms", counts.transpose(1, 0, 2))
    raw = ["--raw-shape", "37,62", "--raw-byte-order", "big", "--raw-header", 100]
    for words in [["pages.tif"], ["stack.npy"], ["block.raw", *raw], ["sinograms", "--sinograms"]]:
        np.testing.assert_array_equal(voxray.volume(*words, *geometry), want)


def test_any_hdf5_layout(voxray, counts, geometry, want, difference, tmp_path):
    with h5py.File(tmp_path / "odd.h5", "w") as file:
        file["a/frames"], file["a/turn"] = counts + 100, np.arange(90) * 4.0
        file["b/open"], file["b/shut"] = np.full((3, 37, 62), 50100), np.full((2, 37, 62), 100)
    paths = "--dataset /a/frames --angles-dataset /a/turn --flats-dataset /b/open --darks-dataset /b/shut".split()
    assert difference(voxray.volume("odd.h5", *paths, *geometry[:6], *geometry[8:12]), want) < 1e-5


@pytest.mark.parametrize("ending", ["h5", "hdf5", "hdf"])
def test_an_hdf5_file_is_found_in_its_folder(voxray, counts, geometry, want, difference, tmp_path, ending):
    (tmp_path / "lab").mkdir()
    with h5py.File(tmp_path / f"lab/frames.{ending}", "w") as file:
        file["entry/data/data"] = counts
    assert difference(voxray.volume("lab", "--dataset", "/entry/data/data", *geometry), want) < 1e-5


def test_flats_and_darks_by_glob_or_by_name(voxray, counts, geometry, want, difference, tmp_path):
    gain = np.random.default_rng(0).uniform(0.5, 1, counts.shape[1:]).astype(np.float32)
    write_series(tmp_path / "lab", counts * gain + 200)
    write_series(tmp_path / "lab", [49000 * gain + 200, 51000 * gain + 200], "flat_{}.tif")
    write_series(tmp_path / "lab/Darks", [np.full_like(gain, 200)])
    globs = ["--projections", "*.tif", "--flats", "flat*", "--darks", "Darks/*.tif"]
    for words in [[], globs]:
        assert difference(voxray.volume("lab", *geometry[:-2], *words), want) < 1e-5


def test_other_values_and_orientations(voxray, counts, geometry, want, difference, tmp_path):
    np.save(tmp_path / "integrals.npy", -np.log(counts / 50000))
    np.save(tmp_path / "turned.npy", np.rot90(counts[:, :, ::-1] / 50000, -1, axes=(1, 2)))
    assert difference(voxray.volume("integrals.npy", "--values", "line-integrals", *geometry), want) < 1e-5
    turned = voxray.volume("turned.npy", "--values", "transmission", "--rotate-images", 90, "--mirror", *geometry)
    assert difference(turned, want) < 1e-5


def test_an_angle_file_may_name_the_images(voxray, scan, want, difference, tmp_path):
    names = sorted(file.name for file in scan.glob("projections/*.tif"))
    lines = [f"{names[i]};{4 * i}\r\n" for i in np.random.default_rng(0).permutation(90)]
    (tmp_path / "angles.csv").write_text("\ufefffile;angle\r\n" + "".join(lines))
    assert difference(voxray.volume(scan, "--angles", "angles.csv"), want) < 1e-5


def test_a_gap_needs_an_angle_for_each_image(voxray, scan, tmp_path):
    files = sorted(scan.glob("projections/*.tif"))
    files[40].unlink()
    voxray.refuses("reconstruct", scan, "-o", "v.tif", saying=["gap", files[39].name, files[41].name])
    np.savetxt(tmp_path / "angles.txt", np.delete(np.arange(90) * 4, 40))
    assert "gap" in voxray("reconstruct", scan, "-o", "v.tif", "--angles", "angles.txt").stderr


@pytest.mark.parametrize("damage", ["empty", "cut short", "resized", "broken link"])
def test_a_bad_image_is_named(voxray, scan, counts, damage):
    file = sorted(scan.glob("projections/*.tif"))[50]
    if damage == "resized":
        tifffile.imwrite(file, counts[0, :, 1:])
    elif damage == "broken link":
        file.unlink()
        file.symlink_to("nowhere")
    else:
        file.write_bytes(file.read_bytes()[: 0 if damage == "empty" else 3000])
    voxray.refuses("reconstruct", scan, "-o", "v.tif", saying=file.name)


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        ("--angles 0:360:5", ["angles", "72", "90"]),
        ("--angles angels.txt", "angels.txt"),
        ("--angles 0:6.2832", "radians"),
        ("--source-to-detector 20", ["--source-to-detector", "source_to_axis"]),
        ("--flats flats/*.tif", "--flats"),
        ("--grid-center 500,0,0", "grid"),
        ("--slices 90:99", "--slices"),
        ("--crop 50:60,0:9", "--crop"),
        ("--delta-beta 100", "--energy"),
        ("--part 1", "--part"),
        ("--device cuda:99", "cuda:99"),
    ],
)
def test_impossible_settings_are_named(voxray, scan, words, saying):
    voxray.refuses("reconstruct", scan, "-o", "v.tif", *words.split(), saying=saying)


def test_what_is_missing_is_asked_for(voxray, scan):
    voxray.refuses("reconstruct", "nothing", "-o", "v.tif", saying="nothing")
    voxray.refuses("reconstruct", scan / "projections", "-o", "v.tif", saying="--angles")
    assert voxray.json("info", scan / "projections")["views"] == 90


def test_bad_pixels_are_counted(voxray, counts, geometry, tmp_path):
    images = counts.astype(np.float32)
    images[3, 18, 20], images[40, 10, 30], images[80, 25, 31] = np.nan, np.inf, 0
    np.save(tmp_path / "bad.npy", images)
    assert voxray.json("reconstruct", "bad.npy", "-o", "v.npy", *geometry)["repaired_pixels"] == 3
    assert np.isfinite(np.load(tmp_path / "v.npy")).all()


def test_without_a_pixel_size_lengths_are_in_pixels(voxray, scan):
    done = voxray("reconstruct", scan / "projections", "-o", "v.tif", "--angles", "0:360")
    assert "lengths are in pixels" in done.stderr
    assert "per pixel" in done.stdout


def write_dxchange(file, counts, theta):
    with h5py.File(file, "w") as scan:
        scan["exchange/data"], scan["exchange/theta"] = counts, theta
        scan["exchange/data_dark"] = np.full((1, 37, 62), 3000, np.uint16)


def test_another_scan_in_the_folder_lends_nothing(voxray, scan, counts, want):
    write_dxchange(scan / "other.h5", counts, np.arange(90.0))
    np.testing.assert_array_equal(voxray.volume(scan), want)


@pytest.mark.parametrize("theta", [np.zeros(90), np.full(90, np.nan), np.arange(89.0)])
def test_unusable_angles_can_be_replaced(voxray, counts, geometry, want, tmp_path, theta):
    write_dxchange(tmp_path / "scan.h5", counts, theta)
    voxray.refuses("reconstruct", "scan.h5", "-o", "v.tif", saying=["/exchange/theta", "--angles"])
    np.testing.assert_array_equal(voxray.volume("scan.h5", *geometry, "--darks", "none"), want)


@pytest.mark.parametrize("virtual", [False, True])
def test_a_linked_file_is_an_input(voxray, counts, geometry, tmp_path, virtual):
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        file["data"] = counts
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        if virtual:
            layout = h5py.VirtualLayout(counts.shape, counts.dtype)
            layout[:] = h5py.VirtualSource("frames.h5", "data", counts.shape)
            file.create_virtual_dataset("exchange/data", layout)
        else:
            file["exchange/data"] = h5py.ExternalLink("frames.h5", "data")
    for words in [[], ["--dataset", "exchange/data"]]:
        voxray.refuses("reconstruct", "scan.h5", "-o", "frames.h5", "--overwrite", *geometry, *words, saying="input")


def test_a_lost_last_image_and_a_wrong_unit_are_suspected(voxray, scan):
    last = max(scan.glob("projections/*.tif"))
    last = last.rename(last.with_suffix(".tiff"))
    assert voxray.json("info", scan, "--projections", "projections/*")["warnings"] == []
    assert "without a unit" in voxray("info", scan, "--pixel", 200).stderr
    last.unlink()
    assert "90 would be usual" in voxray("info", scan).stderr


def test_a_volume_in_one_tiff_page_is_refused(voxray, counts, geometry, tmp_path):
    tifffile.imwrite(tmp_path / "deep.tif", counts, volumetric=True, tile=(16, 16, 16))
    voxray.refuses("reconstruct", "deep.tif", "-o", "v.tif", *geometry, saying="ImageDepth")
