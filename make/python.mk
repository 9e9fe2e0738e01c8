# The Python package; docs/python.md explains the targets.
.PHONY: test-python lint-python test-torch test-openapi wheels test-wheel bench-python

PYTHON ?= python3
VENV ?= .cache/venv
# The interpreters of test-torch. Your own need pytest, msgpack and torch, and PyG with pyg-lib, DGL or ray[train].
PYG_PYTHON ?= $(PYG)/bin/python
DGL_PYTHON ?= $(DGL)/bin/python
RAY_PYTHON ?= .cache/peers/ray/bin/python
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

PYTHON_ENV = HOPFEED_BINARY=$(abspath bin/hopfeed) PYTHONPATH=$(abspath python/src) REAL=$(abspath $(REAL)) DGLBACKEND=pytorch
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

# It includes accuracy over five seeds on the real graphs; SEEDS changes that number.
test-torch: build
	$(MAKE) $(filter $(PYG)/% $(DGL)/% .cache/%,$(PYG_PYTHON) $(DGL_PYTHON) $(RAY_PYTHON)) build
	$(PYTHON_ENV) $(PYG_PYTHON) -m pytest -qs python/tests/frameworks/test_torch.py python/tests/frameworks/test_pyg.py python/tests/frameworks/test_relational.py
	$(PYTHON_ENV) $(DGL_PYTHON) -m pytest -qs python/tests/frameworks/test_dgl.py
	$(PYTHON_ENV) $(RAY_PYTHON) -m pytest -q python/tests/frameworks/test_ray.py

test-openapi: build $(VENV)/installed
	$(PYTHON_ENV) OPENAPI_PHASES=examples,coverage,fuzzing OPENAPI_EXAMPLES=100 $(VENV)/bin/python -m pytest -q python/tests/test_http.py

wheels: $(VENV)/installed
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(VENV)/bin/python -m build --wheel --outdir dist python || exit 1; \
	done

test-wheel: build $(VENV)/installed
	$(VENV)/bin/python -m pytest -q python/tests/test_wheel.py

bench-python: build peers $(WORKLOAD)/feat.npy
	$(PYTHON_ENV) $(PYG)/bin/python bench/python_loaders.py --workload $(WORKLOAD) --work $(BENCH_DIR) --dgl $(DGL) --pyg $(PYG) $(BENCH_FLAGS)
