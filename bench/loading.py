"""The ways from counts in files to line integrals in new host memory: voxray's, and the peers' on the CPU or a GPU."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import voxray as vx
from contest import Peer, Run
from plain_files import each, line_integrals
from rows import Workload
from scan import WHITE_LEVEL, settings_of
from timing import BRIEF, TOLERANCE, median_ms

SMALL = 1 << 25  # Pixels in a scan, below which a plain loop may be faster than threads.
BLOCK = 8  # Views in a copy to or from the GPU.

# Opens a scan, and gives what takes a view from it by its index.
Opener = Callable[[], Callable[[int], Any]]


def _time(load: Callable[[], Any], patience: float = math.inf) -> Run:
    """With no end to its patience the timer always warms up: a GPU's first call may import, compile and plan."""
    last: dict[str, Any] = {}  # A copy of one view, so that each run gives its memory back.
    return Run(median_ms(lambda: last.update(view=load()[-1].copy()), patience=patience, enough=0.4), last["view"])


def in_voxray(work: Workload, path: Path, settings: dict[str, Any]) -> Run:
    return _time(lambda: vx.load(path, **settings_of(work) | settings).line_integrals)


def in_vx_correct(path: Path) -> Run:
    """Like the peers, this is told where the counts are, and makes no geometry."""
    return _time(lambda: vx.correct(np.load(path, mmap_mode="r"), white_level=WHITE_LEVEL))


def logarithm(counts: Any, out: Any = None) -> Any:
    return line_integrals(counts, WHITE_LEVEL, out)


def on_cpu(
    name: str, work: Workload, open_scan: Opener, correct: Callable[..., Any], tolerance: float = TOLERANCE
) -> Peer:
    """`correct` takes a view's counts, and an `out`."""

    def load(loop: Callable[..., Any]) -> Any:
        view_at = open_scan()
        views: Any = np.empty((work.views, *correct(np.asarray(view_at(0))).shape), np.float32)
        list(loop(lambda n: correct(np.asarray(view_at(n)), views[n]), range(work.views)))
        return views

    loops = (each, map) if work.views * math.prod(work.detector) < SMALL else (each,)
    return Peer(
        name, lambda: min((_time(partial(load, loop), BRIEF) for loop in loops), key=lambda run: run.ms), tolerance
    )


def _each_block(body: Callable[[slice, Any], None], on_device: Any) -> None:
    """Threads that each copy a block through pinned memory are several times as fast as one plain copy."""
    blocks = [slice(first, first + BLOCK) for first in range(0, len(on_device), BLOCK)]
    each(lambda block: body(block, torch.empty_like(on_device[block], device="cpu", pin_memory=True)), blocks)


def on_gpu(
    name: str, work: Workload, open_scan: Opener, correct: Callable[[Any], Any], tolerance: float = TOLERANCE
) -> Peer:
    """`correct` takes all the counts, as a tensor of floats on the GPU."""

    def load() -> Any:
        view_at, counts = open_scan(), torch.empty((work.views, *work.detector), dtype=torch.uint16, device="cuda")

        def upload(block: slice, pinned: Any) -> None:
            np.stack([view_at(n) for n in range(work.views)[block]], out=pinned.numpy())
            counts[block].copy_(pinned)

        def download(block: slice, pinned: Any) -> None:
            views[block] = pinned.copy_(result[block]).numpy()

        _each_block(upload, counts)
        result = correct(counts.float())
        views = np.empty(result.shape, np.float32)
        _each_block(download, result)
        return views

    return Peer(name, lambda: _time(load), tolerance, torch.cuda.is_available())
