PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo bench test lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Trains on the embedded sample, or finds that done, and explains comments that it has not seen.
demo: $(INSTALLED)
	$(BIN)/offspan fit --config quickstart --run_dir runs/demo --ckpt_path last
	$(BIN)/offspan explain runs/demo/model src/offspan/corpora/sample_unseen.jsonl --highlight

# ENCODER=FacebookAI/xlm-roberta-base takes the papers' encoder; OPTIONS go to the benchmark.
ENCODER ?= sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
RUN ?= runs/bench-$(notdir $(ENCODER))
bench: $(INSTALLED) | $(RUN)/model
	$(BIN)/python -m benchmarks.speed $(RUN)/model --encoder $(ENCODER) $(OPTIONS)

$(RUN)/model: | $(INSTALLED)
	$(BIN)/offspan fit --config spans_zero_shot --config overlays/cpu --model.encoder $(ENCODER) \
		--run_dir $(RUN) --ckpt_path last

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# SLOW=1 adds the tests that start, kill and resume real processes.
test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(if $(SLOW),--slow)
