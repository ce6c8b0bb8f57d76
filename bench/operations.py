"""Times the library's operations on a GPU, beside each peer that can be imported."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

import voxray as vx
import with_voxray
from rows import SOLVERS, Row
from timing import TOLERANCE, figure, median_ms, print_header, print_row


def installed_peers() -> dict[str, ModuleType]:
    peers = {}
    for name in ("ASTRA", "LEAP"):
        try:
            peers[name] = importlib.import_module(f"with_{name.lower()}")
        except ImportError as missing:
            print(f"{name} is left out: {missing}", file=sys.stderr)
    return peers


def _time(call: Callable[[], object] | None) -> float | None:
    return None if call is None else median_ms(lambda: (call(), torch.cuda.synchronize()), torch.cuda.synchronize)


def _arrays(row: Row) -> tuple[Any, Any]:
    data = torch.rand(row.shapes[0], device="cuda")
    if row.operation not in SOLVERS:
        data = data * 2 - 1
    out = torch.zeros(row.shapes[1], device="cuda")
    return (data.cpu().numpy(), out.cpu().numpy()) if row.host else (data, out)


def run(rows: list[Row], peers: dict[str, ModuleType]) -> bool:
    """Prints a table, and says whether every result was accurate."""
    accurate = True
    print_header("Operation", "Workload", "voxray", *peers, "Times faster", "Error")
    for row in rows:
        data, out = _arrays(row)
        ours = _time(with_voxray.prepare(row, data, out))
        error = with_voxray.error(row, data, out)
        accurate = accurate and (error is None or error < TOLERANCE)
        vx.release_memory()
        torch.cuda.empty_cache()
        theirs = [_time(peer.prepare(row, data, out)) for peer in peers.values()]
        best = min((time for time in theirs if time is not None), default=None)
        gain = f"{best / ours:.1f}" if best and ours else ""
        times = map(figure, (ours, *theirs))
        print_row([*row.name.rsplit(" ", 1), *times, gain, "" if error is None else f"{error:.0e}"])
    return accurate
