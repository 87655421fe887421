BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)
# uv finds that Python, or fetches it. A machine without uv gets one of its own, in .uv.
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: install demo graphs test test-slow lint test-tools

install: .venv/installed

.uv/bin/uv:
	@scripts/need python3-venv python3 -c 'import ensurepip'
	python3 -m venv --clear .uv
	.uv/bin/pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt .python-version | $(UV)
	@$(BIN)/python -V 2>/dev/null | grep -qF 'Python $(PYTHON_VERSION).' || $(UV) venv --clear --seed .venv
	@# PyBullet has no wheel for this Python, and takes about three minutes to compile.
	@scripts/need g++ g++ --version
	@scripts/need python$(PYTHON_VERSION)-dev $(BIN)/python -c 'import pathlib, sysconfig; pathlib.Path(sysconfig.get_path("include"), "Python.h").stat()'
	$(UV) pip install --python .venv --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	@scripts/need 'libgl1 libegl1 libgomp1 libx11-6 libudev1 libusb-1.0-0' $(BIN)/python -c 'import open3d'
	@scripts/need 'libusb-1.0-0 libudev1' $(BIN)/python -c 'import pyrealsense2'
	touch $@

demo: install
	$(BIN)/jostle demo runs/demo-$$(date +%Y%m%d-%H%M%S) --config configs/demo.yaml

graphs: install
	$(BIN)/python -m jostle.models.end_to_end.tracing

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
test-slow: SELECTION := slow
test test-slow:
	@$(MAKE) --no-print-directory -j 2 install test-tools
	env -u PYTHONDONTWRITEBYTECODE OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=268435456 MALLOC_TRIM_THRESHOLD_=536870912 \
		$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m '$(SELECTION)'
