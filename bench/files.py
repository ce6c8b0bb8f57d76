"""Times each reader, correction and writer within one process, on a RAM disk."""

import re
import tempfile
from functools import partial
from pathlib import Path

import corrections
import readers
import voxray as vx
import writers
from contest import print_table
from scan import SETTINGS, WORK

ROWS = {
    **{f"read {name}": partial(readers.contest, name) for name in readers.READERS},
    **{f"correct {name}": partial(corrections.contest, name) for name in corrections.CORRECTIONS},
    **{f"write {name}": partial(writers.contest, name) for name in writers.WRITERS},
}


def run(pattern: str, alone: bool) -> bool:
    """Whether the peers agreed with voxray."""
    titles = [title for title in ROWS if re.search(pattern, title)]
    if not titles:
        return True
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        scan = Path(name)
        vx.simulate(scan / "counts.npy", shape=WORK.detector, views=WORK.views, noise=True, **SETTINGS)
        corrections.store_references(scan)
        vx.reconstruct(scan / "counts.npy", **SETTINGS)  # Starts the GPU.
        contests = ((title, ROWS[title](scan)) for title in titles)
        return print_table(f"Files, on {WORK.name} as noisy 16-bit counts", contests, alone)
