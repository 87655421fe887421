PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Jostle needs Python 3.11 or newer: run make PYTHON=python3.11")'
	@scripts/need python3-venv $(PYTHON) -c 'import ensurepip'
	@# PyBullet has no wheel after Python 3.11, and is compiled there.
	@scripts/need 'g++ python3-dev' $(PYTHON) -c 'import pathlib, shutil, sys, sysconfig; assert sys.version_info < (3, 12) or shutil.which("g++") and pathlib.Path(sysconfig.get_path("include"), "Python.h").exists()'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@scripts/need 'libgl1 libegl1 libgomp1 libx11-6 libudev1 libusb-1.0-0' $(BIN)/python -c 'import open3d'
	@scripts/need 'libusb-1.0-0 libudev1' $(BIN)/python -c 'import pyrealsense2'
	touch $@

demo: install
	$(BIN)/jostle demo runs/demo-$$(date +%Y%m%d-%H%M%S) --config configs/demo.yaml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: SELECTION := not slow
test-slow: SELECTION := slow
test: lint
test test-slow: install
	@if [ "$$(uname)" = Linux ]; then scripts/need strace strace -V && scripts/need iproute2 ip -V; fi
	env -u PYTHONDONTWRITEBYTECODE OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=268435456 MALLOC_TRIM_THRESHOLD_=536870912 \
		$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m '$(SELECTION)'
