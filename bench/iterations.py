"""Times an iteration of each solver beside the projections that it makes."""

import re
import statistics
import time
from typing import Any

import numpy as np
import torch

import voxray as vx
from rows import CONE_256, CONE_512, SOLVERS, Workload
from timing import figure, median_ms, print_header, print_row

SUBSETS, BUNDLE = 8, 8  # The defaults for these workloads.


def _projections_ms(work: Workload, subsets: int) -> float:
    """One projection and one adjoint of every subset, dealt as the solvers deal them."""
    rounds = np.split(np.arange(work.views), range(subsets * BUNDLE, work.views, subsets * BUNDLE))
    dealt = zip(*(np.array_split(views, subsets) for views in rounds), strict=True)
    projectors = [vx.Projector(work.geometry[np.concatenate(views)], work.grid) for views in dealt]
    volume, summed = torch.rand(work.volume, device="cuda"), torch.zeros(work.volume, device="cuda")
    calls = [(projector, projector.T, projector(volume)) for projector in projectors]

    def project() -> None:
        for forward, adjoint, views in calls:
            adjoint(forward(volume, out=views), out=summed)
        torch.cuda.synchronize()

    return median_ms(project)


def _iteration_ms(work: Workload, method: Any) -> float:
    """The median time from one callback to the next."""
    projector = vx.Projector(work.geometry, work.grid)
    data = projector(torch.rand(work.volume, device="cuda"))
    moments: list[float] = []
    vx.solve(projector, data, method, 7, extend="never", callback=lambda _: moments.append(time.perf_counter()))
    return 1e3 * statistics.median(np.diff(moments).tolist())


def run(pattern: str) -> None:
    every = [(method, work) for work in (CONE_512, CONE_256) for method in SOLVERS]
    rows = [(method, work) for method, work in every if re.search(pattern, f"iteration {method} {work.name}")]
    if rows:
        print_header("Iteration", "Workload", "voxray", "Over its own projections", "Over two of all the views")
    for method, work in rows:
        ours, whole = _iteration_ms(work, method), _projections_ms(work, 1)
        own = _projections_ms(work, SUBSETS) if method in ("sart", "mlem") else whole
        print_row([method, work.name, figure(ours), f"{ours / own:.2f}", f"{ours / whole:.2f}"])
