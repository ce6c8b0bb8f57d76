"""Times the whole command, from files to files in a RAM disk, beside a script that does the same with ASTRA."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

from rows import CONE_1024
from timing import figure, median_ms, print_header, print_row

WHITE_LEVEL = 50000
ALIGN = ("--axis-column", "auto", "--axis-roll", "auto", "--direction", "auto")
PAGANIN = ("--delta-beta", "100", "--propagation-distance", "500", "--energy", "20")

# A name, and the arguments of voxray. The scan's geometry is given in full unless they say otherwise.
COMMANDS = {
    "whole process": ("reconstruct", "scan", "-o", "out/slices/"),
    "whole process, aligning": ("reconstruct", "scan", "-o", "out/slices/", *ALIGN),
    "whole process, ring removal": ("reconstruct", "scan", "-o", "out/slices/", "--rings", "on"),
    "whole process, bad pixels": ("reconstruct", "scan", "-o", "out/slices/", "--bad-pixels", "on"),
    "whole process, Paganin": ("reconstruct", "scan", "-o", "out/slices/", *PAGANIN),
    "whole process, 16-bit": ("reconstruct", "scan", "-o", "out/slices/", "--dtype", "uint16"),
    **{f"to {end}": ("reconstruct", "scan", "-o", f"out/volume{end}") for end in (".tif", ".h5", ".zarr", ".npy")},
    "align": ("align", "scan", *ALIGN),
    "preview": ("preview", "scan", "-o", "out/look.png"),
    "sweep of 21": ("sweep", "scan", "-o", "out/sweep.tif", "--parameter", "axis-column", "--range", "501:522:1"),
    "info": ("info", "scan"),
    "start-up": ("--help",),
}


def _run(folder: Path, *command: object) -> None:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed: {done.stderr}")


def _time(folder: Path, *command: object) -> float:
    def clear() -> None:
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()

    return median_ms(lambda: _run(folder, *command), clear)


def _middle_slice(folder: Path) -> np.ndarray:
    slices = sorted((folder / "out/slices").glob("*.tif"))
    return np.asarray(tifffile.imread(slices[len(slices) // 2]))


def run(pattern: str, with_astra: bool) -> None:
    commands = {name: arguments for name, arguments in COMMANDS.items() if re.search(pattern, name)}
    if not commands:
        return
    voxray, work = os.environ.get("VOXRAY_COMMAND", "voxray"), CONE_1024
    print_header(f"Command, on {work.name} as 16-bit TIFFs", "voxray", "ASTRA script", "Times faster", "Difference")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        folder = Path(name)
        scan = (
            f"--shape {work.detector[0]} --views {work.views} --pixel {work.pixel} --white-level {WHITE_LEVEL} "
            f"--source-to-axis {work.source_to_axis} --source-to-detector {2 * work.source_to_axis} "
            f"--axis-column {(work.detector[1] - 1) / 2} --axis-roll 0 --direction as-given --size {work.volume[0]}"
        )
        _run(folder, voxray, "simulate", "-o", "scan", *scan.split())
        for title, arguments in commands.items():
            ours, peer = _time(folder, voxray, *arguments), ["", "", ""]
            if with_astra and title == "whole process":
                mine, script = _middle_slice(folder), Path(__file__).resolve().with_name("astra_script.py")
                theirs = _time(folder, sys.executable, script, "scan", "out/slices", WHITE_LEVEL)
                # Inside the field of view; outside it the two pad their rows differently.
                inside = (slice(len(mine) // 4, -len(mine) // 4),) * 2
                difference = np.linalg.norm((mine - _middle_slice(folder))[inside]) / np.linalg.norm(mine[inside])
                peer = [figure(theirs), f"{theirs / ours:.1f}", f"{difference:.0e}"]
            print_row([title, figure(ours), *peer])
