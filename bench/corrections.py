"""The rows that correct a scan: from counts in a .npy file to line integrals in host memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gpu_corrections as gpu
from contest import ALIKE, Contest, Peer
from loading import in_voxray, logarithm, on_cpu, on_gpu
from plain_files import binned, line_integrals
from readers import mapped_npy
from scan import WHITE_LEVEL, Scan
from timing import TOLERANCE

DARK_LEVEL = 100

Way = Callable[[Scan], Peer]


def _way(where: Callable[..., Peer], name: str, correct: Callable[..., Any], tolerance: float = TOLERANCE) -> Way:
    return lambda scan: where(name, scan.work, partial(mapped_npy, scan.counts), correct, tolerance)


_numpy = partial(_way, on_cpu, "NumPy")
_torch = partial(_way, on_gpu, "PyTorch")


def _toolkit(name: str, correct: Callable[[Any], Any], least_columns: int = 0) -> Way:
    """Its method is another. On images of fewer columns than given, so is its result."""

    def peer(scan: Scan) -> Peer:
        alike = _way(on_gpu, name, correct, ALIKE)(scan)
        return alike._replace(available=alike.available and scan.work.detector[1] >= least_columns)

    return peer


def store_references(scan: Scan) -> None:
    for name, level in (("flats.npy", WHITE_LEVEL), ("darks.npy", DARK_LEVEL)):
        np.save(scan.folder / name, np.full((20, *scan.work.detector), level, np.uint16))


def _with_references(where: Callable[..., Peer], name: str, correct: Callable[..., Any]) -> Way:
    """`correct` takes the dark image and the open beam first, which each run averages from the files."""

    def peer(scan: Scan) -> Peer:
        means: list[Any] = []

        def open_scan() -> Callable[[int], Any]:
            flat, dark = (np.load(scan.folder / name).mean(0, np.float32) for name in ("flats.npy", "darks.npy"))
            means[:] = dark, flat - dark
            return mapped_npy(scan.counts)

        return where(name, scan.work, open_scan, lambda *arrays: correct(*means, *arrays))

    return peer


def _flat_fielded_view(dark: Any, open_beam: Any, counts: Any, out: Any = None) -> Any:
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
            _with_references(on_cpu, "NumPy", _flat_fielded_view),
            _with_references(on_gpu, "PyTorch", gpu.flats_and_darks),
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
    "rings": ({"rings": "on"}, [_toolkit("LEAP", gpu.leap_rings), _toolkit("HTTomo", gpu.httomo_rings, 512)]),
    "beam hardening": (
        {"beam_hardening": (0, 1, 0.1)},
        [_numpy(_hardened_view), _torch(lambda counts: _hardened(gpu.logarithm(counts)))],
    ),
    "Paganin": (gpu.PHASE, [_torch(gpu.torch_paganin), _toolkit("HTTomo", gpu.httomo_paganin, 512)]),
}


def contest(name: str, scan: Scan) -> Contest:
    settings, ways = CORRECTIONS[name]
    peers = [way(scan) for way in ways]
    return Contest(partial(in_voxray, scan.work, scan.counts, settings), peers)
