"""The rows that correct a scan: from counts in a .npy file to line integrals in host memory."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

import gpu_corrections as gpu
from contest import ALIKE, Contest, Peer
from loading import Opener, in_voxray, logarithm, on_cpu, on_gpu
from plain_files import binned, line_integrals
from readers import mapped_npy
from rows import Workload
from scan import WHITE_LEVEL, Scan
from timing import TOLERANCE

DARK_LEVEL = 100

Way = Callable[[Workload, Opener], Peer]


def _numpy(correct: Callable[..., Any], tolerance: float = TOLERANCE) -> Way:
    return partial(on_cpu, "NumPy", correct=correct, tolerance=tolerance)


def _torch(correct: Callable[[Any], Any], tolerance: float = TOLERANCE) -> Way:
    return partial(on_gpu, "PyTorch", correct=correct, tolerance=tolerance)


def _toolkit(name: str, correct: Callable[[Any], Any]) -> Way:
    return partial(on_gpu, name, correct=correct, tolerance=ALIKE)


def store_references(scan: Scan) -> None:
    for name, level in (("flats.npy", WHITE_LEVEL), ("darks.npy", DARK_LEVEL)):
        np.save(scan.folder / name, np.full((20, *scan.work.detector), level, np.uint16))


@cache
def _dark_and_open_beam(shape: tuple[int, ...]) -> tuple[Any, Any]:
    """The peers are given the means of the references."""
    return np.full(shape, DARK_LEVEL, np.float32), np.full(shape, WHITE_LEVEL - DARK_LEVEL, np.float32)


def _flat_fielded_view(counts: Any, out: Any = None) -> Any:
    dark, open_beam = _dark_and_open_beam(counts.shape)
    return np.log(open_beam / (counts - dark), out=out)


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
            _numpy(_flat_fielded_view),
            _torch(lambda counts: gpu.flats_and_darks(counts, *_dark_and_open_beam(counts.shape[1:]))),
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


def contest(name: str, scan: Scan) -> Contest:
    settings, ways = CORRECTIONS[name]
    peers = [way(scan.work, partial(mapped_npy, scan.counts)) for way in ways]
    return Contest(partial(in_voxray, scan.work, scan.counts, settings), peers)
