"""Runs the examples, and the code in the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import zarr
from PIL import Image

import voxray

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
OPTIONAL_PACKAGES = ("astra", "cupy", "itk", "jax", "torch")
SMALL = "--shape 8,144 --views 40"

# Open MPI refuses to run as root, and on fewer cores than ranks. The last is for its version 5.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}

BLOCKS_WITH_A_TEST = {"cpp.md": ("cmake", "cpp"), "large-jobs.md": ("bash",), "settings.md": ("toml",)}

# How the shell lines start that this file does not run as they stand.
RUN_BY_CI = (
    "make",  # .ci/run calls each target. tools/build-wheel has pip build the package, and check-wheel installs it.
    "cmake --install",  # The downstream project below, with another prefix.
    "pip install hdf5plugin",  # It is among the test dependencies.
    'pip install "$(ls dist/voxray-*.whl)[cuda13]"',  # tests/install/check-wheel
)
NOT_RUN = (
    "python bench/",  # They take minutes, and most need a GPU.
    "sudo apt-get install clang-22",  # For libFuzzer. fuzz_tests runs the same targets on seeded mutations.
    "tests/fuzz/run",
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run(command, folder, **environment):
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def programs():
    for example in sorted(ROOT.glob("examples/*.py")):
        yield pytest.param(example.read_text(), id=example.name)
    for page in PAGES:
        for number, code in enumerate(blocks(page, "python"), 1):
            yield pytest.param(code, id=f"{page.name}-{number}")


@pytest.mark.parametrize("code", list(programs()))
def test_python_runs(code, tmp_path):
    for package in set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)) & set(OPTIONAL_PACKAGES):
        pytest.importorskip(package)
    path = os.pathsep.join([str(Path(voxray.__file__).parents[1]), *sys.path])
    run([sys.executable, "-c", code], tmp_path, PYTHONPATH=path)


def lines_of(page):
    return [re.sub(r"\s+#.*", "", line) for line in "".join(blocks(page, "sh")).splitlines()]


def commands(page):
    return [line for line in lines_of(page) if line.startswith("voxray ")]


@pytest.fixture
def shell(voxray_command, tmp_path):
    """Runs text in `tmp_path`, with the command and this Python on the PATH."""
    path = os.pathsep.join([str(Path(voxray_command).parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    return lambda text, **environment: run(["bash", "-euc", text], tmp_path, PATH=path, **environment)


def on_this_machine(line):
    """Its devices stand in, in turn, for the GPUs that a line names."""
    present = [device.id for device in voxray.devices()]
    return re.sub(r"cuda:(\d+)", lambda named: present[int(named[1]) % len(present)], line)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_run_in_order(page, shell, tmp_path):
    lines = commands(page)
    making = lines.pop(0) if lines[0].startswith("voxray simulate") else "voxray simulate -o scan/"
    shell(f"{making} {SMALL}")
    shutil.copytree(tmp_path / "scan", tmp_path / "next")
    shutil.copytree(tmp_path / "scan/projections", tmp_path / "images")
    for line in lines:
        shell(on_this_machine(line))
        assert all((tmp_path / output).exists() for output in re.findall(r" -o (\S+)", line))


@pytest.fixture
def cluster(shell, voxray_command):
    """Checks that a script reconstructs scan/ on so many ranks, as one process does."""
    if not shutil.which("mpirun") or not any(Path(voxray_command).parents[1].glob("lib*/libvoxray-mpi.so")):
        pytest.skip("there is no Open MPI, or this build has no MPI module")
    shell(f"voxray simulate -o scan/ {SMALL} && voxray reconstruct scan/ -o alone.npy")

    def check(script, ranks, **environment):
        assert re.search(rf"^ +ranks +{ranks}$", shell(script, **OPEN_MPI, **environment), re.MULTILINE)
        return re.search(r" -o (\S+)", script)[1]

    return check


def assert_as_alone(volume, folder):
    alone = np.load(folder / "alone.npy")
    np.testing.assert_allclose(volume, alone, atol=2e-5 * alone.max())


def test_the_mpirun_line_equals_one_process(cluster, tmp_path):
    [line] = [line for line in lines_of(ROOT / "docs/large-jobs.md") if line.startswith("mpirun ")]
    with h5py.File(tmp_path / cluster(line, ranks=4)) as file:
        assert_as_alone(file["volume"], tmp_path)


def test_the_slurm_script_equals_one_process(cluster, tmp_path):
    [script] = blocks(ROOT / "docs/large-jobs.md", "bash")
    asked = dict(re.findall(r"^#SBATCH --([\w-]+)=(.*)", script, re.MULTILINE))
    tasks = int(asked["nodes"]) * int(asked["ntasks-per-node"])
    srun = 'srun() { while [[ $1 == --* ]]; do shift; done; mpirun -n "$SLURM_NTASKS" --bind-to none "$@"; }\n'
    output = cluster(srun + script, ranks=tasks, SLURM_NTASKS=str(tasks), SLURM_CPUS_PER_TASK=asked["cpus-per-task"])
    assert_as_alone(zarr.open(tmp_path / output / "0", mode="r")[:], tmp_path)


def test_the_plugin_path_opens_a_blosc_file(shell, tmp_path):
    [export] = [line for line in lines_of(ROOT / "docs/formats.md") if line.startswith("export HDF5_PLUGIN_PATH")]
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_dataset("data", data=np.ones((20, 4, 16), np.float32), **hdf5plugin.Blosc())
    shell(f"{export}\nvoxray reconstruct scan.h5 -o v.npy --values line-integrals --angles 0:180", HDF5_PLUGIN_PATH="")
    assert np.load(tmp_path / "v.npy").max() > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_overlooked(page):
    languages = re.findall(r"^ *```(\w+)", page.read_text(), re.MULTILINE)
    assert set(languages) <= {"python", "sh", "json", "text", *BLOCKS_WITH_A_TEST.get(page.name, ())}
    known = ("voxray ", "mpirun ", "export HDF5_PLUGIN_PATH", *RUN_BY_CI, *NOT_RUN)
    assert [line for line in lines_of(page) if not line.startswith(known)] == []


def test_the_example_of_settings_is_obeyed(tmp_path):
    (tmp_path / "scan.toml").write_text(blocks(ROOT / "docs/settings.md", "toml")[0])
    (tmp_path / "projections").mkdir()
    for view in range(36):
        Image.new("I;16", (8, 8)).save(tmp_path / f"projections/{view}.png")
    found = voxray.info(tmp_path)
    assert (found["views"], found["pixel"], found["angles_deg"][1]) == (36, 0.74052, -10)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_downstream_project_builds_against_a_moved_installation(tmp_path):
    build = os.environ.get("VOXRAY_BUILD")
    if not build:
        pytest.skip("VOXRAY_BUILD does not name a build folder to install")
    run(["cmake", "--install", Path(build).resolve(), "--prefix", tmp_path / "installed"], tmp_path)
    prefix = (tmp_path / "installed").rename(tmp_path / "moved")
    page = ROOT / "docs/cpp.md"
    (tmp_path / "CMakeLists.txt").write_text(blocks(page, "cmake")[0])
    (tmp_path / "example.cpp").write_text(blocks(page, "cpp")[0])

    run(["cmake", "-S", ".", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"], tmp_path)
    run(["cmake", "--build", "build"], tmp_path)
    printed = re.findall(r": ([\d.]+) per mm", run(["build/example"], tmp_path))
    assert [float(value) for value in printed] == pytest.approx([0.02, 0.02], rel=0.01)
    assert "cpu" in run([prefix / "bin/voxray", "devices"], tmp_path)
