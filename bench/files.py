"""Times each reader, correction and writer within one process, beside the usual Python for the same files."""

import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import tifffile
from PIL import Image

import voxray as vx
from rows import CONE_512, Workload
from timing import TOLERANCE, empty, figure, median_ms, print_header, print_row

WORK = CONE_512
WHITE_LEVEL = 50000
DARK_LEVEL = 100
DISTINCT = 16  # Views in a folder of images; the others repeat them.


def settings_of(work: Workload) -> dict[str, Any]:
    """All that describes a workload's scan, so that nothing is left to find."""
    return {
        "angles": "0:360",
        "pixel": work.pixel,
        "source_to_axis": work.source_to_axis,
        "source_to_detector": 2 * work.source_to_axis,
        "axis_column": (work.detector[1] - 1) / 2,
        "axis_roll": 0,
        "direction": "as-given",
        "size": work.volume[0],
        "white_level": WHITE_LEVEL,
    }


SETTINGS = settings_of(WORK)
_time = partial(median_ms, patience=0.3)


def _each(body: Callable[[Any], object], items: Iterable[Any]) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(body, items))


@dataclass
class Reader:
    """`store` writes the counts at a path. `open` gives what Python then takes each view from, by its index."""

    name: str
    store: Callable[[Path, Any], object]
    open: Callable[[Path], Callable[[int], Any]]
    settings: dict[str, Any] = field(default_factory=dict)


def _file_for_each_view(ending: str, write: Callable[..., object], read: Callable[..., Any], **settings: Any) -> Reader:
    def store(folder: Path, counts: Any) -> None:
        folder.mkdir()
        files = [folder / f"{view:04}{ending}" for view in range(len(counts))]
        # To compress every view would take longer than all the timing.
        _each(lambda view: write(files[view], counts[view]), range(DISTINCT))
        _each(lambda view: shutil.copyfile(files[view % DISTINCT], files[view]), range(DISTINCT, len(files)))

    return Reader("views", store, lambda folder: lambda view: read(folder / f"{view:04}{ending}"), settings)


def _pillow(**options: Any) -> Callable[[Path, Any], None]:
    return lambda file, image: Image.fromarray(image).save(file, **options)


def _plain_hdf5(file: Path, array: Any) -> None:
    with h5py.File(file, "w") as opened:
        opened["data"] = array


def _gzip_hdf5(axis: int, file: Path, counts: Any) -> None:
    """A chunk for each index along `axis`. h5py itself would compress on one thread."""
    chunk = [1 if n == axis else size for n, size in enumerate(counts.shape)]
    with h5py.File(file, "w") as opened:
        data = opened.create_dataset("data", counts.shape, counts.dtype, chunks=tuple(chunk), compression="gzip")

        def write(index: int) -> None:
            corner = [index if n == axis else 0 for n in range(3)]
            data.id.write_direct_chunk(corner, zlib.compress(counts.take(index, axis), 1))

        _each(write, range(counts.shape[axis]))


def _whole_hdf5(file: Path) -> Callable[[int], Any]:
    with h5py.File(file) as opened:
        return opened["data"][()].__getitem__


READERS = {
    "TIFFs": _file_for_each_view(".tif", tifffile.imwrite, tifffile.imread),
    "Deflate TIFFs": _file_for_each_view(
        ".tif", partial(tifffile.imwrite, compression="zlib", predictor=True, maxworkers=1), tifffile.imread
    ),
    "LZW TIFFs": _file_for_each_view(".tif", _pillow(compression="tiff_lzw"), Image.open),
    "multi-page TIFF": Reader("scan.tif", tifffile.imwrite, lambda file: tifffile.memmap(file, mode="r").__getitem__),
    "PNGs": _file_for_each_view(".png", _pillow(compress_level=1), Image.open),
    "raw files": _file_for_each_view(
        ".raw",
        lambda file, image: image.tofile(file),
        lambda file: np.fromfile(file, np.uint16).reshape(WORK.detector),
        raw_shape=WORK.detector,
    ),
    ".npy": Reader("scan.npy", np.save, lambda file: np.load(file, mmap_mode="r").__getitem__),
    "HDF5": Reader("scan.h5", _plain_hdf5, _whole_hdf5),
    "gzip HDF5": Reader("scan.h5", partial(_gzip_hdf5, 0), _whole_hdf5),
    "gzip HDF5 by sinogram": Reader("scan.h5", partial(_gzip_hdf5, 1), _whole_hdf5),
}


def _logarithm(counts: Any, out: Any = None) -> Any:
    return np.log(np.float32(WHITE_LEVEL) / counts, out=out)


def _references(level: int) -> Any:
    return np.full((20, *WORK.detector), level, np.uint16)


DARK = _references(DARK_LEVEL).mean(0, np.float32)
OPEN_BEAM = _references(WHITE_LEVEL).mean(0, np.float32) - DARK


def _binned(counts: Any) -> Any:
    rows = np.add(counts[::2], counts[1::2], dtype=np.float32)
    return (rows[:, ::2] + rows[:, 1::2]) / 4


def _hardened(counts: Any, out: Any = None) -> Any:
    plain = _logarithm(counts)
    return np.multiply(plain, 1 + 0.1 * plain, out=out)


# Settings for `vx.load`, and the same for one view in NumPy. The flats and darks lie beside the projections.
CORRECTIONS: dict[str, tuple[dict[str, Any], Callable[..., Any] | None]] = {
    "white level from air": ({"white_level": "auto"}, None),
    "flats and darks": (
        {"white_level": None, "flats": "flats.npy", "darks": "darks.npy"},
        lambda counts, out=None: np.log(OPEN_BEAM / (counts - DARK), out=out),
    ),
    "air region": (
        {"air": ":,0:8"},
        lambda counts, out=None: np.log(np.float32(counts[:, :8].mean()) / counts, out=out),
    ),
    "rotation and mirror": (
        {"rotate_images": 90, "mirror": True},
        lambda counts, out=None: _logarithm(np.rot90(counts)[:, ::-1].copy(), out),
    ),
    "binning by 2": ({"bin": 2}, lambda counts, out=None: _logarithm(_binned(counts), out)),
    "bad pixels": ({"bad_pixels": "on"}, None),
    "rings": ({"rings": "on"}, None),
    "beam hardening": ({"beam_hardening": (0, 1, 0.1)}, _hardened),
    "Paganin": ({"delta_beta": 100, "propagation_distance": 500, "energy": 20}, None),
}


def _tiff_slices(folder: Path, volume: Any, convert: Callable[[Any], Any] = np.asarray) -> None:
    folder.mkdir()
    _each(lambda z: tifffile.imwrite(folder / f"{z:04}.tif", convert(volume[z])), range(len(volume)))


def _typed_slices(dtype: str, folder: Path, volume: Any) -> None:
    if np.dtype(dtype).kind == "f":
        return _tiff_slices(folder, volume, lambda image: image.astype(dtype))
    low, high, limits = volume.min(), volume.max(), np.iinfo(dtype)
    scale = (limits.max - limits.min) / (high - low)
    _tiff_slices(folder, volume, lambda image: np.rint((image - low) * scale + limits.min).astype(dtype))


# The output, its settings, and how Python would write a volume that is in memory.
WRITERS: dict[str, tuple[str, dict[str, Any], Callable[[Path, Any], object] | None]] = {
    "TIFF slices": ("v/", {}, _tiff_slices),
    ".tif": ("v.tif", {}, tifffile.imwrite),
    ".h5": ("v.h5", {}, _plain_hdf5),
    ".npy": ("v.npy", {}, np.save),
    ".raw": ("v.raw", {}, lambda file, volume: volume.tofile(file)),
    **{ending: (f"v{ending}", {}, None) for ending in (".raw/", ".zarr", ".mhd", ".nii")},
    **{
        f"{dtype} slices": ("v/", {"dtype": dtype}, partial(_typed_slices, dtype))
        for dtype in ("float16", "uint8", "uint16", "int16")
    },
    "uint32 slices": ("v/", {"dtype": "uint32"}, None),
    "float64 slices": ("v/", {"dtype": "float64"}, None),
    "uint16 slices, window in 1/mm": ("v/", {"dtype": "uint16", "window": "0:0.01"}, None),
    "uint16 slices, percentiles": ("v/", {"dtype": "uint16", "window": "0.2%:99.8%"}, None),
}


def _load_in_python(reader: Reader, path: Path, correct: Callable[..., Any]) -> Any:
    view_at = reader.open(path)
    views = np.empty((WORK.views, *correct(np.asarray(view_at(0))).shape), np.float32)
    _each(lambda n: correct(np.asarray(view_at(n)), views[n]), range(WORK.views))
    return views


class Result(NamedTuple):
    ours: float
    theirs: float | None = None
    difference: float | None = None


def _time_loading(path: Path, settings: dict[str, Any], reader: Reader, correct: Callable[..., Any] | None) -> Result:
    last = {}  # Copies of the last view, so that each run gives its memory back.
    ours = _time(lambda: last.update(ours=vx.load(path, **SETTINGS | settings)[0][-1].copy()))
    if not correct:
        return Result(ours)
    theirs = _time(lambda: last.update(theirs=_load_in_python(reader, path, correct)[-1].copy()))
    return Result(ours, theirs, np.linalg.norm(last["ours"] - last["theirs"]) / np.linalg.norm(last["theirs"]))


def _time_reader(name: str, scan: Path) -> Result:
    reader = READERS[name]
    path = scan / "scratch" / reader.name
    empty(path.parent)
    reader.store(path, np.load(scan / "counts.npy", mmap_mode="r"))
    return _time_loading(path, reader.settings, reader, _logarithm)


def _time_correction(name: str, scan: Path) -> Result:
    settings, correct = CORRECTIONS[name]
    return _time_loading(scan / "counts.npy", settings, READERS[".npy"], correct)


def _time_writer(name: str, scan: Path) -> Result:
    output, settings, write = WRITERS[name]
    reconstruct, clear = partial(vx.reconstruct, scan / "counts.npy", **SETTINGS), partial(empty, scan / "scratch")
    ours = _time(lambda: reconstruct(f"{scan}/scratch/{output}", **settings), clear)
    return Result(ours, write and _time(lambda: write(scan / "scratch" / output, reconstruct()), clear))


def run(pattern: str) -> bool:
    """Whether voxray and Python loaded the same values."""
    tables = {
        "read": (READERS, _time_reader),
        "correct": (CORRECTIONS, _time_correction),
        "write": (WRITERS, _time_writer),
    }
    rows = {f"{verb} {name}": partial(time, name) for verb, (names, time) in tables.items() for name in names}
    rows = {title: time for title, time in rows.items() if re.search(pattern, title)}
    if not rows:
        return True
    print_header(f"Files, on {WORK.name} as noisy 16-bit counts", "voxray", "Python", "Times faster", "Difference")
    accurate = True
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        scan = Path(name)
        vx.simulate(scan / "counts.npy", shape=WORK.detector, views=WORK.views, noise=True, **SETTINGS)
        np.save(scan / "flats.npy", _references(WHITE_LEVEL))
        np.save(scan / "darks.npy", _references(DARK_LEVEL))
        vx.reconstruct(scan / "counts.npy", **SETTINGS)  # Starts the GPU.
        for title, time in rows.items():
            ours, theirs, difference = time(scan)
            ratio = f"{theirs / ours:.1f}" if theirs else ""
            print_row([title, figure(ours), figure(theirs), ratio, "" if difference is None else f"{difference:.0e}"])
            accurate = accurate and (difference is None or difference < TOLERANCE)
    return accurate
