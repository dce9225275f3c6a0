# Targets that crash real Linux kernels. Their cores are kept in $(BUILD)/lab.

.PHONY: lab-packages linux-matrix bench-linux bench-trace

# This is only a head start: the first test that needs the kernel fetches it, or says why it cannot.
lab-packages:
	! grep -qsx ID=debian /etc/os-release || [ -e $(BUILD)/lab/amd64-6.1-qemu-irq/vmlinux ] || \
		tests/lab/make-linux-core --fetch || true

linux-matrix:
	tools/packages build demo test matrix
	$(MAKE) -j$(JOBS) all kernel
	KT_LINUX_MATRIX=1 $(MAKE) system-test PYTEST_FLAGS='-k linux $(PYTEST_FLAGS)'

LAB_usual :=
LAB_large := --mem 2048 --tasks 5000 --trace-kb 32768 --crowd 10000
LAB_tenfold := --mem 5120 --ballast 200

$(BUILD)/lab/%/manifest:
	rm -rf $(@D)
	tests/lab/make-linux-core $(@D) --kdump $(LAB_$*)

SCALED_40GiB := usual --gib 40
SCALED_16TiB := usual --gib 16384
SCALED_64TiB := usual --gib 65536 --bank 1024
SCALED_flattened := large --flatten
SCALED_crowd := large --crowd 100000 512
SCALED := $(addprefix $(BUILD)/lab/scaled/,40GiB 16TiB 64TiB flattened crowd)

$(SCALED): tests/lab/scale-core $(BUILD)/lab/usual/manifest $(BUILD)/lab/large/manifest | $(BUILD)/ktinspect
	mkdir -p $(@D)
	tests/lab/scale-core $(BUILD)/ktinspect $(BUILD)/lab/$(firstword $(SCALED_$(@F))) $@ $(wordlist 2,9,$(SCALED_$(@F)))

$(BUILD)/lab/peers/versions:
	rm -rf $(@D)
	tests/bench/peers $(@D)

# PARTS chooses among those that tests/bench/linux lists.
bench-linux:
	tools/packages build bench
	$(MAKE) -j1 all $(BUILD)/lab/peers/versions $(if $(filter scale,$(or $(PARTS),scale)),$(SCALED)) \
		$(patsubst %,$(BUILD)/lab/%/manifest,usual large $(if $(filter size,$(or $(PARTS),size)),tenfold))
	$(PYTHON) tests/bench/linux $(BUILD)/ktinspect $(BUILD)/lab $(PARTS)

bench-trace:
	tools/packages build bench
	$(MAKE) -j1 all $(BUILD)/lab/large/manifest
	$(PYTHON) tests/bench/trace $(BUILD)/ktinspect $(BUILD)/lab/large
