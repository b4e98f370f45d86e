PYTHON ?= python3
BIN := .venv/bin
WITH_VULKAN := $(BIN)/python tools/with_vulkan.py

.PHONY: demo test lint shaders

# Classify a handwritten digit with the model in models/.
demo: .venv/installed
	$(BIN)/ncnnpy run models/digits/digits.param models/digits/input.png

# Every check. Vulkan tests run on lavapipe, which is installed into .vulkan/ on first use.
test: lint
	$(WITH_VULKAN) pytest -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Rebuild the committed SPIR-V after a change to ncnnpy/shaders/.
shaders: .venv/installed-dev
	$(WITH_VULKAN) python tools/build_shaders.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: setup.cfg pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
