"""Reads other toolkits' descriptions of a scan into the extension's structs, under those toolkits' own names."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._checks import configure, per_axis, real_array, real_list, refuse

_REQUIRED = object()


class _Fields:
    """A dictionary's items, or an object's attributes."""

    def __init__(self, name: str, source: Any) -> None:
        self._name = name
        self._source = source

    def get(self, key: str, default: Any = _REQUIRED) -> Any:
        source = self._source
        value = source.get(key) if isinstance(source, Mapping) else getattr(source, key, None)
        if value is None and default is _REQUIRED:
            raise ValueError(f"{self._name} has no {key}")
        return default if value is None else value

    def number(self, key: str, default: Any = _REQUIRED) -> float:
        return per_axis(key, np.ravel(self.get(key, default)), 1)[0]

    def counts(self, key: str, axes: int, default: Any = _REQUIRED) -> list[int]:
        """MATLAB, and TIGRE after it, keep counts in floating point."""
        values = per_axis(key, np.ravel(self.get(key, default)), axes)
        if not all(value.is_integer() and 0 < value < 2**53 for value in values):
            refuse(key, "positive and whole", self.get(key, default), ValueError)
        return [int(value) for value in values]

    def count(self, key: str, default: Any = _REQUIRED) -> int:
        return self.counts(key, 1, default)[0]


def per_view(name: str, value: Any, *shape: int) -> NDArray[np.float64]:
    """One array of `shape` for all views, or one for each, as a stack of them."""
    array = real_array(name, value)
    if shape not in (array.shape, array.shape[1:]):
        raise ValueError(f"{name} must have shape {shape}, or that for each view, got {array.shape}")
    return array.reshape(-1, *shape)


def rigid_motions(transform: ArrayLike) -> NDArray[np.float64]:
    """For each motion, the three columns of its rotation and then its translation."""
    matrices = real_array("transform", transform)
    if matrices.shape[-2:] not in ((3, 3), (3, 4), (4, 4)):
        raise ValueError(f"transform must be 3 x 3, 3 x 4 or 4 x 4, or that for each view, got {matrices.shape}")
    rows, columns = matrices.shape[-2:]
    matrices = per_view("transform", matrices, rows, columns)
    if rows == 4 and not np.allclose(matrices[:, 3], (0, 0, 0, 1)):
        raise ValueError("the last row of a 4 x 4 transform must be (0, 0, 0, 1)")
    motions = np.zeros((len(matrices), 4, 3))
    motions[:, :columns] = matrices[:, :3].transpose(0, 2, 1)
    return motions.reshape(-1, 12)


def astra_geometry(proj_geom: Mapping[str, Any]) -> _core.Geometry:
    fields = _Fields("ASTRA's projection geometry", proj_geom)
    kind = str(fields.get("type"))
    planar = fields.get("DetectorCount", None) is not None
    keys = ("DetectorCount",) if planar else ("DetectorRowCount", "DetectorColCount")
    astra = configure(_core.AstraProjection(), type=kind, shape=[1, *map(fields.count, keys)][-2:])
    if kind.endswith("_vec"):
        width = 6 if planar else 13 if kind.startswith("cyl") else 12
        astra.vectors = per_view("Vectors", fields.get("Vectors"), width).ravel().tolist()
        return _core.from_astra(astra)
    keys = ("DetectorWidth",) * 2 if planar else ("DetectorSpacingY", "DetectorSpacingX")
    astra.spacing = [fields.number(key) for key in keys]
    astra.angles = real_list("ProjectionAngles", fields.get("ProjectionAngles"))
    if kind in ("cone", "fanflat"):
        astra.origin_source = fields.number("DistanceOriginSource")
        astra.origin_detector = fields.number("DistanceOriginDetector")
    return _core.from_astra(astra)


def astra_grid(vol_geom: Mapping[str, Any]) -> tuple[_core.Grid, int]:
    """With its number of dimensions."""
    fields = _Fields("ASTRA's volume geometry", vol_geom)
    planar = fields.get("GridSliceCount", None) is None
    shape = [fields.count("GridSliceCount", 1), fields.count("GridRowCount"), fields.count("GridColCount")]
    window = _Fields("its window", fields.get("option", fields.get("options", {})))
    low = [window.number(f"WindowMin{axis}", -size / 2) for axis, size in zip("ZYX", shape, strict=True)]
    high = [window.number(f"WindowMax{axis}", size / 2) for axis, size in zip("ZYX", shape, strict=True)]
    volume = configure(_core.AstraVolume(), shape=shape, window_min=low, window_max=high, planar=planar)
    return _core.from_astra(volume), 2 if planar else 3


def tigre_setup(geo: Any, angles: ArrayLike | None) -> _core.Setup:
    fields = _Fields("TIGRE's geometry", geo)
    euler = real_array("angles", fields.get("angles") if angles is None else angles)
    if euler.ndim < 2:
        euler = np.pad(euler.reshape(-1, 1), ((0, 0), (0, 2)))
    tigre = configure(
        _core.TigreParameters(),
        mode=fields.get("mode", "cone"),
        angles=per_view("angles", euler, 3).tolist(),
        DSD=real_list("DSD", fields.get("DSD")),
        DSO=real_list("DSO", fields.get("DSO")),
        COR=real_list("COR", fields.get("COR", 0)),
        nDetector=fields.counts("nDetector", 2),
        dDetector=per_axis("dDetector", fields.get("dDetector"), 2),
        nVoxel=fields.counts("nVoxel", 3),
        dVoxel=per_axis("dVoxel", fields.get("dVoxel"), 3),
    )
    for key, width in (("offOrigin", 3), ("offDetector", 2), ("rotDetector", 3)):
        setattr(tigre, key, per_view(key, fields.get(key, [0] * width), width).tolist())
    return _core.from_tigre(tigre)


def mirt_setup(cg: Any, ig: Any) -> _core.Setup:
    scan, image = _Fields("MIRT's ct_geom", cg), _Fields("MIRT's image_geom", ig)
    dso, dod = scan.number("dso", math.nan), scan.number("dod", 0)
    dsd = scan.number("dsd", math.inf if math.isnan(dso) else dso + dod)
    angles = real_list("ad", np.ravel(scan.get("ad", [])))
    mirt = configure(
        _core.MirtParameters(),
        ns=scan.count("ns"),
        nt=scan.count("nt", 1),
        na=len(angles) or scan.count("na"),
        ad=angles,
        ds=scan.number("ds", 1),
        dt=scan.number("dt", -scan.number("ds", 1)),
        dso=dsd - dod if math.isnan(dso) else dso,
        dsd=dsd,
        orbit=scan.number("orbit", 180 if math.isinf(dsd) else 360),
        source_zs=real_list("source_zs", np.ravel(scan.get("source_zs", 0))),
        nx=image.count("nx"),
        ny=image.count("ny", image.count("nx")),
        nz=image.count("nz", 1),
        dx=image.number("dx"),
        dy=image.number("dy", -image.number("dx")),
        dz=image.number("dz", image.number("dx")),
    )
    if scan.number("pitch", 0) != 0 and scan.get("source_zs", None) is None:
        raise ValueError("MIRT's ct_geom has a pitch, so it needs source_zs too")
    configure(mirt, **{key: scan.number(key, 0) for key in ("offset_s", "offset_t", "dfs", "orbit_start")})
    configure(mirt, **{key: image.number(key, 0) for key in ("offset_x", "offset_y", "offset_z")})
    return _core.from_mirt(mirt)


def ufo_parameters(
    shape: Sequence[int], pixel: float | Sequence[float], properties: Mapping[str, Any]
) -> _core.UfoParameters:
    ufo = configure(_core.UfoParameters(), shape=shape, pixel=per_axis("pixel", pixel, 2))
    for given, value in properties.items():
        name = given.replace("-", "_")
        if name in ("x_region", "y_region", "region"):
            setattr(ufo, name, _core.UfoRegion(*per_axis(name, value, 3)))
        elif name in ("num_projections", "overall_angle"):
            configure(ufo, **{name: value})
        else:
            ufo.set(name, real_list(name, value))
    return ufo
