import shutil

import numpy as np
import pytest

SAVED = {
    "windows": lambda text: (
        "\ufeff" + text.replace("\n", "\r\n").replace('"projections/*.tif"', r"'projections\*.tif'")
    ),
    "hyphens": lambda text: text.replace("source_to_", "source-to-"),
    "units": lambda text: text.replace("= 0.2", '= "200 \u00b5m"').replace("= 62", '= "6.2cm"'),
    "quoted numbers": lambda text: text.replace("= 31", '= "31"'),
    "headings": lambda text: text.replace("source_to_axis", "[geometry]\nsource_to_axis"),
    "the names of the API": lambda text: text.replace("axis_roll", "axis_roll_deg").replace("angles", "angles_deg"),
}


def edit(scan, change):
    text = (scan / "scan.toml").read_text()
    assert change(text) != text
    (scan / "scan.toml").write_bytes(change(text).encode())


@pytest.mark.parametrize("way", SAVED)
def test_scan_toml_as_people_save_it(voxray, scan, way):
    want = voxray.json("info", scan)
    edit(scan, SAVED[way])
    assert voxray.json("info", scan)["settings"] == want["settings"]


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [
        ("axis_column", "axis_colunm", ["axis_colunm", "axis_column", "scan.toml, line"]),
        ("axis_column", "center", ["axis-column", "grid-center"]),
        ("= 0.2", "= 0,2", ["scan.toml, line", "decimal points"]),
        ("= 0.2", '= "1,5"', ["1.5", "[1, 5]"]),
        ("= 0.2", '= "6,5um"', "pixel"),
        ('"0:360"', "0:360", "quotes"),
        ("axis_roll", "axis-column", "twice"),
    ],
)
def test_a_doubtful_scan_toml_is_refused(voxray, scan, old, new, saying):
    edit(scan, lambda text: text.replace(old, new))
    voxray.refuses("reconstruct", scan, "-o", "v.tif", saying=saying, status=2)


def test_info_says_where_each_value_came_from(voxray, scan):
    info = voxray.json("info", scan, "--source-to-axis", "3cm")
    assert (info["views"], info["source_to_axis"], info["source_to_detector"]) == (90, 30, 62)
    assert info["origins"]["source_to_axis"] == "flag"
    assert info["origins"]["source_to_detector"].startswith("scan.toml, line")
    assert info["origins"]["filter"] == "default"
    assert (info["weighting"], info["handedness"]) == ("full turn", "confirmed")


def test_the_record_repeats_the_run_from_anywhere(voxray, scan, tmp_path):
    (tmp_path / 'an "odd" name.txt').write_text("\n".join(str(4 * i + 1) for i in range(90)))
    flags = ["--angles", 'an "odd" name.txt', "--axis-column", "auto", "--white-level", "auto", "--filter", "hann"]
    voxray("reconstruct", "scan", "-o", "first.npy", "--slices", "3:30:2", "--dtype", "uint16", *flags)
    assert '"auto"' not in (tmp_path / "first.voxray.toml").read_text()
    (scan / "scan.toml").write_text("no longer = TOML")
    (tmp_path / "elsewhere").mkdir()
    shutil.move(tmp_path / "first.voxray.toml", tmp_path / "elsewhere")
    voxray("reconstruct", "first.voxray.toml", "-o", "again.npy", cwd=tmp_path / "elsewhere")
    np.testing.assert_array_equal(np.load(tmp_path / "elsewhere/again.npy"), np.load(tmp_path / "first.npy"))


def test_settings_apply_to_another_scan(voxray, scan, tmp_path):
    flags = ["--filter", "hann", "--size", "9,40,40"]
    voxray("reconstruct", scan, "-o", "first.npy", "--projections", scan / "projections/*.tif", *flags)
    voxray("simulate", "-o", "noisy", "--shape", "37,62", "--views", 90, "--noise")
    got = voxray.volume("noisy", "--settings", "first.voxray.toml")
    np.testing.assert_array_equal(got, voxray.volume("noisy", *flags))
    assert not np.array_equal(got, np.load(tmp_path / "first.npy"))


def test_results_in_the_scan_folder_are_never_picked_up(voxray, scan, geometry):
    images = scan / "projections"
    want = voxray.volume(images, *geometry)
    voxray("reconstruct", images, "-o", images / "view_90.tif", "--filter", "hann", *geometry)
    voxray("reconstruct", images, "-o", f"{images}/slices/", *geometry)
    np.testing.assert_array_equal(voxray.volume(images, *geometry), want)
    voxray.refuses("reconstruct", images / "view_90.tif", "-o", "v.tif", *geometry, saying="voxray wrote")


@pytest.mark.parametrize("words", ["", "--white-level 45000", "--flats none"])
def test_the_record_repeats_the_choice_between_flats_and_a_white_level(voxray, scan, tmp_path, words):
    np.save(scan / "open.npy", np.full((37, 62), 52000))
    edit(scan, lambda text: text + 'flats = "open.npy"\n')
    first = voxray.json("reconstruct", scan, "-o", "first.npy", *words.split())
    assert first["white_level"] == {"": None, "--white-level 45000": 45000, "--flats none": 50000}[words]
    np.testing.assert_array_equal(voxray.volume("first.voxray.toml"), np.load(tmp_path / "first.npy"))
