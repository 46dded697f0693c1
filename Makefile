PYTHON ?= python3
PROGRAMS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(PROGRAMS)
INSTALLED := .venv/.installed

.PHONY: demo test lint wheel-test lowest-test newest-test models figures

demo: $(INSTALLED)
	$(BIN)/biofuse demo

# Each of the two workers has one core, on which further threads of BLAS would only spin.
test: lint
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the wheel into a clean environment outside the checkout, and uses it there.
wheel-test: $(INSTALLED)
	$(BIN)/python tests/packaging/try_install.py wheel

# Runs a slice of the tests on the oldest release that pyproject.toml allows of each dependency.
# `make lowest-test TESTS=tests` runs them all.
TESTS ?= tests/test_cli.py tests/test_config.py tests/test_deployment.py tests/io/test_uploads.py \
	tests/io/test_exports.py tests/evaluation/test_scores.py tests/methods/test_nonfiducial.py
lowest-test: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct -r pyproject.toml --extra all
	$(BIN)/uv pip install --quiet --python .venv-lowest -e . hypothesis pytest pytest-xdist
	.venv-lowest/$(PROGRAMS)/pytest -n 2 -W ignore::DeprecationWarning $(TESTS)

# Runs a slice of the tests on the newest Python for which every dependency has a wheel.
# uv fetches that version, unless NEWEST is the path of a Python.
NEWEST ?= 3.14
newest-test: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(NEWEST) .venv-newest
	$(BIN)/uv pip install --quiet --python .venv-newest -e ".[formats]" hypothesis pytest
	.venv-newest/$(PROGRAMS)/pytest tests/io/test_host.py tests/io/test_uploads.py tests/test_config.py

# Rebuilds every shipped model and calibration from BIOFUSE_DATA, each after those that it reads.
# `make models MODELS="voice.train calibration"` runs just those scripts.
MODELS ?= ecg.detector ecg.review ecg.liveness ecg.encoder ecg.calibration ecg.evolution \
	voice.train voice.train_gauges voice.natural pcg.gate pcg.encoder calibration \
	$(if $(BIOFUSE_CAMPPLUS),voice.campplus)
models: $(INSTALLED)
	$(BIN)/python -m pip install --quiet -e ".[train]"
	for script in $(MODELS); do $(BIN)/python -m training.$$script || exit; done

# The peers get an environment of their own: BioSPPy brings a second OpenCV, and Resemblyzer needs PyTorch.
# A second BLAS thread only spins on these small products, which would count as processor time.
# An empty cache keeps a downloaded voice model out of the built-in one's tables.
# `make figures ONLY="speed ecg.recognition"` writes just those tables.
figures:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/$(PROGRAMS)/python -m pip install --quiet -e ".[all,dev,bench]"
	.venv-bench/$(PROGRAMS)/python -m pip install --quiet --no-deps resemblyzer
	BIOFUSE_CACHE=.venv-bench/cache OPENBLAS_NUM_THREADS=1 .venv-bench/$(PROGRAMS)/python -m benchmarks $(ONLY)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e ".[all,dev]"
	touch $@
