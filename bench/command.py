"""Times the whole command, from files to files in a RAM disk, beside scripts that do the same with ASTRA or LEAP."""

import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import voxray as vx
from contest import ALIKE, Contest, Peer, Run, print_table
from plain_files import middle_slice
from rows import CONE_1024
from scan import WHITE_LEVEL, settings_of
from timing import empty, median_ms

WORK = CONE_1024
VOXRAY = os.environ.get("VOXRAY_COMMAND", "voxray")
MODULES = {"ASTRA": "astra", "LEAP": "leapctype"}
ALIGN = ("--axis-column", "auto", "--axis-roll", "auto", "--direction", "auto")
COLUMNS = f"{WORK.detector[1] // 2 - 11}:{WORK.detector[1] // 2 + 10}:1"

Command = tuple[object, ...]


class Job(NamedTuple):
    """`result` takes what is compared from the working folder and the standard output."""

    ours: Command
    theirs: dict[str, Command]
    result: Callable[[Path, str], Any] = lambda folder, printed: None
    tolerance: float = ALIKE


def _script(peer: str, task: str, *arguments: str) -> dict[str, Command]:
    script = Path(__file__).resolve().with_name(f"{peer.lower()}_script.py")
    return {peer: (sys.executable, script, task, "scan", WHITE_LEVEL, *arguments)}


def _slice_of(output: str) -> Callable[[Path, str], Any]:
    def result(folder: Path, printed: str) -> Any:
        image = middle_slice(folder / output)
        # Inside the field of view; outside it each toolkit pads the rows in its own way.
        return image[(slice(len(image) // 4, -len(image) // 4),) * 2]

    return result


def _whole(output: str) -> Job:
    ours = (VOXRAY, "reconstruct", "scan", "-o", output)
    return Job(ours, _script("ASTRA", "reconstruct", output), _slice_of(output), 1e-3)


IMPORTS: dict[str, Command] = {
    # LEAP imports PyTorch if it can.
    peer: (sys.executable, "-c", f"import sys; sys.modules['torch'] = None; import {module}")
    for peer, module in MODULES.items()
}

# The scan's geometry is given in full, unless the arguments say otherwise.
JOBS = {
    "whole process": _whole("out/slices/"),
    "whole process, aligning": Job(
        (VOXRAY, "reconstruct", "scan", "-o", "out/slices/", *ALIGN),
        _script("LEAP", "reconstruct", "out/slices/"),
        _slice_of("out/slices/"),
    ),
    "whole process, 16-bit": Job(
        (VOXRAY, "reconstruct", "scan", "-o", "out/slices/", "--dtype", "uint16"),
        _script("ASTRA", "reconstruct", "out/slices/", "uint16"),
    ),
    **{f"to {ending}": _whole(f"out/volume{ending}") for ending in (".tif", ".zarr")},
    "align": Job(
        (VOXRAY, "align", "scan", "--json", *ALIGN),
        _script("LEAP", "align"),
        lambda folder, printed: json.loads(printed[printed.index("{") :])["axis_column"],
        0.5 / WORK.detector[1],  # A quarter of a pixel.
    ),
    "preview": Job((VOXRAY, "preview", "scan", "-o", "out/look.png"), _script("LEAP", "preview", "out/look.png")),
    "sweep of 21": Job(
        (VOXRAY, "sweep", "scan", "-o", "out/sweep.tif", "--parameter", "axis-column", "--range", COLUMNS),
        _script("LEAP", "sweep", "out/sweep.tif", COLUMNS),
        _slice_of("out/sweep.tif"),
    ),
    "info": Job((VOXRAY, "info", "scan"), _script("ASTRA", "info")),
    "start-up": Job((VOXRAY, "--help"), IMPORTS),
    "start-up in Python": Job((sys.executable, "-c", "import voxray"), IMPORTS),
}


def _time(folder: Path, job: Job, command: Command, patience: float) -> Run:
    printed = []

    def run() -> None:
        done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{command} failed: {done.stderr}")
        printed.append(done.stdout)

    return Run(median_ms(run, partial(empty, folder / "out"), patience), job.result(folder, printed[-1]))


def _contest(title: str, folder: Path) -> Contest:
    job = JOBS[title]
    time = partial(_time, folder, job, patience=2 if title == "whole process" else 1)

    def time_peer(name: str) -> Run:
        importlib.import_module(MODULES[name])  # Leaves out a peer that is missing.
        return time(job.theirs[name])

    return Contest(
        partial(time, job.ours), [Peer(name, partial(time_peer, name), job.tolerance) for name in job.theirs]
    )


def run(pattern: str, alone: bool) -> bool:
    """Whether the peers agreed with voxray."""
    titles = [title for title in JOBS if re.search(pattern, title)]
    if not titles:
        return True
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        folder = Path(name)
        vx.simulate(folder / "scan", shape=WORK.detector, views=WORK.views, **settings_of(WORK))
        contests = ((title, _contest(title, folder)) for title in titles)
        return print_table(f"Command, on {WORK.name} as 16-bit TIFFs", contests, alone)
