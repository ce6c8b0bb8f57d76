"""The rows that correct a scan: from counts in a .npy file to line integrals in host memory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gpu_corrections as gpu
from contest import ALIKE, Contest, Peer
from plain_files import binned, line_integrals
from readers import load_in_voxray, logarithm, time_loading, view_by_view
from scan import WHITE_LEVEL, WORK
from timing import TOLERANCE

DARK_LEVEL = 100


class Way(NamedTuple):
    """A peer's way from all the counts to all the line integrals."""

    name: str
    correct: Callable[[Any], Any]
    tolerance: float = TOLERANCE


def _numpy(correct_view: Callable[..., Any]) -> Way:
    return Way("NumPy", lambda counts: view_by_view(counts.__getitem__, correct_view))


def _gpu(name: str, correct: Callable[[Any], Any], tolerance: float = ALIKE) -> Way:
    return Way(name, partial(gpu.through_gpu, correct=correct), tolerance)


def _references(level: int) -> Any:
    return np.full((20, *WORK.detector), level, np.uint16)


def store_references(scan: Path) -> None:
    np.save(scan / "flats.npy", _references(WHITE_LEVEL))
    np.save(scan / "darks.npy", _references(DARK_LEVEL))


DARK = _references(DARK_LEVEL).mean(0, np.float32)
OPEN_BEAM = _references(WHITE_LEVEL).mean(0, np.float32) - DARK


def _by_air_at_sides(counts: Any) -> Any:
    level = np.median(counts[:: len(counts) // 16, :, [0, 1, -2, -1]])
    return view_by_view(counts.__getitem__, lambda view, out=None: line_integrals(view, level, out))


def _hardened(counts: Any, out: Any = None) -> Any:
    plain = logarithm(counts)
    return np.multiply(plain, 1 + 0.1 * plain, out=out)


# Settings for `vx.load`, and the peers' ways to do the same.
CORRECTIONS: dict[str, tuple[dict[str, Any], list[Way]]] = {
    "white level from air": ({"white_level": "auto"}, [Way("NumPy", _by_air_at_sides, ALIKE)]),
    "flats and darks": (
        {"white_level": None, "flats": "flats.npy", "darks": "darks.npy"},
        [_numpy(lambda counts, out=None: np.log(OPEN_BEAM / (counts - DARK), out=out))],
    ),
    "air region": (
        {"air": ":,0:8"},
        [_numpy(lambda counts, out=None: line_integrals(counts, counts[:, :8].mean(), out))],
    ),
    "rotation and mirror": (
        {"rotate_images": 90, "mirror": True},
        [_numpy(lambda counts, out=None: logarithm(np.rot90(counts)[:, ::-1].copy(), out))],
    ),
    "binning by 2": ({"bin": 2}, [_numpy(lambda counts, out=None: logarithm(binned(counts), out))]),
    "bad pixels": ({"bad_pixels": "on"}, [_gpu("LEAP", gpu.leap_outliers), _gpu("HTTomo", gpu.httomo_outliers)]),
    "rings": ({"rings": "on"}, [_gpu("LEAP", gpu.leap_rings), _gpu("HTTomo", gpu.httomo_rings)]),
    "beam hardening": ({"beam_hardening": (0, 1, 0.1)}, [_numpy(_hardened)]),
    "Paganin": (gpu.PHASE, [_gpu("PyTorch", gpu.torch_paganin, TOLERANCE), _gpu("HTTomo", gpu.httomo_paganin)]),
}


def contest(name: str, scan: Path) -> Contest:
    settings, ways = CORRECTIONS[name]
    file = scan / "counts.npy"

    def peer(way: Way) -> Peer:
        def load() -> Any:
            return way.correct(np.asarray(np.load(file, mmap_mode="r")))

        # A first call imports, compiles and plans for longer than the timer's patience.
        return Peer(way.name, lambda: (load(), time_loading(load))[1], way.tolerance)

    return Contest(partial(load_in_voxray, file, settings), map(peer, ways))
