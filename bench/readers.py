"""The rows that read a scan: from counts in files to line integrals in host memory."""

import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tifffile
from PIL import Image

import gpu_corrections as gpu
from contest import Contest
from loading import in_voxray, in_vx_correct, logarithm, on_cpu, on_gpu
from plain_files import each, write_hdf5
from scan import Scan
from timing import empty

DISTINCT = 16  # Views in a folder of images; the others repeat them.
BARE = ".npy for vx.correct"


@dataclass
class Reader:
    """`store` writes the counts at a path. `open` gives what Python then takes each view from, by its index."""

    library: str
    name: str
    store: Callable[[Path, Any], object]
    open: Callable[[Path], Callable[[int], Any]]


def _file_for_each_view(library: str, ending: str, write: Callable[..., object], read: Callable[..., Any]) -> Reader:
    def store(folder: Path, counts: Any) -> None:
        folder.mkdir()
        files = [folder / f"{view:04}{ending}" for view in range(len(counts))]
        # To compress every view would take longer than all the timing.
        each(lambda view: write(files[view], counts[view]), range(DISTINCT))
        each(lambda view: shutil.copyfile(files[view % DISTINCT], files[view]), range(DISTINCT, len(files)))

    return Reader(library, "views", store, lambda folder: lambda view: read(folder / f"{view:04}{ending}"))


def _pillow(**options: Any) -> Callable[[Path, Any], None]:
    return lambda file, image: Image.fromarray(image).save(file, **options)


def _gzip_hdf5(axis: int, file: Path, counts: Any) -> None:
    """A chunk for each index along `axis`. h5py itself would compress on one thread."""
    chunk = [1 if n == axis else size for n, size in enumerate(counts.shape)]
    with h5py.File(file, "w") as opened:
        data = opened.create_dataset("volume", counts.shape, counts.dtype, chunks=tuple(chunk), compression="gzip")

        def write(index: int) -> None:
            corner = [index if n == axis else 0 for n in range(3)]
            data.id.write_direct_chunk(corner, zlib.compress(counts.take(index, axis), 1))

        each(write, range(counts.shape[axis]))


def _whole_hdf5(file: Path) -> Callable[[int], Any]:
    with h5py.File(file) as opened:
        return opened["volume"][()].__getitem__


def mapped_npy(file: Path) -> Callable[[int], Any]:
    return np.asarray(np.load(file, mmap_mode="r")).__getitem__


READERS = {
    "TIFFs": _file_for_each_view("tifffile", ".tif", tifffile.imwrite, tifffile.imread),
    "Deflate TIFFs": _file_for_each_view(
        "tifffile", ".tif", partial(tifffile.imwrite, compression="zlib", predictor=True, maxworkers=1), tifffile.imread
    ),
    "LZW TIFFs": _file_for_each_view("Pillow", ".tif", _pillow(compression="tiff_lzw"), Image.open),
    "multi-page TIFF": Reader(
        "tifffile", "scan.tif", tifffile.imwrite, lambda file: np.asarray(tifffile.memmap(file, mode="r")).__getitem__
    ),
    "PNGs": _file_for_each_view("Pillow", ".png", _pillow(compress_level=1), Image.open),
    "raw files": _file_for_each_view(
        "NumPy", ".raw", lambda file, image: image.tofile(file), lambda file: np.fromfile(file, np.uint16)
    ),
    ".npy": Reader("NumPy", "scan.npy", np.save, mapped_npy),
    BARE: Reader("NumPy", "scan.npy", np.save, mapped_npy),
    "HDF5": Reader("h5py", "scan.h5", write_hdf5, _whole_hdf5),
    "gzip HDF5": Reader("h5py", "scan.h5", partial(_gzip_hdf5, 0), _whole_hdf5),
    "gzip HDF5 by sinogram": Reader("h5py", "scan.h5", partial(_gzip_hdf5, 1), _whole_hdf5),
}


# Where reading is quick, the logarithm counts, and a GPU may be the faster way to it.
UNCOMPRESSED = ("TIFFs", "multi-page TIFF", "raw files", ".npy", BARE, "HDF5")


def contest(name: str, scan: Scan) -> Contest:
    reader = READERS[name]
    path = scan.scratch / reader.name
    empty(path.parent)
    reader.store(path, np.load(scan.counts, mmap_mode="r"))
    settings = {"raw_shape": scan.work.detector} if name == "raw files" else {}

    def open_scan() -> Callable[[int], Any]:
        view_at = reader.open(path)
        return (lambda view: view_at(view).reshape(scan.work.detector)) if settings else view_at

    peers = [on_cpu(reader.library, scan.work, open_scan, logarithm)]
    if name in UNCOMPRESSED:
        peers.append(on_gpu(f"{reader.library}, PyTorch", scan.work, open_scan, gpu.logarithm))
    ours = partial(in_vx_correct, path) if name == BARE else partial(in_voxray, scan.work, path, settings)
    return Contest(ours, peers)
