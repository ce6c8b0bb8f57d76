"""Splitting, interruption and ranks."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

# Enough work in enough slabs to be caught half-way.
LONG = ["--size", "96,384,384", "--voxel", 0.015, "--memory", "8MB", "--device", "cpu"]
SLICE_BYTES = 384 * 384 * 4


def start(voxray, *words):
    if not os.path.exists("/proc/self/io"):
        pytest.skip("this kernel does not count what a process writes")
    return subprocess.Popen(
        voxray.line(*words), cwd=voxray.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def written(process):
    with open(f"/proc/{process.pid}/io") as counters:
        return int(dict(line.split(": ") for line in counters)["wchar"])


def recorded(process):
    """The bytes of the slices that are done. Writes through a RAM disk's map do not count as `written`."""
    records = Path(f"/proc/{process.pid}/cwd").glob("*.partial/record")
    return sum(np.count_nonzero(np.fromfile(record, np.uint64)[1:]) for record in records) * SLICE_BYTES


def pause_after(process, size):
    """Lets the process run in short bursts until it has written this many bytes, and leaves it stopped."""
    before = recorded(process)
    while True:
        os.kill(process.pid, signal.SIGSTOP)
        state = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert state.si_code == os.CLD_STOPPED, "the job ended too soon"
        if max(written(process), recorded(process) - before) >= size:
            return
        os.kill(process.pid, signal.SIGCONT)
        time.sleep(0.002)


def kill_after(process, size):
    pause_after(process, size)
    process.kill()
    process.communicate()


@pytest.mark.parametrize("words", ["", "--rings on --axis-roll 2", "--axis-tilt 25", "--delta-beta 50 --energy 30"])
def test_split_equals_whole(voxray, scan, difference, tmp_path, words, device):
    flags = ["--size", "120,100,100", "--voxel", 0.03, *words.split()]
    want = voxray.volume(scan, *flags, "--device", "cpu")
    cap = ["--memory", "4MB"] if device == "cpu" else ["--device-memory", "4MB"]
    report = voxray.json("reconstruct", scan, "-o", "v.npy", *flags, *cap, "--device", f"{device},{device}")
    assert report["plan"]["slabs"] > 2
    assert difference(np.load(tmp_path / "v.npy"), want) < 2e-5


@pytest.mark.parametrize(
    ("views", "words"),
    [
        (24, "-o v.npy --size 440"),
        (24, "-o v.zarr --size 440"),
        (24, "-o v.npy --size 440 --precision mixed"),
        (24, "-o v/ --size 440 --dtype uint16 --window 1%:99%"),
        (420, "-o v.npy --size 440,16,16 --axis-column 219.5 --axis-roll 0 --rings on"),
        (420, "-o v.npy --size 420,16,16 --sinograms"),
    ],
)
def test_peak_memory_stays_under_the_cap(voxray, tmp_path, views, words):
    cap, threads = 32_000_000, 2
    overhead = 64_000_000 + 4_000_000 * threads  # as docs/large-jobs.md states
    scan = np.lib.format.open_memmap(tmp_path / "scan.npy", "w+", np.float32, (views, 440, 440))
    scan[:, :, 200:240] = 1
    flags = f"{words} --values line-integrals --angles 0:180 --memory {cap} --device cpu --json".split()
    done = voxray("reconstruct", "scan.npy", *flags, env={**os.environ, "OMP_NUM_THREADS": str(threads)})
    report = json.loads(done.stdout)
    assert max(scan.nbytes, 4 * np.prod(report["grid"]["shape"])) > 10 * cap
    assert 0 < report["peak_memory"] < cap + overhead


@pytest.mark.parametrize(
    ("seed", "output", "dtype"), [(0, "v.tif", "float32"), (1, "v.npy", "uint16"), (2, "v.h5", "float32")]
)
def test_killed_and_resumed_equals_uninterrupted(voxray, scan, tmp_path, seed, output, dtype):
    flags = [*LONG, "--dtype", dtype]
    whole = voxray.json("reconstruct", scan, "-o", f"whole/{output}", *flags)
    moments = random.Random(seed)
    for _ in range(3):
        kill_after(start(voxray, "reconstruct", scan, "-o", output, *flags, "--resume"), moments.uniform(6e6, 14e6))
        assert not (tmp_path / output).exists()
    resumed = voxray.json("reconstruct", scan, "-o", output, *flags, "--resume")
    assert any("slices are done" in note for note in resumed["notes"])
    assert resumed["range"] == whole["range"]
    for name in [output, "v.preview.png"]:
        assert (tmp_path / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert "whole already" in voxray("reconstruct", scan, "-o", output, *flags, "--resume").stderr


def test_a_float16_volume_resumes(voxray, scan):
    flags = [*LONG, "--dtype", "float16"]
    kill_after(start(voxray, "reconstruct", scan, "-o", "v.npy", *flags), 10e6)
    resumed = voxray.json("reconstruct", scan, "-o", "v.npy", *flags, "--resume")
    assert any("slices are done" in note for note in resumed["notes"])
    volume = np.load(voxray.folder / "v.npy")
    np.testing.assert_allclose(resumed["range"], [volume.min(), volume.max()], rtol=1e-3)


def test_ctrl_c_keeps_the_work_for_the_same_job_only(voxray, scan, tmp_path):
    words = ["reconstruct", scan, "-o", "v.npy", *LONG]
    process = start(voxray, *words)
    pause_after(process, 15e6)
    voxray.refuses(*words, "--overwrite", saying="v.npy")
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert "--resume" in process.communicate()[1]
    assert process.returncode == 130
    assert not (tmp_path / "v.npy").exists()

    voxray.refuses(*words, "--resume", "--filter", "hann", saying="changed")
    voxray.refuses(*words, "--resume", "--precision", "mixed", saying="changed")
    shutil.copytree(tmp_path / "v.npy.partial", tmp_path / "kept")
    voxray(*words, "--resume", "--memory", "20MB")
    np.testing.assert_allclose(np.load(tmp_path / "v.npy"), voxray.volume(scan, *LONG), atol=1e-6)

    (tmp_path / "v.npy").unlink()
    (tmp_path / "kept").rename(tmp_path / "v.npy.partial")
    image = min(scan.glob("projections/*.tif"))
    state = image.stat()
    image.write_bytes(image.read_bytes()[:-2] + b"??")
    os.utime(image, ns=(state.st_atime_ns, state.st_mtime_ns))
    voxray.refuses(*words, "--resume", saying="changed")


def test_a_full_disk_leaves_nothing_that_looks_finished(voxray, scan, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = voxray.run("reconstruct", scan, "-o", "v.npy", preexec_fn=limit)
    assert done.returncode == 1
    assert "v.npy" in done.stderr
    assert not (tmp_path / "v.npy").exists()
    voxray("reconstruct", scan, "-o", "v.npy", "--resume")
    np.testing.assert_array_equal(np.load(tmp_path / "v.npy"), voxray.volume(scan))


def test_too_little_disk_is_noticed_at_once(voxray, scan):
    voxray.refuses("reconstruct", scan, "-o", "v.h5", "--size", "100000,30000,30000", "--voxel", 5e-5, saying="free")


@pytest.fixture
def mpirun(voxray):
    if not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed")

    def run(*words):
        line = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *map(str, words)]
        done = subprocess.run(line, cwd=voxray.folder, capture_output=True, text=True, timeout=300, check=False)
        if "MPI module did not load" in done.stderr:
            assert done.returncode != 0
            pytest.skip("this build has no MPI module")
        return done

    return run


@pytest.mark.parametrize("output", ["v.npy", "v.zarr", "v/"])
def test_ranks_share_one_output(voxray, mpirun, tmp_path, output, device):
    voxray("simulate", "-o", "scan", "--shape", "150,62", "--views", 90, "--misalign", "2,0.5")
    flags = ["--dtype", "uint16", "--device", device, "--json"]
    alone = json.loads(voxray("reconstruct", "scan", "-o", f"alone/{output}", *flags).stdout)
    done = mpirun("-n", 3, *voxray.line("reconstruct", "scan", "-o", output, *flags))
    assert done.returncode == 0, done.stderr
    shared = json.loads(done.stdout)
    assert (shared["ranks"], shared["axis_column"]) == (3, alone["axis_column"])
    assert shared["plan"]["slabs"] >= 3
    np.testing.assert_allclose(shared["window"], alone["window"], rtol=1e-4)
    sums = []
    for i, volume in enumerate([output, f"alone/{output}"]):
        voxray("project", volume, "-o", f"{i}.npy", "--views", 3)
        sums.append(np.load(tmp_path / f"{i}.npy"))
    np.testing.assert_allclose(*sums, atol=1e-4)


def test_every_rank_takes_a_corrected_range_of_angles(voxray, mpirun, difference, tmp_path):
    voxray("simulate", "-o", "scan", "--shape", "150,62", "--views", 91, "--angles", "0..360")
    done = mpirun("-n", 2, *voxray.line("reconstruct", "scan", "-o", "v.npy", "--angles", "0:360"))
    assert "--angles 0..360 takes" in done.stderr
    assert difference(np.load(tmp_path / "v.npy"), voxray.volume("scan")) < 1e-5


def test_a_failing_rank_ends_the_job(voxray, mpirun, scan, tmp_path):
    line = voxray.line("reconstruct", scan, "-o", "v.tif")
    done = mpirun("-n", 1, *line, ":", "-n", 1, *line, "--flats", "lost*.tif")
    assert done.returncode != 0
    assert "rank 1: --flats lost*.tif" in done.stderr
    assert not (tmp_path / "v.tif").exists()


def test_ranks_that_cannot_meet_are_refused(voxray, scan):
    done = voxray.run("reconstruct", scan, "-o", "v.tif", env={**os.environ, "SLURM_STEP_NUM_TASKS": "4"})
    assert done.returncode == 1
    assert "started on 4 ranks" in done.stderr
