PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow lint test-tools

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Jostle needs Python 3.11 or newer: run make PYTHON=python3.11")'
	@scripts/need python3-venv $(PYTHON) -c 'import ensurepip'
	@# PyBullet has no wheel after Python 3.11, and is compiled there.
	@scripts/need 'g++ python3-dev' $(PYTHON) -c 'import pathlib, shutil, sys, sysconfig; assert sys.version_info < (3, 12) or shutil.which("g++") and pathlib.Path(sysconfig.get_path("include"), "Python.h").exists()'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@# On every core, where pip uses one. Some packages ship files that are not Python 3.
	@$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
	@scripts/need 'libgl1 libegl1 libgomp1 libx11-6 libudev1 libusb-1.0-0' $(BIN)/python -c 'import open3d'
	@scripts/need 'libusb-1.0-0 libudev1' $(BIN)/python -c 'import pyrealsense2'
	touch $@

demo: install
	$(BIN)/jostle demo runs/demo-$$(date +%Y%m%d-%H%M%S) --config configs/demo.yaml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports --no-cache

test-tools:
	@if [ "$$(uname)" = Linux ]; then scripts/need strace strace -V && scripts/need iproute2 ip -V; fi
	@# Without a browser the page's tests skip, except in CI.
	@scripts/need 'chromium chromium-driver' chromedriver --version || [ "$$CI" != true ]

test: SELECTION := not slow
test: FIRST := lint
test-slow: SELECTION := slow
test-slow: FIRST := install
test test-slow:
	@$(MAKE) --no-print-directory -j 2 $(FIRST) test-tools
	env -u PYTHONDONTWRITEBYTECODE OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=268435456 MALLOC_TRIM_THRESHOLD_=536870912 \
		$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m '$(SELECTION)'
