"""Checks and times jobs of more than 2^32 elements. It needs an 80 GB GPU, and 60 GB of RAM disk."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import torch

import voxray as vx
from rows import Workload, cone
from timing import figure, print_header, print_row

WHITE_LEVEL = 60000


def operators() -> None:
    """A cube of ones: the middle ray's integral is its chord, and the adjoint is the same at both ends."""
    n = 1664
    work = cone(n, 1600)
    projector = vx.Projector(work.geometry, work.grid)
    volume = torch.ones(work.volume, device="cuda")
    views = projector(volume)
    angles = np.radians(work.angles_deg)
    chords = n / np.maximum(abs(np.cos(angles)), abs(np.sin(angles)))
    print_header(f"{n}^3 from {work.views} views, on the GPU", "Largest relative error")
    print_row(["project, against chords", f"{abs(views[:, n // 2, n // 2].cpu().numpy() / chords - 1).max():.0e}"])
    calls: dict[str, Any] = {"adjoint": projector.T, "fbp": lambda y, out: vx.fbp(y, work.geometry, work.grid, out=out)}
    for name, call in calls.items():
        call(views, out=volume.fill_(torch.nan))
        error = (volume[:8] - volume[-8:].flip(0)).abs().max() / volume[:8].abs().max()
        print_row([f"{name}, one end against the other", f"{error:.0e}"])


def _write_scan(folder: Path, work: Workload, attenuation: float) -> None:
    """An upright cylinder off the axis, longer than the detector is high, for which FDK is exact."""
    n = work.volume[0]
    vectors = torch.tensor(work.geometry.vectors, device="cuda").reshape(-1, 4, 3)
    steps = torch.arange(n, device="cuda") - (n - 1) / 2

    def write(view: int) -> None:
        source, center, u, v = vectors[view]
        rays = center - source + steps[:, None] * u
        level = rays[:, :2].norm(dim=1)
        miss = ((n / 8 - source[0]) * rays[:, 1] + source[1] * rays[:, 0]) / level
        chords = 2 * ((n / 4) ** 2 - miss**2).clamp(min=0).sqrt() * (1 + (steps[:, None] * v[2] / level) ** 2).sqrt()
        counts = (WHITE_LEVEL * (-attenuation * chords).exp()).round().to(torch.uint16)
        tifffile.imwrite(folder / f"{view}.tif", counts.cpu().numpy())

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(work.views)))


def command() -> None:
    n, attenuation = 2048, 0.001
    work = cone(n, n)
    # The first and last slices that every view sees, at the cylinder's middle.
    ends, inside = (
        (n // 16, n - 1 - n // 16),
        (slice(n // 2 - 50, n // 2 + 50), slice(5 * n // 8 - 50, 5 * n // 8 + 50)),
    )
    print_header(f"{n}^3 from {n} views, TIFFs to TIFFs", "ms", "Slabs", *(f"Slice {z} over the truth" for z in ends))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        scan, out = Path(name) / "scan", Path(name) / "out"
        scan.mkdir()
        _write_scan(scan, work, attenuation)
        flags = (
            f"--angles 0:360 --pixel {work.pixel} --white-level {WHITE_LEVEL} --source-to-axis {work.source_to_axis} "
            f"--source-to-detector {2 * work.source_to_axis} --size {n} --json"
        )
        words = [os.environ.get("VOXRAY_COMMAND", "voxray"), "reconstruct", str(scan), "-o", f"{out}/", *flags.split()]
        for cap in ("auto", "8GB"):
            start = time.perf_counter()
            done = subprocess.run([*words, "--device-memory", cap], capture_output=True, check=True)
            took, slices = 1e3 * (time.perf_counter() - start), sorted(out.glob("*.tif"))
            ratios = (f"{tifffile.imread(slices[z])[inside].mean() / attenuation:.4f}" for z in ends)
            print_row(
                [f"`--device-memory {cap}`", figure(took), str(json.loads(done.stdout)["plan"]["slabs"]), *ratios]
            )
            shutil.rmtree(out)
            for side in Path(name).glob("out.*"):
                side.unlink()


if __name__ == "__main__":
    operators()
    vx.release_memory()
    torch.cuda.empty_cache()
    command()
