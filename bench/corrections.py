"""The rows that correct a scan: from counts in a .npy file to line integrals in host memory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpu_corrections as gpu
from contest import ALIKE, Contest, Peer
from loading import Opener, in_voxray, logarithm, on_cpu, on_gpu
from plain_files import binned, line_integrals
from readers import mapped_npy
from scan import WHITE_LEVEL, WORK
from timing import TOLERANCE

DARK_LEVEL = 100

Way = Callable[[Opener], Peer]


def _numpy(correct: Callable[..., Any], tolerance: float = TOLERANCE) -> Way:
    return partial(on_cpu, "NumPy", correct=correct, tolerance=tolerance)


def _torch(correct: Callable[[Any], Any], tolerance: float = TOLERANCE) -> Way:
    return partial(on_gpu, "PyTorch", correct=correct, tolerance=tolerance)


def _toolkit(name: str, correct: Callable[[Any], Any]) -> Way:
    return partial(on_gpu, name, correct=correct, tolerance=ALIKE)


def _references(level: int) -> Any:
    return np.full((20, *WORK.detector), level, np.uint16)


def store_references(scan: Path) -> None:
    np.save(scan / "flats.npy", _references(WHITE_LEVEL))
    np.save(scan / "darks.npy", _references(DARK_LEVEL))


DARK = _references(DARK_LEVEL).mean(0, np.float32)
OPEN_BEAM = _references(WHITE_LEVEL).mean(0, np.float32) - DARK


def _hardened(plain: Any) -> Any:
    return plain * (1 + 0.1 * plain)


def _hardened_view(counts: Any, out: Any = None) -> Any:
    plain = logarithm(counts)
    return np.multiply(plain, 1 + 0.1 * plain, out=out)


# Settings for `vx.load`, and the peers' ways to do the same.
CORRECTIONS: dict[str, tuple[dict[str, Any], list[Way]]] = {
    "white level from air": (
        {"white_level": "auto"},
        [
            _numpy(lambda counts, out=None: line_integrals(counts, counts[:, 0].mean(), out), ALIKE),
            _torch(lambda counts: gpu.logarithm(counts, counts[:: len(counts) // 16, :, 0].median()), ALIKE),
        ],
    ),
    "flats and darks": (
        {"white_level": None, "flats": "flats.npy", "darks": "darks.npy"},
        [
            _numpy(lambda counts, out=None: np.log(OPEN_BEAM / (counts - DARK), out=out)),
            _torch(partial(gpu.flats_and_darks, dark=DARK, open_beam=OPEN_BEAM)),
        ],
    ),
    "air region": (
        {"air": ":,0:8"},
        [
            _numpy(lambda counts, out=None: line_integrals(counts, counts[:, :8].mean(), out)),
            _torch(lambda counts: gpu.logarithm(counts, counts[..., :8].mean((1, 2), keepdim=True))),
        ],
    ),
    "rotation and mirror": (
        {"rotate_images": 90, "mirror": True},
        [
            _numpy(lambda counts, out=None: logarithm(np.rot90(counts)[:, ::-1].copy(), out)),
            _torch(lambda counts: gpu.logarithm(counts.rot90(1, (1, 2)).flip(2).contiguous())),
        ],
    ),
    "binning by 2": (
        {"bin": 2},
        [
            _numpy(lambda counts, out=None: logarithm(binned(counts), out)),
            _torch(lambda counts: gpu.logarithm(gpu.binned(counts))),
        ],
    ),
    "bad pixels": (
        {"bad_pixels": "on"},
        [_toolkit("LEAP", gpu.leap_outliers), _toolkit("HTTomo", gpu.httomo_outliers)],
    ),
    "rings": ({"rings": "on"}, [_toolkit("LEAP", gpu.leap_rings), _toolkit("HTTomo", gpu.httomo_rings)]),
    "beam hardening": (
        {"beam_hardening": (0, 1, 0.1)},
        [_numpy(_hardened_view), _torch(lambda counts: _hardened(gpu.logarithm(counts)))],
    ),
    "Paganin": (gpu.PHASE, [_torch(gpu.torch_paganin), _toolkit("HTTomo", gpu.httomo_paganin)]),
}


def contest(name: str, scan: Path) -> Contest:
    settings, ways = CORRECTIONS[name]
    file = scan / "counts.npy"
    return Contest(partial(in_voxray, file, settings), [way(partial(mapped_npy, file)) for way in ways])
