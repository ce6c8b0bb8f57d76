"""Times each reader, correction and writer within one process, on a RAM disk."""

import argparse
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import corrections
import readers
import timing
import voxray as vx
import writers
from contest import print_table
from rows import CONE_512, Workload, cone
from scan import Scan, settings_of

ROWS = {
    **{f"read {name}": partial(readers.contest, name) for name in readers.READERS},
    **{f"correct {name}": partial(corrections.contest, name) for name in corrections.CORRECTIONS},
    **{f"write {name}": partial(writers.contest, name) for name in writers.WRITERS},
}


def run(pattern: str, alone: bool, work: Workload = CONE_512) -> bool:
    """Whether the peers agreed with voxray."""
    titles = [title for title in ROWS if re.search(pattern, title)]
    if not titles:
        return True
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        scan, settings = Scan(Path(name), work), settings_of(work)
        vx.simulate(scan.counts, shape=work.detector, views=work.views, noise=True, **settings)
        corrections.store_references(scan)
        vx.reconstruct(scan.counts, **settings)  # Starts the device.
        contests = ((title, ROWS[title](scan)) for title in titles)
        return print_table(f"Files, on {work.name} as noisy 16-bit counts", contests, alone)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only rows that match, such as 'read.*TIFF'")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--sizes", type=int, nargs="+", default=(64, 128, 256), help="N views of N x N pixels")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for one core of a busy machine")
    arguments = parser.parse_args()
    if arguments.cpu_time:
        timing.clock = time.process_time
    print(f"voxray {vx.__version__} on {vx.devices()[0].name}; times in ms")
    return 0 if all([run(arguments.pattern, arguments.alone, cone(n, n)) for n in arguments.sizes]) else 1


if __name__ == "__main__":
    sys.exit(main())
