"""Running the command, and small scans of a known object."""

import json
import subprocess

import numpy as np
import pytest
import tifffile


class Command:
    def __init__(self, path, folder):
        self.path, self.folder = path, folder

    def line(self, *words):
        return [self.path, *map(str, words)]

    def run(self, *words, **options):
        options.setdefault("cwd", self.folder)
        return subprocess.run(self.line(*words), capture_output=True, text=True, timeout=300, check=False, **options)

    def __call__(self, *words, **options):
        done = self.run(*words, **options)
        assert done.returncode == 0, done.stderr
        return done

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)

    def volume(self, scan, *words):
        """The float32 volume of a run with these settings."""
        self("reconstruct", scan, "-o", "scratch.npy", "--overwrite", *words)
        return np.load(self.folder / "scratch.npy")

    def refuses(self, *words, saying, status=1):
        """The run fails with these words in its message, and changes nothing."""
        before = sorted(self.folder.rglob("*"))
        done = self.run(*words)
        assert done.returncode == status, done.stderr
        for part in [saying] if isinstance(saying, str) else saying:
            assert part in done.stderr
        assert sorted(self.folder.rglob("*")) == before


@pytest.fixture
def voxray(voxray_command, tmp_path):
    """Runs in an empty folder, which is `tmp_path`."""
    return Command(voxray_command, tmp_path)


@pytest.fixture
def scan(voxray, tmp_path):
    """A simulated cone-beam scan: 90 views of 37 x 62."""
    voxray("simulate", "-o", "scan", "--shape", "37,62", "--views", 90)
    return tmp_path / "scan"


@pytest.fixture
def counts(scan):
    return np.stack([tifffile.imread(file) for file in sorted(scan.glob("projections/*.tif"))])


@pytest.fixture
def geometry():
    """The flags that say what the scan's scan.toml says."""
    flags = "--source-to-axis 31 --source-to-detector 62 --pixel 0.2 --angles 0:360 --axis-column 30.5 --axis-roll 0"
    return [*flags.split(), "--white-level", 50000]


@pytest.fixture(scope="session")
def difference():
    """The relative L2 difference of two volumes."""

    def relative(got, want):
        assert got.shape == want.shape
        return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want)

    return relative


@pytest.fixture(scope="session")
def gpu(voxray_command):
    """As for every test, but without the Python package."""
    if len(Command(voxray_command, ".").json("devices")["devices"]) == 1:
        pytest.skip("no usable GPU")
    return "cuda:0"
