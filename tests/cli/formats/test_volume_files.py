"""Each output as its usual reader sees it, and other programs' volumes as voxray sees them."""

import json
import re

import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

SHAPE, VOXEL, CENTER = np.array([19, 70, 261]), np.array([0.11, 0.07, 0.021]), np.array([0.3, -0.2, 0.1])
ORIGIN = CENTER - (SHAPE - 1) / 2 * VOXEL
GRID = [
    *("--size", "{},{},{}".format(*SHAPE), "--voxel", "{},{},{}".format(*VOXEL)),
    *("--grid-center", "{},{},{}".format(*CENTER), "--device", "cpu"),
]


def record_in(text):
    return json.loads(re.search(r'\{"voxray":[^}]*\}', text).group())


# Each reader gives the stored numbers, the voxel size, the first voxel's position, and the record.


def read_tiff(path):
    with tifffile.TiffFile(path) as file:
        notes, page = file.imagej_metadata, file.pages[0]
        assert notes["unit"] == "mm"
        assert len(file.pages) == notes.get("images", 1)
        voxel = np.array([notes["spacing"], 1 / page.resolution[1], 1 / page.resolution[0]])
        origin = -voxel * [notes[f"{axis}origin"] for axis in "zyx"]
        return file.asarray(), voxel, origin, record_in(notes["record"])


def read_tiff_slices(path):
    files = sorted(path.iterdir())
    return np.stack([tifffile.imread(file) for file in files]), *read_tiff(files[0])[1:]


def read_hdf5(path):
    with h5py.File(path) as file:
        notes = file["volume"].attrs
        assert np.allclose(notes["element_size_um"], 1000 * notes["voxel_size"])
        return file["volume"][()], notes["voxel_size"], notes["origin"], record_in(file.attrs["record"].decode())


def read_zarr(path):
    group = zarr.open_group(path, mode="r")
    (pyramid,) = group.attrs["multiscales"]
    assert pyramid["version"] == "0.4"
    assert [(axis["name"], axis["unit"]) for axis in pyramid["axes"]] == [(name, "millimeter") for name in "zyx"]
    scale, shift = pyramid["datasets"][0]["coordinateTransformations"]
    return group["0"][:], scale["scale"], shift["translation"], group.attrs["record"]


def read_metaimage(path):
    image = SimpleITK.ReadImage(path)
    along_axes = np.reshape(image.GetDirection(), (3, 3)).T @ image.GetOrigin()
    record = record_in(image.GetMetaData("VoxrayRecord"))
    return SimpleITK.GetArrayFromImage(image), image.GetSpacing()[::-1], along_axes[::-1], record


def read_nifti(path):
    image = nibabel.load(path)
    record = record_in(image.header.extensions[0].content.decode())
    assert image.header.get_xyzt_units()[0] == "mm"
    assert np.allclose(image.get_qform(), image.get_sform())
    assert np.allclose(SimpleITK.ReadImage(path).GetSpacing(), image.header.get_zooms())
    assert np.allclose(
        [image.dataobj.slope, image.dataobj.inter], [record.get("value_scale", 1), record.get("value_offset", 0)]
    )
    along_axes = np.sign(np.diag(image.affine)[:3]) * image.affine[:3, 3]
    return image.dataobj.get_unscaled().T, image.header.get_zooms()[::-1], along_axes[::-1], record


def read_numpy(path):
    record = record_in(path.read_bytes()[:1000].decode("latin1"))
    return np.load(path, mmap_mode="r"), record["voxel"], None, record


def read_raw(path):
    text = path.with_suffix(".vgi").read_text()
    keys = dict(line.split(" = ", 1) for line in text.splitlines() if " = " in line)
    assert keys["Name"] == path.name
    numbers = np.fromfile(path, f"<{keys['datatype'][0].replace('s', 'i')}{int(keys['bitsperelement']) // 8}")
    size, voxel, origin = (np.array(keys[key].split()[::-1], float) for key in ("size", "resolution", "position"))
    return numbers.reshape(size.astype(int)), voxel, origin, record_in(text)


def read_raw_slices(path):
    record = json.loads((path / "slices.voxray.json").read_text())
    slices = [np.fromfile(file, record["dtype"]) for file in sorted(path.glob("*.raw"))]
    return np.reshape(slices, record["shape"]), record["voxel"], None, record


READERS = {
    "v.tif": read_tiff,
    "v/": read_tiff_slices,
    "v.h5": read_hdf5,
    "v.zarr": read_zarr,
    "v.mhd": read_metaimage,
    "50% größe.mhd": read_metaimage,
    "v.nii": read_nifti,
    "v.npy": read_numpy,
    "v.raw": read_raw,
    "v.raw/": read_raw_slices,
}


@pytest.mark.parametrize("name", READERS)
def test_usual_reader_gets_values_and_spacing(voxray, scan, tmp_path, name):
    want = voxray.volume(scan, *GRID)
    for dtype in ["float32", "float16", "float64", "uint8", "uint16", "int16", "uint32"]:
        descending = dtype in ("float64", "int16")
        order = "descending" if descending else "ascending"
        words = ["reconstruct", scan, "-o", name, *GRID, "--dtype", dtype, "--slice-order", order, "--overwrite"]
        if dtype == "float16" and name.endswith((".mhd", ".nii")):
            assert "cannot hold float16" in voxray.run(*words).stderr
            continue
        voxray(*words)
        numbers, voxel, origin, record = READERS[name](tmp_path / name)
        assert numbers.dtype == dtype
        assert np.allclose(voxel, VOXEL, rtol=1e-6)
        if origin is not None:
            assert np.allclose(origin, ORIGIN - [2 * CENTER[0] * descending, 0, 0], rtol=1e-6)
        assert record["handedness"] == "confirmed"
        step = record.get("value_scale", 0)
        values = numbers[:: -1 if descending else 1].astype(float) * (step or 1) + record.get("value_offset", 0)
        rounding = {"float16": 2**-11, "float64": 1e-4}.get(dtype, 1e-7) * np.abs(want).max()
        assert np.abs(values - want).max() <= step / 2 + rounding, dtype
        if step:
            assert (numbers.min(), numbers.max()) == (np.iinfo(dtype).min, np.iinfo(dtype).max)


def test_zarr_pyramid_holds_means_in_their_places(voxray, scan, tmp_path):
    voxray("reconstruct", scan, "-o", "v.zarr", *GRID)
    group = zarr.open_group(tmp_path / "v.zarr", mode="r")
    levels = group.attrs["multiscales"][0]["datasets"]
    assert len(levels) == 4
    for n, level in enumerate(levels[1:], 1):
        fine = group[levels[n - 1]["path"]][:]
        fine = np.pad(fine, [(0, size % 2) for size in fine.shape], "edge")
        means = fine.reshape([part for size in fine.shape for part in (size // 2, 2)]).mean((1, 3, 5), dtype=float)
        assert np.allclose(group[level["path"]][:], means, rtol=1e-6, atol=1e-12)
        scale, shift = level["coordinateTransformations"]
        assert np.allclose(scale["scale"], VOXEL * 2**n)
        assert np.allclose(shift["translation"], ORIGIN + VOXEL * (2**n - 1) / 2)


def test_itk_and_nibabel_place_a_turned_grid_alike(voxray, scan, tmp_path):
    for name in ("v.mhd", "v.nii"):
        voxray("reconstruct", scan, "-o", name, *GRID, "--grid-rotation", "10,20,30", "--slice-order", "descending")
    image, affine = SimpleITK.ReadImage(tmp_path / "v.mhd"), nibabel.load(tmp_path / "v.nii").affine
    assert np.allclose(image.TransformContinuousIndexToPhysicalPoint((SHAPE[::-1] - 1) / 2), CENTER[::-1])
    assert np.allclose(image.TransformIndexToPhysicalPoint((3, 5, 7)), (affine @ [3, 5, 7, 1])[:3], atol=1e-6)


def test_lengths_in_pixels_are_said_to_be(voxray, tmp_path):
    np.save(tmp_path / "scan.npy", np.ones((8, 3, 9), np.float32))
    voxray("reconstruct", "scan.npy", "-o", "v.tif", "--values", "line-integrals", "--angles", "0:180")
    with tifffile.TiffFile(tmp_path / "v.tif") as file:
        assert file.imagej_metadata["unit"] == "pixel"
        assert record_in(file.imagej_metadata["record"])["handedness"] == "assumed"


def write_itk(path, volume):
    image = SimpleITK.GetImageFromArray(volume)
    image.SetSpacing((0.25, 0.5, 0.125))
    SimpleITK.WriteImage(image, path)


def write_imagej(path, volume):
    notes = {"axes": "ZYX", "unit": "micron", "spacing": 125}
    tifffile.imwrite(path, volume, imagej=True, resolution=(1 / 250, 1 / 500), metadata=notes)


def write_hdf5(path, volume):
    with h5py.File(path, "w") as file:
        file.create_dataset("t0/channel0", data=volume).attrs["element_size_um"] = [125, 500, 250]


def write_scaled_nifti(path, volume):
    header = nibabel.Nifti1Header(endianness=">")
    image = nibabel.Nifti1Image((volume.T - 1) / 2, np.diag([0.25, 0.5, 0.125, 1]), header)
    image.header.set_slope_inter(2, 1)
    nibabel.save(image, path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        *((f"v.{ending}", write_itk) for ending in ("mhd", "mha", "nii")),
        ("v.nii", write_scaled_nifti),
        ("v.tif", write_imagej),
        ("v.h5", write_hdf5),
    ],
)
def test_other_programs_volumes_keep_their_voxel_size(voxray, tmp_path, difference, name, write):
    volume = np.random.default_rng(2).integers(0, 100, (5, 6, 7)).astype(np.int16)
    write(tmp_path / name, volume)
    np.save(tmp_path / "plain.npy", volume)
    views = ["--views", 5, "--shape", "6,17", "--pixel", 0.2]
    voxray("project", name, "-o", "got.npy", *views)
    voxray("project", "plain.npy", "-o", "want.npy", *views, "--voxel", "0.125,0.5,0.25")
    assert difference(np.load(tmp_path / "got.npy"), np.load(tmp_path / "want.npy")) < 1e-5
