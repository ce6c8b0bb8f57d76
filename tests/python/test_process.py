"""Threads, forks, signals and memory."""

import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import voxray as vx
from scenes import MAPS, cone, linear_map, noise


def run_python(code):
    """In a process of its own. The time limit only turns a hang into a failure."""
    prelude = "import numpy as np, voxray as vx\nfrom scenes import *\n"
    path = os.pathsep.join([str(Path(vx.__file__).parents[1]), str(Path(__file__).parent)])
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", MAPS)
def test_threads_get_the_same_bits(name, device):
    apply, shape = linear_map(name, device=device)
    inputs = [noise(shape, seed=seed) for seed in range(4)]
    expected = [apply(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(apply, inputs * 5)), expected * 5)


def test_memory_is_steady(device):
    def run(times):
        for _ in range(times):
            projector = vx.Projector(geometry, grid, device=device)
            vx.fbp(projector(projector.T(y)), geometry, grid, device=device)
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    geometry, grid = cone(6, (128, 128), pixel=0.25), vx.Grid((8, 8, 8))
    y = noise(geometry.shape)
    references = sys.getrefcount(y)
    settled = run(30)
    assert run(200) - settled < 50 * y.nbytes
    assert sys.getrefcount(y) == references


def test_ctrl_c_ends_a_job_that_has_released_the_gil(device):
    # The job would take hours on a CPU, and the timer's thread can only send the signal while the GIL is free.
    run_python(f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        geometry = cone(20_000, (256, 256), source_to_axis=2000, source_to_detector=4000)
        y = np.broadcast_to(np.float32(1), (8, *geometry.shape))
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            vx.backproject(y, geometry, vx.Grid(512, voxel=0.5), device="{device}")
        except KeyboardInterrupt:
            assert vx.backproject(np.ones(cone().shape), cone(), GRID, device="{device}").max() > 1
        else:
            raise SystemExit("the job was not interrupted")
    """)


def test_forked_workers_use_what_the_parent_has_used():
    run_python("""
        import multiprocessing
        projector, x = vx.Projector(cone(), GRID, device="cpu"), noise(GRID.shape)

        def work(_):
            return vx.fbp(projector(projector.T(projector(x))), cone(), GRID, device="cpu")

        expected = work(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            np.testing.assert_array_equal(pool.map(work, range(4)), [expected] * 4)
    """)


def test_the_interpreter_exits_while_a_daemon_thread_works():
    run_python("""
        import threading, time
        projector, x = vx.Projector(cone(), GRID), noise(GRID.shape)

        def work():
            while True:
                projector(x)

        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
    """)


def test_no_framework_is_imported():
    loaded = run_python("import sys; vx.Projector(cone(), GRID)(noise(GRID.shape)); print(*sys.modules)").split()
    assert not {"torch", "cupy", "jax", "scipy"} & set(loaded)


def test_the_stub_and_the_docstrings_cover_the_package():
    stub = Path(vx.__file__).with_name("_core.pyi").read_text()
    declared = set(re.findall(r"^(?:class |def )?(\w+)[(:]", stub, re.MULTILINE))
    assert declared == {name for name in dir(vx._core) if not name.startswith("_")}
    assert all(getattr(vx, name).__doc__ for name in vx.__all__)
