# `make help` lists the targets.

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all kernel kernels demo test quick-tests unit-test system-test bench lint install clean help

ifdef V
say = @:
else
say = @printf '  %-4s %s\n' $1 $@
MAKEFLAGS += -s
endif

include inspect/build.mk ports/build.mk examples/kernel/build.mk tests/build.mk tests/lab/build.mk tests/members/build.mk tests/fuzz/host/build.mk \
	packaging/build.mk

# The in-kernel half is compiled by each kernel with its own flags, so this is only the host half.
all: $(BUILD)/ktinspect $(BUILD)/$(LIBRARY)

demo:
	tools/packages build demo
	$(MAKE) -j$(JOBS) all kernel
	MAKEFLAGS= KT_BUILD=$(BUILD) examples/kernel/run --out $(BUILD)/demo null-deref
	@echo '$$ $(BUILD)/ktinspect $(BUILD)/demo/core.vmcore'
	$(BUILD)/ktinspect $(BUILD)/demo/core.vmcore

test:
	$(MAKE) -j$$(($(JOBS) + 1)) lab-packages quick-tests
	$(MAKE) system-test

quick-tests:
	tools/packages build demo test
	$(MAKE) fuzz all unit-test kernels

bench:
	tools/packages build demo test bench
	$(MAKE) bench-events
	$(MAKE) bench-probes
	$(MAKE) bench-linux
	$(MAKE) bench-trace
	$(MAKE) bench-triage
	$(PYTHON) -B tests/bench/growth $(BUILD)/ktinspect

lint:
	tools/packages build demo test lint
	tools/lint

clean:
	rm -rf $(BUILD)

help:
	@echo 'make          build $(BUILD)/ktinspect'
	@echo 'make demo     boot the example kernel, crash it, and open the core'
	@echo 'make check    run the quick tests of ktinspect, on the host alone'
	@echo 'make test     run the unit tests, then the system tests with QEMU and gdb'
	@echo 'make lint     run the formatters, linters and structural checks'
	@echo 'make bench    measure speed beside peers'
	@echo 'make soak     repeat all that stops a kernel, on four CPUs of each architecture'
	@echo 'make linux-matrix  test on every kernel, scenario and container of the Linux lab'
	@echo 'make kernel   build the example kernel'
	@echo 'make install  install the command, the libraries and the macros under PREFIX ($(PREFIX))'
	@echo 'make deb      build a Debian package of the same in $(BUILD)'
	@echo 'demo, test, lint, bench and deb first install the packages that they lack. V=1 shows commands.'

JOBS = $(shell nproc 2>/dev/null || echo 2)

# D scripts also end in .d, and a package's tree has them.
-include $(patsubst %.o,%.d,$(shell find $(BUILD) -name '*.o' 2>/dev/null))
