# Each target first installs the Debian or Ubuntu packages that it needs and the machine lacks.
#
#   make           the libraries, and the command build/hotloop
#   make demo      the latency of every route for a real example
#   make example   one file of examples/ against its rivals; NAME=reverb picks it, and NAME="*" all
#   make test      the tests
#   make bench     the benchmarks of overhead; ROWS="scale mlp" picks some; bench/README.md lists the others
#   make figures   every figure in docs/performance.md; ROWS="python serving" picks sections
#   make deb       a Debian package, in build/
#   make wheel     the Python package, in build/wheels/
#   make lint      the formatters and linters

BUILD ?= build
NAME ?= lstm
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

configure = cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
configure_with_tests = $(configure) -DHOTLOOP_TESTS=ON -DHOTLOOP_PYTHON=ON -DPython3_EXECUTABLE="$$(scripts/find-python)"
compile = cmake --build $(BUILD) --parallel $(JOBS)

.NOTPARALLEL:
.PHONY: all demo example tests test benchmarks bench bench-large bench-opencl bench-choice bench-speedup bench-safety bench-serving \
	bench-python bench-interfaces python-package figures deb wheel test-install lint clean

all:
	@scripts/install-packages build
	$(configure) -DHOTLOOP_TESTS=OFF
	$(compile)

demo: all
	$(BUILD)/hotloop bench examples/mlp.c n=1024 --bind n,w

tests:
	@scripts/install-packages build python package test serving
	@scripts/install-python-packages $(BUILD)/test-tools tests/serve/requirements.txt
	$(configure_with_tests)
	$(compile)

test: tests
	cd $(BUILD) && ctest --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_FLAGS)

benchmarks: all
	@scripts/install-packages python
	$(compile) --target benchmarks

bench: benchmarks
	"$$(scripts/find-python)" bench/latency.py --build $(BUILD) --json $(BUILD)/latency.json $(ROWS)

bench-large: benchmarks
	"$$(scripts/find-python)" bench/large.py --build $(BUILD) --json $(BUILD)/large.json $(ROWS)

bench-choice: benchmarks
	"$$(scripts/find-python)" bench/choice.py --build $(BUILD) --json $(BUILD)/choice.json examples/*.c

bench-speedup: benchmarks
	"$$(scripts/find-python)" bench/speedup.py --build $(BUILD) --json $(BUILD)/speedup.json $(ROWS)

bench-safety: benchmarks
	"$$(scripts/find-python)" bench/soak.py --build $(BUILD) --json $(BUILD)/soak.json
	"$$(scripts/find-python)" bench/neighbours.py --build $(BUILD) --json $(BUILD)/neighbours.json
	bench/sanitize $(BUILD)/hotloop

bench-serving: benchmarks
	@scripts/install-packages serving
	"$$(scripts/find-python)" bench/serving.py --build $(BUILD) --json $(BUILD)/serving.json $(ROWS)

python-package: benchmarks
	@scripts/install-packages package
	$(configure) -DHOTLOOP_PYTHON=ON -DPython3_EXECUTABLE="$$(scripts/find-python)"
	$(compile)

figures:
	@scripts/install-packages opencl serving
	$(MAKE) python-package
	"$$(scripts/find-python)" bench/figures.py --build $(BUILD) $(ROWS)

bench-python: python-package
	"$$(scripts/find-python)" bench/from_python.py --build $(BUILD) --json $(BUILD)/python.json $(ROWS)

bench-interfaces: python-package
	"$$(scripts/find-python)" bench/interfaces.py --build $(BUILD) --json $(BUILD)/interfaces.json $(ROWS)

bench-opencl:
	@scripts/install-packages opencl
	$(MAKE) benchmarks
	"$$(scripts/find-python)" bench/opencl.py --build $(BUILD) --json $(BUILD)/opencl.json $(ROWS)

example: benchmarks
	"$$(scripts/find-python)" bench/compare.py --build $(BUILD) examples/$(NAME).c

deb: all
	@scripts/install-packages package
	cd $(BUILD) && cpack

wheel:
	@scripts/install-packages build package
	scripts/build-wheel $(BUILD)/wheels

test-install: tests
	tests/install/check $(BUILD)

lint:
	@scripts/install-packages build python package test lint
	$(configure_with_tests)
	scripts/lint $(BUILD)

clean:
	rm -rf $(BUILD)
