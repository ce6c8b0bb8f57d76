"""One row of a table: voxray against the fastest of some peers."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from timing import TOLERANCE, figure, print_header, print_row

ALIKE = 0.05  # The tolerance for a peer that reaches the same end by another method.


class Run(NamedTuple):
    ms: float
    result: Any = None  # Some of it, to compare.


class Peer(NamedTuple):
    name: str
    run: Callable[[], Run]
    tolerance: float = TOLERANCE
    available: bool = True


class Contest(NamedTuple):
    ours: Callable[[], Run]
    peers: Iterable[Peer]


def _distance(ours: Run, theirs: Run) -> float | None:
    if ours.result is None:
        return None
    got, want = (np.asarray(run.result, np.float64).ravel() for run in (ours, theirs))
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def _hold(title: str, contest: Contest, alone: bool) -> bool:
    ours, accurate = contest.ours(), True
    finished = []
    for peer in () if alone else contest.peers:
        if not peer.available:
            continue
        try:
            theirs = peer.run()
        except ImportError as missing:
            print(f"{peer.name} is left out: {missing}", file=sys.stderr)
            continue
        distance = _distance(ours, theirs)
        if distance is not None and not distance < peer.tolerance:
            print(f"{title}: {peer.name} differs by {distance:.0e}", file=sys.stderr)
            accurate = False
        finished.append((theirs.ms, peer.name, "" if distance is None else f"{distance:.0e}"))
    cells = ["", "", "", ""]
    if finished:
        ms, name, difference = min(finished)
        cells = [figure(ms), name, f"{ms / ours.ms:.1f}", difference]
    print_row([title, figure(ours.ms), *cells])
    return accurate


def print_table(heading: str, contests: Iterable[tuple[str, Contest]], alone: bool) -> bool:
    """Whether every peer agreed with voxray."""
    print_header(heading, "voxray", "Peer", "Which", "Times faster", "Difference")
    return all([_hold(title, contest, alone) for title, contest in contests])
