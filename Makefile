# Short cuts. CMake does the building; the scripts in .ci/ install what is missing, and say so.
#
#   make            build/gradcc
#   make demo       train the CNN for an epoch on Fashion-MNIST
#   make test       the C test suite
#   make parity     compare results with PyTorch
#   make parity-cuda
#                   the same for the CUDA kernels, in the simulator, in every combination
#   make check-cuda compile the tutorials with nvcc and read their machine code; needs no GPU
#   make bench      compare speed with PyTorch and JAX; bench/README.md also has bench-suite, bench-runs
#   make gpu-check  pack a folder that tests and times the CUDA back end, and run it if there is a GPU
#   make test-pages try the web pages in headless Chromium
#   make package    a .deb and a tarball
#   make fuzz       run libFuzzer on each of the parsers
#   make generated  rewrite generated/; `make check-generated` fails if it is stale
#   make lint       formatting, clang-tidy, ruff, mypy and shellcheck; `make format` reformats

BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
VENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gradcc/venv

FASHION_MNIST := /usr/share/datasets/fashion-mnist
DATA ?= $(FASHION_MNIST)
MNIST ?= data/MNIST
MODELS ?= $(addprefix models/,fashion_linear.py mnist_mlp.py mnist_deep_mlp.py mnist_cnn.py)
GENERATED_MODELS := mnist_cnn mnist_mlp

GRADCC := $(BUILD)/gradcc
BUILD_TARGET := MAKEFLAGS= MAKELEVEL= cmake --build "$(BUILD)" --parallel $(JOBS) --target
C_FILES = $(shell find compiler packaging runtime templates tests -name '*.[ch]' | sort)
CUDA_FILES = $(shell find templates tests -name '*.cpp' -o -name '*.cu' -o -name '*.cuh' | sort)
# clang-tidy reads them as the simulator's compiler does.
SIMULATOR_FLAGS = -x c++ -std=c++17 $(addprefix -I$(CURDIR)/,. templates/common templates/cuda \
    templates/cuda/sim) $(shell pkg-config --silence-errors --cflags mpi-c)

.PHONY: all configure demo test parity parity-cuda check-cuda bench bench-tools bench-suite \
    bench-runs generated check-generated \
    fresh-generated lint format test-pages package fuzz gpu-check test-gpu-check python clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all: configure
	@$(BUILD_TARGET) gradcc

configure:
	@.ci/install-packages build
	@cmake -S . -B "$(BUILD)" --log-level=WARNING $(CMAKE_FLAGS)

python:
	@.ci/install-packages python
	@.ci/install-python "$(VENV)" .ci/requirements.txt

demo: all
	@.ci/install-packages data
	"$(GRADCC)" run models/mnist_cnn.py -- --data $(FASHION_MNIST) --epochs 1

test: configure
	@.ci/install-packages data test mpi
	@$(BUILD_TARGET) all
	cd "$(BUILD)" && MAKEFLAGS= MAKELEVEL= ctest --parallel $(JOBS) --output-on-failure

parity: all python
	@.ci/install-packages data mpi sanitize
	GRADCC="$$(realpath "$(GRADCC)")" "$(VENV)/bin/pytest" -n $(JOBS) tests/parity

parity-cuda: all python
	@.ci/install-packages sanitize
	GRADCC="$$(realpath "$(GRADCC)")" "$(VENV)/bin/pytest" -n $(JOBS) tests/parity/test_cuda*.py \
	    --exhaustive

check-cuda: all
ifneq ($(shell command -v nvcc),)
	@.ci/install-packages python
	@.ci/install-python "$(VENV)" .ci/machine-code-requirements.txt
endif
	PATH="$$PATH:$$(echo "$(VENV)"/lib/*/site-packages/nvidia/cu13/bin)" \
	    tests/backend/cuda/check-machine-code "$(GRADCC)"

bench-tools: all python
	@.ci/install-packages data bench
	@.ci/install-python "$(VENV)" bench/requirements.txt

bench: bench-tools
	"$(VENV)/bin/python" bench/compare.py $(MODELS) --gradcc "$(GRADCC)" --data "$(DATA)" \
	    $(BENCH_FLAGS)

bench-suite: bench-tools
	"$(VENV)/bin/python" bench/suite.py --gradcc "$(GRADCC)" --mnist "$(MNIST)" \
	    --fashion $(FASHION_MNIST) --out "$(BUILD)/bench" $(BENCH_FLAGS)

bench-runs: bench-tools
	"$(VENV)/bin/python" bench/whole_run.py $(MODELS) --gradcc "$(GRADCC)" --data "$(DATA)" \
	    $(BENCH_FLAGS)

gpu-check: all python
	@.ci/install-packages data
	"$(VENV)/bin/python" tests/gpu_check/pack.py --gradcc "$(GRADCC)" --data "$(DATA)" \
	    -o "$(BUILD)/gpu-check"
	@if nvidia-smi -L >/dev/null 2>&1; then PYTHON="$(VENV)/bin/python" "$(BUILD)/gpu-check/run"; \
	else echo "There is no GPU here, so nothing was checked: copy the folder to a machine with one."; fi

test-gpu-check: all python
	GRADCC="$$(realpath "$(GRADCC)")" "$(VENV)/bin/pytest" tests/gpu_check

test-pages: all python
	@.ci/install-packages pages
	GRADCC="$$(realpath "$(GRADCC)")" "$(VENV)/bin/pytest" -m "not exhaustive" tests/pages

package: all
	@.ci/install-packages package
	cpack --config "$(BUILD)/CPackConfig.cmake"

fuzz: python
	@.ci/install-packages build sanitize
	PYTHON="$(VENV)/bin/python" tests/fuzz/run

fresh-generated: all
	@rm -rf "$(BUILD)/emitted" "$(BUILD)/generated"
	@set -e; for model in $(GENERATED_MODELS); do \
	    "$(GRADCC)" emit models/$$model.py --cpu x86-64-v3 -o "$(BUILD)/emitted/$$model" >/dev/null; \
	    mkdir -p "$(BUILD)/generated/$$model"; \
	    for file in model.c step.c evaluate.c; do \
	        cp "$(BUILD)/emitted/$$model/$$file" "$(BUILD)/generated/$$model"; \
	    done; \
	    "$(GRADCC)" emit models/$$model.py --target cuda -o "$(BUILD)/emitted/$$model" >/dev/null; \
	    cp "$(BUILD)/emitted/$$model"/*.cu "$(BUILD)/generated/$$model"; \
	done

generated: fresh-generated
	cp -R "$(BUILD)/generated" .

check-generated: fresh-generated
	@for model in $(GENERATED_MODELS); do \
	    diff -rq generated/$$model "$(BUILD)/generated/$$model" || \
	        { echo "generated/ is stale; run 'make generated'"; exit 1; }; \
	done

lint: configure python
	@.ci/install-packages lint
	@clang-format --dry-run --Werror $(C_FILES) $(CUDA_FILES)
	"$(VENV)/bin/ruff" format --check
	"$(VENV)/bin/ruff" check
	"$(VENV)/bin/mypy"
	shellcheck .ci/run .ci/install-packages .ci/install-python tests/backend/cuda/check-machine-code \
	    packaging/completion.bash tests/fuzz/run
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -n 1 clang-tidy --quiet -p "$(BUILD)"
	@printf '%s\n' $(filter-out %.cuh,$(CUDA_FILES)) | \
	    xargs -P $(JOBS) -I {} clang-tidy --quiet {} -- $(SIMULATOR_FLAGS)

format: python
	@.ci/install-packages lint
	@clang-format -i $(C_FILES) $(CUDA_FILES)
	"$(VENV)/bin/ruff" format

clean:
	rm -rf "$(BUILD)"
