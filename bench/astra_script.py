"""What a user of ASTRA would write for each of voxray's commands: python astra_script.py TASK [ARGUMENT...]"""

import sys
from pathlib import Path

import astra
import numpy as np
import tifffile

from plain_files import each, line_integrals, views_in, write


def reconstruct(scan: str, white_level: str, output: str, *dtype: str) -> None:
    files = views_in(Path(scan))
    n = tifffile.imread(files[0]).shape[0]
    views, volume = np.empty((n, len(files), n), np.float32), np.empty((n, n, n), np.float32)
    each(lambda k: line_integrals(tifffile.imread(files[k]), float(white_level), views[:, k]), range(len(files)))
    angles = np.linspace(0, 2 * np.pi, len(files), endpoint=False)
    config = {
        "type": "FDK_CUDA",
        "ProjectionDataId": astra.data3d.link(
            "-sino", astra.create_proj_geom("cone", 2.0, 2.0, n, n, angles, 2.5 * n, 2.5 * n), views
        ),
        "ReconstructionDataId": astra.data3d.link("-vol", astra.create_vol_geom(n, n, n), volume),
    }
    astra.algorithm.run(astra.algorithm.create(config))
    write(output, volume, **({"dtype": dtype[0]} if dtype else {}))


def info(scan: str, white_level: str) -> None:
    files, kinds = views_in(Path(scan)), set()
    for file in files:
        with tifffile.TiffFile(file) as opened:
            kinds.add((opened.pages.first.shape, opened.pages.first.dtype))
    print(len(files), kinds, white_level, astra.get_gpu_info())


if __name__ == "__main__":
    {task.__name__: task for task in (reconstruct, info)}[sys.argv[1]](*sys.argv[2:])
