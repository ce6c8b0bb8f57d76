"""The peers' corrections on a GPU. Each takes transmissions there, and gives line integrals."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from plain_files import each
from scan import WHITE_LEVEL

PHASE = {"delta_beta": 1000, "propagation_distance": 500, "energy": 20, "pixel": 0.02}
MAGNIFICATION = 2
MARGIN = 64  # Pixels of padding for Paganin's filter, which make 640.
BLOCK = 8  # Views in a copy.


def through_gpu(counts: Any, correct: Callable[[Any], Any]) -> Any:
    """Threads copy blocks each way through pinned memory, which is several times as fast as one plain copy."""
    there, back = torch.empty(counts.shape, dtype=torch.uint16, device="cuda"), np.empty(counts.shape, np.float32)
    blocks = [slice(first, first + BLOCK) for first in range(0, len(counts), BLOCK)]

    def upload(block: slice) -> None:
        pinned = torch.empty_like(there[block], device="cpu", pin_memory=True)
        pinned.numpy()[:] = counts[block]
        there[block].copy_(pinned)

    def download(block: slice) -> None:
        back[block] = torch.empty_like(result[block], device="cpu", pin_memory=True).copy_(result[block]).numpy()

    each(upload, blocks)
    result = correct(there.float().div_(WHITE_LEVEL))
    each(download, blocks)
    return back


def _logarithm(transmission: Any) -> Any:
    return transmission.log_().neg_()


def _in_cupy(function: Callable[..., Any], views: Any, **options: Any) -> Any:
    import cupy

    return torch.from_dlpack(function(cupy.from_dlpack(views), **options))


def leap_outliers(transmission: Any) -> Any:
    from leap_preprocessing_algorithms import outlierCorrection

    outlierCorrection(None, transmission, threshold=0.05, isAttenuationData=False)
    return _logarithm(transmission)


def httomo_outliers(transmission: Any) -> Any:
    from httomolibgpu import remove_outlier

    return _logarithm(_in_cupy(remove_outlier, transmission, dif=0.05))


def leap_rings(transmission: Any) -> Any:
    from leap_preprocessing_algorithms import ringRemoval_median

    views = _logarithm(transmission)
    ringRemoval_median(None, views)
    return views


def httomo_rings(transmission: Any) -> Any:
    from httomolibgpu import remove_stripe_ti

    return _in_cupy(remove_stripe_ti, _logarithm(transmission))


def httomo_paganin(transmission: Any) -> Any:
    from httomolibgpu import paganin_filter

    return _in_cupy(
        paganin_filter,
        transmission,
        pixel_size=1e3 * PHASE["pixel"] / MAGNIFICATION,
        distance=1e-3 * PHASE["propagation_distance"] / MAGNIFICATION,
        energy=PHASE["energy"],
        ratio_delta_beta=PHASE["delta_beta"],
        calculate_padding_value_method="use_pad_x_y",
        pad_x_y=[MARGIN, MARGIN],
    )


def torch_paganin(transmission: Any) -> Any:
    padded = torch.nn.functional.pad(transmission, (MARGIN,) * 4, "replicate")
    wavelength = 1.23984198e-6 / PHASE["energy"]
    area = PHASE["delta_beta"] * wavelength * PHASE["propagation_distance"] * MAGNIFICATION * math.pi
    down = torch.fft.fftfreq(padded.shape[1], PHASE["pixel"], device=padded.device)
    across = torch.fft.rfftfreq(padded.shape[2], PHASE["pixel"], device=padded.device)
    filtered = torch.fft.irfft2(torch.fft.rfft2(padded).div_(1 + area * (down[:, None] ** 2 + across**2)))
    return filtered[:, MARGIN:-MARGIN, MARGIN:-MARGIN].log().neg_()
