"""What a user of ASTRA would write for the whole job: python astra_script.py SCAN OUT WHITE_LEVEL"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import astra
import numpy as np
import tifffile


def main(scan: Path, out: Path, white_level: float) -> None:
    files = sorted(scan.rglob("*.tif"))
    n = tifffile.imread(files[0]).shape[0]
    views, volume = np.empty((n, len(files), n), np.float32), np.empty((n, n, n), np.float32)

    def read(view: int) -> None:
        views[:, view] = -np.log(np.maximum(tifffile.imread(files[view]), 1) * np.float32(1 / white_level))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(read, range(len(files))))
        angles = np.linspace(0, 2 * np.pi, len(files), endpoint=False)
        config = {
            "type": "FDK_CUDA",
            "ProjectionDataId": astra.data3d.link(
                "-sino", astra.create_proj_geom("cone", 2.0, 2.0, n, n, angles, 2.5 * n, 2.5 * n), views
            ),
            "ReconstructionDataId": astra.data3d.link("-vol", astra.create_vol_geom(n, n, n), volume),
        }
        astra.algorithm.run(astra.algorithm.create(config))
        out.mkdir()
        list(pool.map(lambda z: tifffile.imwrite(out / f"{z:04}.tif", volume[z]), range(n)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
