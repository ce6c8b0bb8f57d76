# The short way in, on Debian and Ubuntu. CMake presets do the building; docs/install.md has the long way.

PYTHON ?= python3
BUILD := build/release

PACKAGES := g++ cmake ninja-build pkg-config libcli11-dev libdeflate-dev libfmt-dev libhdf5-dev libhwy-dev libinih-dev \
  libpng-dev libpugixml-dev libtiff-dev libtomlplusplus-dev libzstd-dev nlohmann-json3-dev
PYTHON_PACKAGES := python3-dev python3-venv
TEST_PACKAGES := libgmock-dev libgtest-dev libopenmpi-dev openmpi-bin
LINT_PACKAGES := clang-format-22 clang-tidy-22 git

export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

.PHONY: build setup demo test test-build lint wheel clean
.NOTPARALLEL:
.DEFAULT_GOAL := build

# With nvcc, build for the GPUs of this machine. Where there are none, build the kernels' oldest and newest forms.
ANY_GPU := 75;90
build test-build: export CUDAARCHS ?= $(if $(shell nvidia-smi -L 2>/dev/null | grep GPU.0),native,$(ANY_GPU))

build:
	@tools/apt-install $(PACKAGES)
	cmake --preset release
	cmake --build --preset release
	@echo "The command is $(BUILD)/bin/voxray"

# What `pip install .` needs.
setup:
	@tools/apt-install $(PACKAGES) $(PYTHON_PACKAGES)

demo: build
	rm -rf build/demo
	mkdir -p build/demo
	$(BUILD)/bin/voxray simulate -o build/demo/scan
	$(BUILD)/bin/voxray reconstruct build/demo/scan -o build/demo/volume.tif
	@echo "The picture is $(CURDIR)/build/demo/volume.preview.png"

test-build: .venv/test.installed
	@tools/apt-install $(PACKAGES) $(TEST_PACKAGES)
	cmake --preset test
	cmake --build --preset test

test: test-build
	ctest --preset test
	PYTHONPATH="$(CURDIR)/$(BUILD)/python" VOXRAY_BUILD=$(BUILD) VOXRAY_COMMAND=$(BUILD)/bin/voxray .venv/bin/pytest

lint: test-build .venv/lint.installed
	@tools/apt-install $(LINT_PACKAGES)
	PATH="$(CURDIR)/.venv/bin:$$PATH" tools/lint $(BUILD)

wheel:
	PYTHON=$(PYTHON) tools/build-wheel

clean:
	rm -rf build dist .venv

.venv/created:
	@tools/apt-install $(PACKAGES) $(PYTHON_PACKAGES) $(TEST_PACKAGES)
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet 'pip>=25.1'
	@touch $@

# One of the dependency groups of pyproject.toml.
.venv/%.installed: pyproject.toml .venv/created
	.venv/bin/pip install --quiet --group $*
	@touch $@
