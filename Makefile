PYTHON ?= python3
BIN := .venv/bin
WITH_VULKAN := $(BIN)/python tools/with_vulkan.py

.PHONY: demo test lint check-versions shaders

# Run the three models in models/, and write their pictures into build/demo/.
demo: .venv/installed
	$(BIN)/ncnnpy run models/digits/digits.param models/digits/input.png
	$(BIN)/ncnnpy run models/shapes models/shapes/input.png -o build/demo/shapes.png
	$(BIN)/ncnnpy run models/upscaler models/upscaler/input.png -o build/demo/upscaled.png

# Every check. Vulkan tests run on lavapipe, which is installed into .vulkan/ on first use.
test: lint
	$(WITH_VULKAN) pytest -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Test the built wheel on the oldest Python with the lowest versions that setup.cfg allows, and on the newest of all.
check-versions: .venv/installed-dev
	$(WITH_VULKAN) python tools/check_versions.py $(ARGS)

# Rebuild the committed SPIR-V after a change to ncnnpy/shaders/.
shaders: .venv/installed-dev
	$(WITH_VULKAN) python tools/build_shaders.py

# Optional: compile models for AMD, Intel, Adreno and Apple GPUs with Mesa's compilers, and fail on a spill.
.PHONY: check-drivers
check-drivers: .venv/installed-dev
	$(BIN)/python -m tools.check_drivers $(if $(GRAPHS),--graphs "$(GRAPHS)") $(ARGS)

# Optional: run a sample of the layer tests on SwiftShader, a second software driver.
.PHONY: check-swiftshader
check-swiftshader: .venv/installed-dev
	$(BIN)/python -m tools.check_swiftshader $(ARGS)

# Optional: run the models in models/, and a folder job, with Windows' Python under Wine.
.PHONY: check-wine
check-wine: .venv/installed-dev
	$(WITH_VULKAN) python -m tools.check_wine

# Optional: run five shaders of ncnn and MNN, unchanged, as users' kernels. The file below names them.
.PHONY: check-reference-shaders
check-reference-shaders: .venv/installed-dev
	$(if $(SHADERS),,$(error give the folder of shaders: make $@ SHADERS=folder))
	SHADERS="$(SHADERS)" $(WITH_VULKAN) pytest tests/gpu/kernels/user/check_reference_shaders.py $(ARGS)

# Optional: convert three public models with pnnx and compare with PyTorch. It downloads several gigabytes.
.PHONY: check-pnnx
check-pnnx: .venv-pnnx/installed
	.venv-pnnx/bin/python tools/check_pnnx.py $(ARGS)

.venv-pnnx/installed: setup.cfg
	$(PYTHON) -m venv .venv-pnnx
	.venv-pnnx/bin/python -m pip install --quiet --editable . torch==2.14.1 torchvision==0.29.1 pnnx timm transformers
	@touch $@

# Optional: compare with Ultralytics' predictor on fresh exports. It installs several gigabytes.
.PHONY: check-ultralytics
check-ultralytics: .venv-ultralytics/installed
	.venv-ultralytics/bin/python tools/check_ultralytics.py $(ARGS)

.venv-ultralytics/installed: setup.cfg
	$(PYTHON) -m venv .venv-ultralytics
	.venv-ultralytics/bin/python -m pip install --quiet --editable . torch==2.14.1 torchvision==0.29.1 ultralytics==8.4.190 pnnx ncnn
	@touch $@

# Optional: compare SmolLM2 and Whisper with the transformers library. It needs espeak-ng, and installs PyTorch.
.PHONY: check-transformers
check-transformers: .venv-transformers/installed .venv/installed-dev
	$(WITH_VULKAN) .venv-transformers/bin/python tools/check_transformers.py $(ARGS)

.venv-transformers/installed: setup.cfg
	$(PYTHON) -m venv .venv-transformers
	.venv-transformers/bin/python -m pip install --quiet --editable '.[speech,text]' torch==2.13.0 transformers==5.27.1
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: setup.cfg pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
