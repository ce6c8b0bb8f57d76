"""Fixtures for every Python test. Nothing here imports an optional package."""

import functools
import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def voxray_command():
    """The path of the command."""
    command = os.environ.get("VOXRAY_COMMAND") or shutil.which("voxray")
    if not command:
        pytest.fail("the voxray command was not found: put it on the PATH, or name it in VOXRAY_COMMAND")
    return str(Path(command).resolve())


@pytest.fixture(scope="session")
def data():
    """The folder of real scans and sample files."""
    folder = os.environ.get("VOXRAY_DATA")
    if not folder:
        pytest.skip("VOXRAY_DATA does not name the folder of test data")
    return Path(folder).resolve()


@functools.cache
def has_gpu():
    import voxray

    return len(voxray.devices()) > 1


@pytest.fixture(scope="session")
def gpu():
    """The name of the first GPU."""
    if not has_gpu():
        pytest.skip("no usable GPU")
    return "cuda:0"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Runs a test once on the CPU and once on the first GPU."""
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")
