"""How a user of Python would read scans and write volumes. The peers' scripts import this, so it must load quickly."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

THREADS = len(os.sched_getaffinity(0))


def each(body: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(body, items))


def views_in(scan: Path) -> list[Path]:
    return sorted(scan.rglob("*.tif"))


def line_integrals(counts: Any, white_level: float, out: Any = None) -> Any:
    return np.log(np.float32(white_level) / counts, out=out)


def binned(counts: Any) -> Any:
    rows = np.add(counts[::2], counts[1::2], dtype=np.float32)
    return (rows[:, ::2] + rows[:, 1::2]) / 4


def _ends(volume: Any, window: str | None) -> Any:
    if window is None:
        ends = np.array(each(lambda image: (image.min(), image.max()), volume))
        return ends.min(), ends.max()
    numbers = [float(end.rstrip("%")) for end in window.split(":")]
    step = min(101, volume.size // 30_000 | 1)
    return np.percentile(volume.ravel()[::step], numbers) if "%" in window else numbers


def _converter(volume: Any, dtype: str, window: str | None) -> Callable[[Any], Any]:
    if np.dtype(dtype).kind == "f":
        return lambda image: image.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    real = np.float64 if limits.bits > 16 else np.float32
    low, high = map(real, _ends(volume, window))
    scale = (limits.max - limits.min) / (high - low)

    def convert(image: Any) -> Any:
        scaled = image * scale
        scaled += limits.min - low * scale
        return np.rint(scaled.clip(limits.min, limits.max, out=scaled), out=scaled).astype(dtype)

    return convert


def write_tiff_slices(folder: Path, volume: Any, dtype: str = "float32", window: str | None = None) -> None:
    folder.mkdir()
    convert = _converter(volume, dtype, window)
    each(lambda z: tifffile.imwrite(folder / f"{z:04}.tif", convert(volume[z])), range(len(volume)))


def write_raw_slices(folder: Path, volume: Any) -> None:
    folder.mkdir()
    each(lambda z: volume[z].tofile(folder / f"{z:04}.raw"), range(len(volume)))


def write_hdf5(file: Path, volume: Any) -> None:
    import h5py

    with h5py.File(file, "w") as opened:
        opened["volume"] = volume


def write_metaimage(file: Path, volume: Any) -> None:
    """Libraries for this format copy the volume first."""
    nz, ny, nx = volume.shape
    fields = {
        "NDims": 3,
        "DimSize": f"{nx} {ny} {nz}",
        "ElementType": "MET_FLOAT",
        "ElementDataFile": f"{file.name}.raw",
    }
    file.write_text("".join(f"{key} = {value}\n" for key, value in fields.items()))
    volume.tofile(f"{file}.raw")


def write_nifti(file: Path, volume: Any) -> None:
    import nibabel

    nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), file)


def zarr_level(folder: Path, level: int, **options: Any) -> Any:
    import tensorstore

    return tensorstore.open({"driver": "zarr", "kvstore": f"file://{folder.resolve()}/{level}"}, **options).result()


def _halved(volume: Any) -> Any:
    out: Any = np.empty([n // 2 for n in volume.shape], np.float32)
    each(lambda z: np.divide(binned(volume[2 * z] + volume[2 * z + 1]), 2, out=out[z]), range(len(out)))
    return out


def write_zarr(folder: Path, volume: Any) -> None:
    """The chunks and the pyramid that voxray writes. Each level is written while the next is made."""
    import tensorstore

    levels = [volume]
    writes: list[Any] = []
    while True:
        options = {
            "dtype": "float32",
            "shape": levels[-1].shape,
            "chunk_layout": tensorstore.ChunkLayout(chunk_shape=np.minimum(levels[-1].shape, (16, 256, 256))),
            "codec": tensorstore.CodecSpec({"driver": "zarr", "compressor": None}),
        }
        level = zarr_level(folder, len(writes), create=True, **options)
        writes.append(level.write(levels[-1], can_reference_source_data_indefinitely=True))
        if max(levels[-1].shape) <= 64:
            break
        levels.append(_halved(levels[-1]))
    for write in writes:
        write.result()


def write_preview(file: Path, volume: Any) -> None:
    """The three middle planes at the size that voxray draws them, without its captions."""
    from PIL import Image

    planes = np.hstack([volume.take(size // 2, axis) for axis, size in enumerate(volume.shape)])
    low, high = np.percentile(planes, (0.2, 99.8))
    picture = Image.fromarray(((planes - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8))
    picture.resize((3 * 512, 512), Image.Resampling.NEAREST).save(file, compress_level=1)


WRITERS: dict[str, Callable[..., object]] = {
    "/": write_tiff_slices,
    ".tif": tifffile.imwrite,
    ".h5": write_hdf5,
    ".npy": np.save,
    ".raw": lambda file, volume: volume.tofile(file),
    ".raw/": write_raw_slices,
    ".zarr": write_zarr,
    ".mhd": write_metaimage,
    ".nii": write_nifti,
}


def write(output: str, volume: Any, **settings: str) -> None:
    """The ending of `output` picks the format, and `settings` are voxray's."""
    WRITERS[Path(output).suffix + "/" * output.endswith("/")](Path(output), volume, **settings)


def middle_slice(output: Path) -> Any:
    """Of a volume that either side wrote. Raw numbers are float32, and come back flat."""
    if output.suffix == ".zarr":
        level = zarr_level(output, 0)
        return level[level.shape[0] // 2].read().result()
    if output.is_dir():
        files = sorted(output.glob(f"*{output.suffix or '.tif'}"))
        file = files[len(files) // 2]
        return np.fromfile(file, np.float32) if output.suffix else tifffile.imread(file)
    volume = _opened(output)
    return np.array(volume[len(volume) // 2])


def _opened(file: Path) -> Any:
    if file.suffix == ".h5":
        import h5py

        with h5py.File(file) as opened:
            data = opened["volume"]
            return np.memmap(file, data.dtype, "r", data.id.get_offset(), data.shape)
    if file.suffix == ".nii":
        import nibabel

        return np.asanyarray(nibabel.load(file).dataobj).T
    if file.suffix in (".raw", ".mhd"):
        cube: Any = np.memmap(file if file.suffix == ".raw" else f"{file}.raw", np.float32, "r")
        return cube.reshape(round(len(cube) ** (1 / 3)), -1)
    return np.load(file, mmap_mode="r") if file.suffix == ".npy" else tifffile.memmap(file, mode="r")
