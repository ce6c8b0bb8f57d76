"""One simulated scan, written the way each vendor writes a folder."""

import dataclasses

import numpy as np
import tifffile

SOURCE_TO_AXIS, SOURCE_TO_DETECTOR, PIXEL, VOXEL = 40.0, 100.0, 0.5, 0.2
ROWS, COLUMNS, WHITE = 41, 96, 50000
BODY, BEAD = 0.05, np.array([5.0, 3.0, 1.4])
# Centre, radius and attenuation. The body leaves air in the corners, and the balls break its symmetry.
BALLS = [((0, 0, 0), 3.6, BODY), (BEAD, 0.8, 0.5), ((-4.5, 2.5, -1.6), 1.3, 0.1), ((1, -6, -1), 1.1, 0.15)]


@dataclasses.dataclass
class Scan:
    """What really happened, whatever the metadata will say."""

    sense: int = 1
    axis_shift: float = 1.5
    views: int = 180
    step: float = 2.0
    tilt_deg: float = 0.0
    rise: float = 0.0
    beam: str = "cone"

    def vectors(self, views):
        """Source, detector centre, column step and row step, each as [view][xyz]."""
        a, t = np.radians(self.sense * self.step * np.arange(views)), np.radians(self.tilt_deg)
        u = np.stack([np.cos(a), np.sin(a), 0 * a], -1)
        ray = np.stack([-np.sin(a) * np.cos(t), np.cos(a) * np.cos(t), 0 * a + np.sin(t)], -1)
        center = (SOURCE_TO_DETECTOR - SOURCE_TO_AXIS) * ray - self.axis_shift * PIXEL * u
        lift = np.linspace(-0.5, 0.5, views)[:, None] * (0, 0, self.rise)
        return lift - SOURCE_TO_AXIS * ray, lift + center, PIXEL * u, PIXEL * np.cross(u, ray)

    def transmission(self, extra=0, drift=(0, 0)):
        source, center, u, v = (each[:, None, None] for each in self.vectors(self.views + extra))
        row = np.arange(ROWS)[:, None] - (ROWS - 1) / 2 - np.reshape(drift[0], (-1, 1, 1))
        column = np.arange(COLUMNS) - (COLUMNS - 1) / 2 - np.reshape(drift[1], (-1, 1, 1))
        pixel = center + column[..., None] * u + row[..., None] * v
        ray = pixel - source
        if self.beam == "parallel":
            pixel, ray = pixel * VOXEL / PIXEL, source
        ray = ray / np.linalg.norm(ray, axis=-1, keepdims=True)
        integral = 0
        for middle, radius, attenuation in BALLS:
            miss = np.sum(np.cross(middle - pixel, ray) ** 2, -1)
            integral = integral + 2 * attenuation * np.sqrt(np.maximum(radius**2 - miss, 0))
        return np.exp(-integral)


def write_images(folder, pattern, counts, first=0):
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(counts, first):
        tifffile.imwrite(folder / pattern.format(number), np.round(image).astype(np.uint16))


def write_lines(file, *lines):
    file.write_text("\n".join(lines) + "\n", encoding="cp1252", newline="\r\n")


def nikon(folder, scan):
    write_lines(
        folder / "cube 1.xtekct",
        "[XTekCT]\nName=cube 1\nInputSeparator=_\nUnits=mm\nInitialAngle=0\nObjectRoll=0",
        f"SrcToObject={SOURCE_TO_AXIS}\nSrcToDetector={SOURCE_TO_DETECTOR}\nWhiteLevel={WHITE}",
        f"DetectorPixelsX={COLUMNS}\nDetectorPixelsY={ROWS}\nDetectorPixelSizeX={PIXEL}\nDetectorPixelSizeY={PIXEL}",
        f"Projections={scan.views}\nAngularStep={scan.step}\nObjectOffsetX={abs(scan.axis_shift) * VOXEL}",
    )
    rows = (f"{i + 1}\t{i * scan.step:08.4f}\t{i}.5" for i in range(scan.views + 1))
    header = f"Projections\tFrames\tExposure(ms)\n{scan.views}\t1\t500.00\nProjection\tAngle(deg)\tTime(s)"
    write_lines(folder / "cube 1_ctdata.txt", header, *rows)
    write_images(folder, "cube 1_{:04}.tif", WHITE * scan.transmission(), first=1)
    write_images(folder, "cube 1_shading{}.tif", np.full((2, ROWS, COLUMNS), 9))


def bruker(folder, scan, prefix="cube_", parts=1, drift=(0, 0)):
    write_lines(
        folder / f"{prefix}.log",
        "[System]\nScanner=SkyScan\nCamera Pixel Size (um)=505.0\n[Acquisition]\nRotation Direction=CC",
        f"Filename Prefix={prefix}\nNumber Of Files={scan.views:5}\nNumber of connected scans={parts}",
        f"Number Of Rows={ROWS:5}\nNumber Of Columns={COLUMNS:5}\nOptical Axis (line)={ROWS / 2}",
        f"Object to Source (mm)={SOURCE_TO_AXIS}\nCamera to Source (mm)={SOURCE_TO_DETECTOR}",
        f"Image Pixel Size (um)={VOXEL * 1000}\nReference Intensity={WHITE}\nRotation Step (deg)={scan.step}",
        f"[Reconstruction]\nPostalignment={abs(scan.axis_shift)}",
    )
    write_images(folder, prefix + "{:08}.tif", WHITE * scan.transmission(drift=drift))
    for other in ("arc", "_spr", "iif00000000"):
        write_images(folder, f"{prefix}{other}.tif", [np.zeros((9, 9))])


def phoenix(folder, scan):
    write_lines(
        folder / "cube7.pca",
        f"[General]\nComment=12 \N{MICRO SIGN}m\n[Geometry]\nFDD={SOURCE_TO_DETECTOR}\nFOD={SOURCE_TO_AXIS}",
        f"VoxelSizeX={VOXEL}\nCalibValue={abs(scan.axis_shift)}\ncx={(COLUMNS - 1) / 2}\ncy={(ROWS - 1) / 2}",
        f"[CT]\nNumberImages={scan.views}\nRotationSector={scan.views * scan.step}\n[CalibValue]\nNumberImages=18",
        f"[Image]\nDimX={COLUMNS}\nDimY={ROWS}\nFreeRay={WHITE}\n[Detector]\nPixelsizeX={PIXEL}\nPixelsizeY={PIXEL}",
    )
    white = WHITE * np.linspace(0.9, 1, scan.views + 1)
    rows = (f"{i + 1}\t{i * scan.step:.3f}\t{level:.1f}\t1\t2024-01-01 10:00:00" for i, level in enumerate(white))
    write_lines(folder / "cube7.pcp", "acquisition 2.4.0\nImgNr\tRotPos\tMeanGV\tUse\tTime", *rows)
    write_images(folder, "cube7{:05}.tif", white[:, None, None] * scan.transmission(extra=1), first=1)
    write_images(folder, "cube7_Dark_{}.tif", np.zeros((1, ROWS, COLUMNS)), first=500)


def with_references(transmission):
    """Counts, flat and dark on an uneven detector."""
    dark = 900 + 40 * np.random.default_rng(0).random((ROWS, COLUMNS))
    gain = WHITE * np.linspace(0.7, 1, COLUMNS)
    return dark + gain * transmission, dark + gain, dark


def tescan(folder, scan):
    write_lines(
        folder / "Acquisition settings XRE.txt",
        f'[Camera settings]\nColumns = {COLUMNS}\nRows = {ROWS}\n[Acquisition settings]\nFile base name = "scan_"',
        f"projs_per_360 = {360 / scan.step:g}\ntotal projections = {scan.views}",
        f'[CT-parameters IN]\nStart angle = "0"\nLast angle = "{scan.views * scan.step}"\nDirection = "0"',
        f'SOD = "{SOURCE_TO_AXIS}"\nSDD = "{SOURCE_TO_DETECTOR}"\nPixel size = "{PIXEL}"',
        f'COR = "{COLUMNS / 2 + abs(scan.axis_shift)}"\nHC = "{COLUMNS / 2}"\nVC = "{ROWS / 2}"',
    )
    counts, flat, dark = with_references(scan.transmission())
    for pattern, images in (("scan_{:06}.tif", counts), ("io{:06}.tif", [flat, flat]), ("di{:06}.tif", [dark])):
        write_images(folder, pattern, images)


def rx_solutions(folder, scan, table=True):
    write_lines(
        folder / "unireconstruction.xml",
        f'<unireconstruction><conebeam><volume><voxelSize X="{VOXEL}"/></volume>',
        f'<profile images="{scan.views}" turns="1"/>',
        f'<acquisitionInfo><geometry sdd="{SOURCE_TO_DETECTOR}" sod="{SOURCE_TO_AXIS}"/></acquisitionInfo>',
        "</conebeam></unireconstruction>",
    )
    # The images are seen from the source, with y up and the stage some way down.
    write_images(folder / "Proj", "img_{:05}.tif", WHITE * scan.transmission()[:, :, ::-1])
    source, center, u, v = scan.vectors(scan.views)
    points = np.stack([source, center, center - ROWS / 2 * v, center - COLUMNS / 2 * u], 1)
    points = (-points[..., [0, 2, 1]] - (0, 14.5, 0)).reshape(-1, 12)
    rows = (f"G:\\cube\\Proj\\img_{i:05}.tif;" + "".join(f"{x:g};" for x in row) for i, row in enumerate(points))
    if table:
        write_lines(
            folder / "geom.csv", "name;;source;;;Imager Center;;;Imager Top;;;Imager Right;;;", ";x;y;z" * 4, *rows
        )
