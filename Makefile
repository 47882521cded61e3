PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PEERS := .venv/installed-bench
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: install demo bench bench-light bench-serving gpu-check test pytest test-engines test-label-studio test-oldest lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --constraint constraints.txt --editable '.[dev]'
	touch $@

# Trains on the embedded sample, or finds that done, and explains comments that it has not seen.
demo: $(INSTALLED)
	$(BIN)/offspan fit --config quickstart --run_dir runs/demo --ckpt_path last
	$(BIN)/offspan explain runs/demo/model src/offspan/corpora/sample_unseen.jsonl --highlight

# ENCODER=FacebookAI/xlm-roberta-base takes the papers' encoder; OPTIONS go to the benchmark.
ENCODER ?= sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
RUN ?= runs/bench-$(notdir $(ENCODER))
bench: $(PEERS) $(if $(OPTIONS),,bench-serving) | $(RUN)/model
	$(BIN)/python -m benchmarks.light --encoder_model $(RUN)/model
	$(BIN)/python -m benchmarks.speed $(RUN)/model --encoder $(ENCODER) $(OPTIONS)

# Only the light model, which takes a few minutes.
bench-light: $(PEERS)
	$(BIN)/python -m benchmarks.light $(OPTIONS)

# Only the service. Twenty of its minutes go to the overloads.
LIGHT := runs/bench-light
bench-serving: $(PEERS) | $(LIGHT)/model $(RUN)-int8
	$(BIN)/python -m benchmarks.serving $(LIGHT)/model $(RUN)-int8 --encoder $(ENCODER)

$(PEERS): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@

$(RUN)/model: | $(INSTALLED)
	$(BIN)/offspan fit --config spans_zero_shot --config overlays/cpu --model.encoder $(ENCODER) \
		--run_dir $(RUN) --ckpt_path last

$(RUN)-int8: | $(RUN)/model
	$(BIN)/offspan export $(RUN)/model --int8 --output $@

$(LIGHT)/model: | $(INSTALLED)
	$(BIN)/offspan fit --config spans_zero_shot --config overlays/light --run_dir $(LIGHT) \
		--ckpt_path last

# INTERPRETER=python3 checks an environment that already has the dependencies, and installs
# nothing into it. It needs no network.
ifdef INTERPRETER
gpu-check:
	site=$$(mktemp -d) && trap 'rm -rf "$$site"' EXIT && \
	$(INTERPRETER) -m pip install --quiet --no-index --no-deps --no-build-isolation --target "$$site" . && \
	PYTHONPATH="$$site$${PYTHONPATH:+:$$PYTHONPATH}" $(INTERPRETER) -m benchmarks.gpu_check
else
gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu_check
endif

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# SLOW=1 adds the tests that start, kill and resume real processes.
test: $(INSTALLED)
	$(MAKE) --no-print-directory --jobs 2 lint pytest

pytest: $(INSTALLED)
	$(BIN)/$(PYTEST) $(if $(SLOW),--slow)

# The examples on real Spark and Ray, which are not dependencies. Spark needs Java 17 or later.
test-engines: $(INSTALLED)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt 'pyspark[connect]' 'ray[data]'
	OFFSPAN_REQUIRE_ENGINES=1 $(BIN)/pytest --slow tests/test_examples.py

# The service as the model of a real Label Studio, which gets an environment of its own.
LABEL_STUDIO ?= .venv-label-studio/bin/label-studio
test-label-studio: $(INSTALLED) $(LABEL_STUDIO)
	LABEL_STUDIO=$(abspath $(LABEL_STUDIO)) $(BIN)/pytest tests/serving/test_label_studio.py

.venv-label-studio/bin/label-studio:
	$(PYTHON) -m venv .venv-label-studio
	.venv-label-studio/bin/pip install --quiet --no-compile label-studio==1.23.2

# The quick tests, or TESTS, on the oldest versions that pyproject.toml allows. It needs Python 3.11
# or 3.12. KEEP=torch takes that package at its usual version, which may save a large download.
# Only the modules that the tests import are compiled, which is much faster than compiling all.
OLDEST ?= .venv-oldest
test-oldest:
	test -x $(OLDEST)/bin/python || $(PYTHON) -m venv $(OLDEST)
	{ grep -v '^$(KEEP)==' constraints-oldest.txt; sed -n '/^$(KEEP)==/p' constraints.txt; } \
		> $(OLDEST)/constraints.txt
	$(OLDEST)/bin/pip install --quiet --no-compile --constraint $(OLDEST)/constraints.txt \
		--editable '.[dev]'
	$(OLDEST)/bin/$(PYTEST) $(TESTS)
