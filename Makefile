PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DATA ?= ../shared/data

.PHONY: install demo test pytest lint format bench

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/bias-assets demo demo

test: lint pytest

pytest: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: $(READY)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,benchmarks]"
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.idle
	$(BIN)/python -m benchmarks.gold_speed
	$(BIN)/python -m benchmarks.embedding $(DATA)/speechocean762
	$(BIN)/python -m benchmarks.embedding $(DATA)/speechocean762 avx2
	$(BIN)/python -m benchmarks.speechocean $(DATA)/speechocean762
	$(BIN)/python -m benchmarks.concept_speed
	$(BIN)/python -m benchmarks.precision
	$(BIN)/python -m benchmarks.verification_speed $(DATA)/speaker
	$(PYTHON) -m venv benchmarks/work/wefe && benchmarks/work/wefe/bin/pip install --quiet wefe==1.0.1
	WEFE_PYTHON=benchmarks/work/wefe/bin/python $(BIN)/python -m benchmarks.text_speed $(DATA)/text perturbation crows_pairs weat
