# The Python package; docs/python.md explains the targets.
.PHONY: test-python lint-python test-adapters test-typescript test-torch test-openapi wheels test-wheel bench-python

PYTHON ?= python3
VENV ?= .cache/venv
# The interpreters of test-torch. Your own need pytest, msgpack and torch, and PyG with pyg-lib, DGL or ray[train].
PYG_PYTHON ?= $(PYG)/bin/python
DGL_PYTHON ?= $(DGL)/bin/python
RAY_PYTHON ?= .cache/peers/ray/bin/python
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

PYTHON_ENV = HOPFEED_BINARY=$(abspath bin/hopfeed) PYTHONPATH=$(abspath python/src) REAL=$(abspath $(REAL)) DGLBACKEND=pytorch
PYG_TESTS = python/tests/frameworks --ignore python/tests/frameworks/test_dgl.py --ignore python/tests/frameworks/test_ray.py
PYTHON_FILES = $$(git ls-files --cached --others --exclude-standard '*.py')

$(VENV)/installed: python/pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable './python[dev]'
	touch $@

.cache/peers/ray/bin/python: | peers
	$(PYG)/bin/python -m venv --system-site-packages .cache/peers/ray
	$@ -m pip install --quiet 'ray[train]' || { rm -rf .cache/peers/ray; exit 1; }

test-python: build $(VENV)/installed
	$(PYTHON_ENV) $(VENV)/bin/python -m pytest -q python/tests --ignore python/tests/frameworks --ignore python/tests/test_wheel.py

lint-python: $(VENV)/installed
	$(VENV)/bin/ruff check $(PYTHON_FILES)
	$(VENV)/bin/ruff format --check python
	cd python && $(abspath $(VENV))/bin/mypy
	cd bench && $(abspath $(VENV))/bin/mypy

.cache/peers/extras/bin/python: | $(PYG)/bin/python
	$(PYG)/bin/python -m venv --system-site-packages .cache/peers/extras
	$@ -m pip install --quiet pytorch-frame pytorch-lightning || { rm -rf .cache/peers/extras; exit 1; }

# The adapters against real PyG and DGL, without the tests that train.
.PHONY: test-pyg test-dgl
test-adapters: test-pyg test-dgl
QUICK = -m pytest -q -k 'not accuracy and not example'
test-pyg: build .cache/peers/extras/bin/python
	$(PYTHON_ENV) .cache/peers/extras/bin/python $(QUICK) $(PYG_TESTS)
test-dgl: build $(DGL)/bin/python
	$(PYTHON_ENV) $(DGL)/bin/python $(QUICK) python/tests/frameworks/test_dgl.py

# It includes accuracy over five seeds on the real graphs; SEEDS changes that number.
test-torch: build
	$(MAKE) $(filter $(PYG)/% $(DGL)/% .cache/%,$(PYG_PYTHON) $(DGL_PYTHON) $(RAY_PYTHON)) $(if $(filter $(PYG)/%,$(PYG_PYTHON)),$(PYG)/bin/numba) build
	$(PYTHON_ENV) $(PYG_PYTHON) -m pytest -qs $(PYG_TESTS)
	$(PYTHON_ENV) $(DGL_PYTHON) -m pytest -qs python/tests/frameworks/test_dgl.py
	$(PYTHON_ENV) $(RAY_PYTHON) -m pytest -q python/tests/frameworks/test_ray.py

test-openapi: build $(VENV)/installed
	$(PYTHON_ENV) OPENAPI_PHASES=examples,coverage,fuzzing OPENAPI_EXAMPLES=100 $(VENV)/bin/python -m pytest -q python/tests/test_http.py

# Generates a client from the OpenAPI document, checks it with tsc --strict and runs it. Needs npm.
test-typescript: build $(VENV)/installed
	npm ci --prefix examples/clients/typescript --no-audit --no-fund --loglevel=error
	$(PYTHON_ENV) $(VENV)/bin/python -m pytest -q python/tests/test_http.py -k typescript

wheels: $(VENV)/installed
	$(VENV)/bin/python -m build --sdist --outdir dist python
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(VENV)/bin/python -m build --wheel --outdir dist python || exit 1; \
	done

test-wheel: build $(VENV)/installed
	$(VENV)/bin/python -m pytest -q python/tests/test_wheel.py

bench-python: build peers $(WORKLOAD)/feat.npy
	$(PYTHON_ENV) $(PYG)/bin/python bench/python_loaders.py --workload $(WORKLOAD) --work $(BENCH_DIR) --dgl $(DGL) --pyg $(PYG) $(BENCH_FLAGS)
