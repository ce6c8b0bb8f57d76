"""Times the whole command, from files to files in a RAM disk, beside a script that does the same with ASTRA."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

import files
import voxray as vx
from rows import CONE_1024
from timing import empty, figure, median_ms, print_header, print_row

ALIGN = ("--axis-column", "auto", "--axis-roll", "auto", "--direction", "auto")

# A name, and the arguments of voxray. The scan's geometry is given in full unless they say otherwise.
COMMANDS = {
    "whole process": ("reconstruct", "scan", "-o", "out/slices/"),
    "whole process, aligning": ("reconstruct", "scan", "-o", "out/slices/", *ALIGN),
    "whole process, 16-bit": ("reconstruct", "scan", "-o", "out/slices/", "--dtype", "uint16"),
    **{f"to {end}": ("reconstruct", "scan", "-o", f"out/volume{end}") for end in (".tif", ".zarr")},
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


def _time(folder: Path, *command: object, patience: float = 2) -> float:
    return median_ms(lambda: _run(folder, *command), lambda: empty(folder / "out"), patience)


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
        vx.simulate(folder / "scan", shape=work.detector, views=work.views, **files.settings_of(work))
        for title, arguments in commands.items():
            ours, peer = _time(folder, voxray, *arguments, patience=2 if title == "whole process" else 1), ["", "", ""]
            if with_astra and title == "whole process":
                mine, script = _middle_slice(folder), Path(__file__).resolve().with_name("astra_script.py")
                theirs = _time(folder, sys.executable, script, "scan", "out/slices", files.WHITE_LEVEL)
                # Inside the field of view; outside it the two pad their rows differently.
                inside = (slice(len(mine) // 4, -len(mine) // 4),) * 2
                difference = np.linalg.norm((mine - _middle_slice(folder))[inside]) / np.linalg.norm(mine[inside])
                peer = [figure(theirs), f"{theirs / ours:.1f}", f"{difference:.0e}"]
            print_row([title, figure(ours), *peer])
