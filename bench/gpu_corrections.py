"""The peers' corrections on a GPU. Each takes counts there, as floats, and gives line integrals."""

import math
from collections.abc import Callable
from typing import Any

import torch

from scan import WHITE_LEVEL

PHASE = {"delta_beta": 1000, "propagation_distance": 500, "energy": 20, "pixel": 0.02}
MAGNIFICATION = 2
MARGIN = 64  # Pixels of padding for Paganin's filter, which make 640.


def logarithm(counts: Any, white_level: Any = WHITE_LEVEL) -> Any:
    return counts.div_(white_level).log_().neg_()


def flats_and_darks(dark: Any, open_beam: Any, counts: Any) -> Any:
    return logarithm(counts.sub_(torch.from_numpy(dark).to(counts)), torch.from_numpy(open_beam).to(counts))


def binned(counts: Any) -> Any:
    return torch.nn.functional.avg_pool2d(counts, 2)


def _in_cupy(function: Callable[..., Any], views: Any, **options: Any) -> Any:
    import cupy

    return torch.from_dlpack(function(cupy.from_dlpack(views), **options))


def leap_outliers(counts: Any) -> Any:
    from leap_preprocessing_algorithms import outlierCorrection

    outlierCorrection(None, counts, threshold=0.05, isAttenuationData=False)
    return logarithm(counts)


def httomo_outliers(counts: Any) -> Any:
    from httomolibgpu import remove_outlier

    return logarithm(_in_cupy(remove_outlier, counts, dif=0.05 * WHITE_LEVEL))


def leap_rings(counts: Any) -> Any:
    from leap_preprocessing_algorithms import ringRemoval_median

    views = logarithm(counts)
    ringRemoval_median(None, views)
    return views


def httomo_rings(counts: Any) -> Any:
    from httomolibgpu import remove_stripe_ti

    return _in_cupy(remove_stripe_ti, logarithm(counts))


def httomo_paganin(counts: Any) -> Any:
    from httomolibgpu import paganin_filter

    return _in_cupy(
        paganin_filter,
        counts.div_(WHITE_LEVEL),
        pixel_size=1e3 * PHASE["pixel"] / MAGNIFICATION,
        distance=1e-3 * PHASE["propagation_distance"] / MAGNIFICATION,
        energy=PHASE["energy"],
        ratio_delta_beta=PHASE["delta_beta"],
        calculate_padding_value_method="use_pad_x_y",
        pad_x_y=[MARGIN, MARGIN],
    )


def torch_paganin(counts: Any) -> Any:
    padded = torch.nn.functional.pad(counts, (MARGIN,) * 4, "replicate")
    wavelength = 1.23984198e-6 / PHASE["energy"]
    area = PHASE["delta_beta"] * wavelength * PHASE["propagation_distance"] * MAGNIFICATION * math.pi
    down = torch.fft.fftfreq(padded.shape[1], PHASE["pixel"], device=padded.device)
    across = torch.fft.rfftfreq(padded.shape[2], PHASE["pixel"], device=padded.device)
    filtered = torch.fft.irfft2(torch.fft.rfft2(padded).div_(1 + area * (down[:, None] ** 2 + across**2)))
    return logarithm(filtered[:, MARGIN:-MARGIN, MARGIN:-MARGIN].contiguous())
