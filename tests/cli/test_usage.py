import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

COMMANDS = ["info", "preview", "reconstruct", "align", "sweep", "project", "simulate", "devices"]


def test_help_names_every_command(voxray):
    overview = voxray("--help").stdout
    for command in COMMANDS:
        assert command in overview
        assert f"Usage: voxray {command}" in voxray(command, "--help").stdout


def test_the_manual_has_every_setting_with_its_help(voxray):
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    rows = dict(re.findall(r"^\| `([a-z-]+)` \|(.*)$", manual, re.MULTILINE))
    entries = {}
    for command in COMMANDS:
        text = re.sub(r"\n {34}", "  ", voxray(command, "--help").stdout)
        entries.update(re.findall(r"^  --([a-z-]+)(?: \S+)? +(.*)$", text, re.MULTILINE))
    del entries["json"], entries["quiet"]
    assert set(rows) == {*entries, "scan"}
    for name, entry in entries.items():
        help_text, default = re.fullmatch(r"(.*?)(?: \[(\S+)\])?", " ".join(entry.split())).groups()
        assert help_text in rows[name]
        assert not default or f"| `{default}` |" in rows[name]


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        ("", "command is missing"),
        ("rebuild scan", "rebuild"),
        ("reconstruct scan", "-o"),
        ("reconstruct -o v.tif", "SCAN"),
        ("reconstruct scan more -o v.tif", "more"),
        ("reconstruct scan -o v.tif --axis-colum 3", "--axis-column"),
        ("reconstruct scan -o v.tif --pixel-size 3", "--pixel"),
        ("reconstruct scan -o v.tif --center 3", ["axis-column", "grid-center"]),
        ("reconstruct scan -o v.tif --filter hanning", ["--filter", "hann", "hanning"]),
        ("reconstruct scan -o v.tif --pixel", "--pixel"),
        ("reconstruct scan -o v.tif --source-to-axis -5", "--source-to-axis"),
        ("reconstruct scan -o v.tif --source-to-axis nan", "--source-to-axis"),
        ("reconstruct scan -o v.tif --memory 8", "8GB"),
        ("reconstruct scan -o v.jpg", ".zarr"),
        ("reconstruct scan -o v.tif --views 60", "A:B:STEP"),
        ("reconstruct scan -o v.tif --noise", "does not apply"),
        ("sweep scan -o s.tif --parameter filter --range 0:1:0.5", "cannot be swept"),
        ("sweep scan -o s.tif --parameter axis-column --range 0:1e12:1", "4096"),
        ("preview scan -o look.tif", ".png"),
    ],
)
def test_bad_usage(voxray, scan, words, saying):
    voxray.refuses(*words.split(), saying=saying, status=2)


def test_negative_values_are_not_taken_for_flags(voxray, scan):
    info = voxray.json("info", scan, "--angles", "-180:180", "--axis-roll", "-.5", "--grid-center", "-1,0,0")
    assert (info["angles_deg"][0], info["axis_roll_deg"], info["grid"]["center"]) == (-180, -0.5, [-1, 0, 0])


def test_switches_go_either_way(voxray, scan):
    for words, mirror in [
        ("--mirror", "true"),
        ("--mirror true", "true"),
        ("--mirror false", "false"),
        ("--no-mirror", "false"),
    ]:
        assert voxray.json("info", *words.split(), scan)["settings"]["mirror"] == mirror


def test_devices_end_with_the_cpu(voxray):
    assert voxray.json("devices")["devices"][-1]["id"] == "cpu"


def test_only_a_terminal_gets_a_progress_bar(voxray, scan):
    assert "\r" not in voxray("reconstruct", scan, "-o", "a.tif").stderr
    ours, theirs = pty.openpty()
    subprocess.run(voxray.line("reconstruct", scan, "-o", voxray.folder / "b.tif"), stderr=theirs, check=True)
    assert re.search(rb"\r[a-z -]+ \[#+ *\] +\d+%", os.read(ours, 1 << 16))
    os.close(ours)
    os.close(theirs)
