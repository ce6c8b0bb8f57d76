"""Images from their usual writers give the same volume as the same numbers in a plain .npy file."""

import os
import struct
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest
import tifffile
from PIL import Image

STACK = np.random.default_rng(1).integers(0, 4096, (4, 41, 37)).astype(np.uint16)
SCAN = ["--values", "line-integrals", "--angles", "0:180", "--axis-column", 18, "--axis-roll", 0, "--device", "cpu"]


@pytest.fixture
def expect_stack(voxray, tmp_path):
    def check(scan, stack, *words, **options):
        np.save(tmp_path / "plain.npy", stack.astype(np.float32))
        # The band starts and ends inside strips, tiles and chunks.
        band = [*SCAN, "--crop", "7:38,0:37"]
        voxray("reconstruct", scan, "-o", "got.npy", *band, *words, **options)
        assert np.array_equal(np.load(tmp_path / "got.npy"), voxray.volume("plain.npy", *band))

    return check


@pytest.fixture
def refused(voxray):
    return lambda scan, *saying: voxray.refuses("reconstruct", scan, "-o", "got.npy", *SCAN, saying=saying)


@pytest.fixture
def views(tmp_path):
    (tmp_path / "views").mkdir()
    return tmp_path / "views"


def cut_short(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u2", {"rowsperstrip": 5}),
        (">u2", {"bigtiff": True}),
        (">f4", {"imagej": True, "truncate": True, "photometric": None}),
        ("f2", {"truncate": True}),
        (">i8", {"compression": "zlib"}),
        ("u2", {"compression": "lzw", "predictor": True, "rowsperstrip": 5}),
        (">f4", {"compression": "zstd", "predictor": True}),
        ("i4", {"tile": (16, 32), "compression": "zlib"}),
        ("u2", {"bitspersample": 12, "rowsperstrip": 6}),
        ("u2", {"photometric": "rgb", "planarconfig": "separate"}),
    ],
    ids=str,
)
def test_tiff_stack(expect_stack, tmp_path, dtype, options):
    stack = STACK.astype(dtype)
    tifffile.imwrite(tmp_path / "scan.tif", stack, **{"photometric": "minisblack", **options})
    expect_stack("scan.tif", stack)


@pytest.mark.parametrize(("stated", "contiguous"), [(4, False), (2, True), (9, True)])
def test_tiff_stack_that_is_not_the_block_it_states(expect_stack, tmp_path, stated, contiguous):
    with tifffile.TiffWriter(tmp_path / "scan.tif") as file:
        for image in STACK:
            file.write(image, description=f'{{"shape": [{stated}, 41, 37]}}', metadata=None, contiguous=contiguous)
    expect_stack("scan.tif", STACK)


@pytest.mark.parametrize("at", [0, len(STACK)])
def test_tiff_stack_with_a_colour_thumbnail(expect_stack, tmp_path, at):
    pages = [(image, {}) for image in STACK]
    pages.insert(at, (np.zeros((16, 16, 3), np.uint8), {"subfiletype": 1, "compression": "jpeg"}))
    with tifffile.TiffWriter(tmp_path / "scan.tif") as file:
        for image, options in pages:
            file.write(image, description=f'{{"shape": [{len(pages)}, 41, 37]}}', metadata=None, **options)
    expect_stack("scan.tif", STACK)


def test_tiff_files_with_thumbnails(expect_stack, views):
    for view, image in enumerate(STACK):
        with tifffile.TiffWriter(views / f"{view}.TIFF") as file:
            file.write(image)
            file.write(image[::4, ::4], subfiletype=1)
    expect_stack(views, STACK)


@pytest.mark.parametrize("ending", ["png", "tif"])
@pytest.mark.parametrize("mode", ["I;16", "L", "LA", "RGB", "RGBA"])
def test_grey_images_in_any_mode(expect_stack, views, ending, mode):
    stack = STACK if mode == "I;16" else STACK.astype(np.uint8)
    for view, image in enumerate(stack):
        Image.fromarray(image).convert(mode).save(views / f"{view}.{ending}")
    expect_stack(views, stack)


def write_png_lines(file, width, height, lines, bits=16, interlaced=False):
    """Each line starts with the number of its filter. The pixels are spread over several chunks."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, bits, 0, 0, 0, interlaced)
    packed = zlib.compress(b"".join(lines))
    pixels = b"".join(chunk(b"IDAT" + packed[start : start + 500]) for start in range(0, len(packed), 500))
    file.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + pixels + chunk(b"IEND"))


def write_png(file, width, height, rows, interlaced=False):
    write_png_lines(file, width, height, (b"\0" + row.astype(">u2").tobytes() for row in rows), 16, interlaced)


def random_png(file, bits, filters):
    """Few values, so that Paeth's filter meets ties."""
    random = np.random.default_rng(filters)
    lines = [bytes([kind, *random.choice([0, 1, 2, 255], 37 * bits // 8)]) for kind in np.resize(filters, 41)]
    write_png_lines(file, 37, 41, lines, bits)


@pytest.mark.parametrize("bits", [8, 16])
def test_every_png_filter(expect_stack, views, bits):
    files = [views / f"{view}.png" for view in range(5)]
    for first, file in enumerate(files):
        random_png(file, bits, np.roll(range(5), -first))
    expect_stack(views, np.stack([Image.open(file) for file in files]))


@pytest.mark.parametrize("damage", ["filter", "checksum"])
def test_damaged_png(refused, tmp_path, damage):
    file = tmp_path / "scan.png"
    random_png(file, 16, [0, 5] if damage == "filter" else [0])
    if damage == "checksum":
        content = bytearray(file.read_bytes())
        content[content.index(b"IDAT") + 4 + 500] ^= 1
        file.write_bytes(content)
    refused("scan.png", "scan.png", "damaged PNG")


def test_interlaced_png(expect_stack, views):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    for view, image in enumerate(STACK):
        write_png(views / f"{view}.png", 37, 41, [row for y, x, dy, dx in passes for row in image[y::dy, x::dx]], True)
    expect_stack(views, STACK)


@pytest.mark.parametrize(("dtype", "order"), [(">u2", "C"), ("i8", "C"), ("f8", "F")])
def test_npy(expect_stack, tmp_path, dtype, order):
    np.save(tmp_path / "scan.npy", STACK.astype(dtype, order=order))
    expect_stack("scan.npy", STACK)


def test_sinograms(expect_stack, views):
    for row in range(41):
        tifffile.imwrite(views / f"{row}.tif", STACK[:, row], compression="zlib")
    expect_stack(views, STACK, "--sinograms")


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (">u2", {}),
        ("u8", {"chunks": (1, 41, 37)}),
        (">f4", {"chunks": (3, 9, 16), "compression": "gzip", "shuffle": True}),
        ("f2", {"chunks": (4, 1, 37), "compression": "gzip", "fletcher32": True}),
        ("u2", {"chunks": (2, 20, 37), "scaleoffset": 0}),
        ("u2", {"chunks": (1, 16, 37), **hdf5plugin.Zstd()}),
    ],
    ids=str,
)
def test_hdf5(expect_stack, tmp_path, dtype, options):
    with h5py.File(tmp_path / "scan.h5", "w", userblock_size=1024) as file:
        file.create_dataset("a/b", data=STACK.astype(dtype), **options)
    expect_stack("scan.h5", STACK.astype(dtype), "--dataset", "/a/b")


@pytest.mark.parametrize("plugin", [hdf5plugin.Blosc, hdf5plugin.Bitshuffle, hdf5plugin.LZ4])
def test_hdf5_plugin_works_and_is_named_when_missing(expect_stack, refused, tmp_path, monkeypatch, plugin):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_dataset("exchange/data", data=STACK, chunks=(2, 41, 37), **plugin())
    monkeypatch.setenv("HDF5_PLUGIN_PATH", os.fspath(tmp_path))
    refused("scan.h5", str(plugin.filter_id), "HDF5_PLUGIN_PATH")
    monkeypatch.setenv("HDF5_PLUGIN_PATH", hdf5plugin.PLUGIN_PATH)
    expect_stack("scan.h5", STACK)


def test_hdf5_virtual_dataset_needs_all_its_files(expect_stack, refused, views):
    layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
    for view, image in enumerate(STACK):
        with h5py.File(views / f"part{view}.h5", "w") as file:
            file["image"] = image
        layout[view] = h5py.VirtualSource(f"part{view}.h5", "image", image.shape)
    with h5py.File(views / "scan.h5", "w") as file:
        file.create_virtual_dataset("exchange/data", layout)
    (views / "part2.h5").rename(views / "elsewhere")
    refused(views / "scan.h5", "part2.h5")
    (views / "elsewhere").rename(views / "part2.h5")
    expect_stack(views / "scan.h5", STACK)


@pytest.mark.parametrize(
    ("shape", "chunks", "words"),
    [
        ((4, 10**6, 10**6), (1, 64, 64), "1073741824"),
        ((10**4, 10**4, 10**4), None, "never written"),
        ((4, 41, 37), (1, 41, 37), "only 1 of its 4 chunks"),
    ],
)
def test_hdf5_without_its_pixels(refused, tmp_path, shape, chunks, words):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        dataset = file.create_dataset("exchange/data", shape, "u2", chunks=chunks)
        if chunks:
            dataset[0, 0, 0] = 1
    refused("scan.h5", "scan.h5", words)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"imagej": True, "photometric": None}], ids=str)
def test_truncated_tiff_stack(refused, tmp_path, options):
    tifffile.imwrite(tmp_path / "scan.tif", STACK, **{"photometric": "minisblack", **options})
    cut_short(tmp_path / "scan.tif")
    refused("scan.tif", "scan.tif")


def test_truncated_hdf5(refused, tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["exchange/data"] = STACK
    cut_short(tmp_path / "scan.h5")
    refused("scan.h5", "scan.h5", "truncated")


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_one_bad_image_is_named(refused, views, ending):
    for view, image in enumerate(STACK.astype(np.uint8)):
        Image.fromarray(image).save(views / f"{view}.{ending}")
    bad = views / f"2.{ending}"
    cut_short(bad)
    refused(views, bad.name, "cut short")
    Image.fromarray(np.moveaxis(STACK[:3], 0, -1).astype(np.uint8)).save(bad)
    refused(views, bad.name, "colour")


@pytest.mark.parametrize(("side", "words"), [(10**6, "limits"), (30000, "holds only")])
def test_absurd_headers(refused, tmp_path, side, words):
    write_png(tmp_path / "scan.png", side, side, STACK[0, :1])
    refused("scan.png", "scan.png", words)
    tifffile.imwrite(tmp_path / "scan.tif", STACK[0], compression="zlib")
    with tifffile.TiffFile(tmp_path / "scan.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(side, dtype=4)
    refused("scan.tif", "scan.tif", words)
