"""From the images that a scanner stored to line integrals."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from . import _arrays, _core
from ._arrays import Array
from ._checks import configure, per_axis, real_list, refuse, sizes
from ._execution import DeviceChoice, Memory, execution
from ._geometry import Geometry, native_geometry

Region = tuple[slice, slice]
"""Rows and columns, as in `numpy.s_[10:500, 20:]`, counted after rotating and mirroring."""


class CorrectionReport(NamedTuple):
    """What `correct` found."""

    repaired: int
    """The number of non-finite and impossible pixels."""
    white_level: float | None
    """The one that was used, given or estimated."""


def correct(
    images: Array,
    flats: Array | None = None,
    darks: Array | None = None,
    *,
    flats_after: Array | None = None,
    values: Literal["counts", "transmission", "line-integrals"] = "counts",
    white_level: float | None = None,
    rotate_images: int = 0,
    mirror: bool = False,
    crop: Region | None = None,
    bin: int | Sequence[int] = 1,
    air: Region | None = None,
    bad_pixels: bool | float = False,
    rings: bool | float = False,
    beam_hardening: Sequence[float] = (),
    propagation_distance: float | None = None,
    energy: float | None = None,
    delta_beta: float | None = None,
    pixel: float | Sequence[float] | None = None,
    magnification: float = 1.0,
    out: Array | None = None,
    device: DeviceChoice = None,
    memory: Memory = None,
    device_memory: Memory = None,
    return_report: bool = False,
) -> Any:
    """Line integrals from stored images. Non-finite and impossible pixels are repaired; all else is off by default.

    Args:
        images: [view][row][column], or a sinogram [view][column].
        flats: One image of the open beam, or a stack to average.
        darks: One image with the beam off, or a stack to average.
        flats_after: From after the scan. Each view then gets a blend of the two flats.
        values: What the stored numbers are.
        white_level: The open beam's counts, in place of flats. With neither, it is estimated from air.
        rotate_images: 90, 180 or 270, where 90 is `numpy.rot90(image)`.
        mirror: Flips left and right, after rotating.
        crop: The rows and columns to keep, as two slices. `crop_and_bin` gives the geometry to match.
        bin: Pixels to average, after cropping: one number, or (rows, columns).
        air: Rows and columns that the object never covers, to undo drift of the beam.
        bad_pixels: Replaces dead and hot pixels. True, or a strength, where True is 1.
        rings: Removes rings. True, or a strength, where True is 1.
        beam_hardening: c0, c1, c2, ...: each line integral p becomes c0 + c1 p + c2 p^2 + ...
        propagation_distance: For Paganin's phase retrieval: from the object to the detector, in mm.
        energy: For phase retrieval, in keV.
        delta_beta: For phase retrieval: the material's ratio of refraction to absorption.
        pixel: For phase retrieval: the detector's pitch in mm, before binning.
        magnification: For phase retrieval in a cone beam.
        return_report: Whether to return `(line_integrals, report)`.

    The other arguments and the result are as for `fbp`, but without batches or gradients.
    """
    kind, stored = _arrays.take("images", images)
    if stored.ndim not in (2, 3):
        raise ValueError(f"images must have shape (views, rows, columns) or (views, columns), got {stored.shape}")
    image_shape = [1, *stored.shape[1:]][-2:]
    layout = configure(_core.Layout(), rotate_images=rotate_images, mirror=bool(mirror))
    turned = _core.rotated_shape(image_shape, layout)
    _cut(layout, crop, bin if stored.ndim == 3 else (1, sizes("bin", bin)[-1]), turned)
    options = configure(
        _core.CorrectionOptions(),
        values=values,
        white_level=white_level,
        layout=layout,
        air=_region("air", air, turned),
        bad_pixels=_strength(bad_pixels),
        rings=_strength(rings),
        beam_hardening=real_list("beam_hardening", beam_hardening),
        paganin=_paganin(propagation_distance, energy, delta_beta, pixel, magnification),
    )
    shape = (stored.shape[0], *_core.corrected_shape(image_shape, layout)[3 - stored.ndim :])
    result = _arrays.result_for(kind, stored, shape, out)
    stacks = {"flats": flats, "flats_after": flats_after, "darks": darks}
    flats, flats_after, darks = (_reference(name, stack, stored.ndim) for name, stack in stacks.items())
    limits = execution(device, memory, device_memory)
    with _arrays.writing(result) as target:
        report = _core.correct(_arrays.ready(stored), flats, flats_after, darks, target, options, limits)
    return (result, CorrectionReport(report.repaired, report.white_level)) if return_report else result


def crop_and_bin(geometry: Geometry, crop: Region | None = None, bin: int | Sequence[int] = 1) -> Geometry:
    """The geometry of images that `correct` has cropped and binned, from that of the whole images."""
    native, layout = native_geometry(geometry), _core.Layout()
    _cut(layout, crop, bin if geometry.rows > 1 else (1, sizes("bin", bin)[-1]), geometry.shape[1:])
    return Geometry(_core.crop_and_bin(native, layout))


def _cut(layout: _core.Layout, crop: Region | None, bin: int | Sequence[int], shape: Sequence[int]) -> None:
    factors = sizes("bin", bin)
    configure(layout, crop=_region("crop", crop, shape), bin=factors * 2 if len(factors) == 1 else factors)


def _region(name: str, region: Region | None, shape: Sequence[int]) -> _core.Region | None:
    if region is None:
        return None
    parts = region if isinstance(region, tuple | list) else ()
    if len(parts) != 2 or not all(isinstance(part, slice) and part.step in (None, 1) for part in parts):
        refuse(name, "rows and columns as two slices with no step, such as numpy.s_[10:500, 20:]", region)
    return _core.Region(*(_core.Range(*part.indices(size)[:2]) for part, size in zip(parts, shape, strict=True)))


def _strength(value: Any) -> Any:
    """The command's words for a strength serve here too."""
    return {"on": 1, "off": 0}.get(value, value) if isinstance(value, str) else value


def _paganin(
    distance: float | None,
    energy: float | None,
    delta_beta: float | None,
    pixel: float | Sequence[float] | None,
    magnification: float,
) -> _core.Paganin | None:
    needed = {"propagation_distance": distance, "energy": energy, "delta_beta": delta_beta}
    if all(value is None for value in needed.values()):
        return None
    if missing := [name for name, value in (needed | {"pixel": pixel}).items() if value is None]:
        raise ValueError(f"phase retrieval also needs {' and '.join(missing)}")
    return configure(_core.Paganin(), **needed, pixel=per_axis("pixel", pixel, 2), magnification=magnification)


def _reference(name: str, value: Array | None, images_ndim: int) -> Any:
    if value is None:
        return None
    _, stack = _arrays.take(name, value)
    return _arrays.ready(stack.reshape(-1, 1, stack.shape[-1]) if images_ndim == 2 and stack.ndim in (1, 2) else stack)
