"""Runs the examples, and the code in the manual."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import voxray

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
OPTIONAL_PACKAGES = ("astra", "cupy", "itk", "jax", "torch")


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


def commands(page):
    """Less those for several GPUs."""
    lines = "".join(blocks(page, "sh")).splitlines()
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("voxray ") and "cuda:1" not in line
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_run_in_order(page, voxray_command, tmp_path):
    lines = commands(page)
    making = lines.pop(0) if lines[0][0] == "simulate" else ["simulate", "-o", "scan/"]
    run([voxray_command, *making, "--shape", "8,144", "--views", "40"], tmp_path)
    shutil.copytree(tmp_path / "scan", tmp_path / "next")
    shutil.copytree(tmp_path / "scan/projections", tmp_path / "images")
    for words in lines:
        run([voxray_command, *words], tmp_path)
        assert "-o" not in words or (tmp_path / words[words.index("-o") + 1]).exists()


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
