# Each test_*.c under tests/unit is a program. They link libkt built for the host, over a fake machine.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(sort $(shell find tests/unit -name 'test_*.c')))
# The sanitizers' entry points would displace those of a sanitized build of the tests.
HOSTED_LIBKT := $(filter-out stub/sanitize/entry_% stub/arch/x86_64/cpu.c stub/base/port.c,$(KT_SOURCES)) \
	$(wildcard tests/unit/*.c)

.PHONY: unit-test-programs
unit-test-programs: $(UNIT_TESTS)

# Some tests read their own DWARF.
$(BUILD)/host/tests/%.o $(BUILD)/host/stub/probe/%.o: INCLUDES := -g
$(BUILD)/host/tests/unit/libkt/test_lto.o: INCLUDES := -g -flto
$(BUILD)/tests/libkt/test_lto: LDFLAGS += -flto

$(BUILD)/tests/libhosted.a: $(HOSTED_LIBKT:%.c=$(BUILD)/host/%.o)
	$(call say,AR)
	mkdir -p $(@D)
	rm -f $@
	$(AR) qcs $@ $^

TESTED_INSPECT ?= $(BUILD)/libktinspect.a

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/host/tests/unit/%.o $(BUILD)/tests/libhosted.a $(TESTED_INSPECT)
	$(call say,LD)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(HOST_LIBS) -lcmocka -pthread -o $@

unit-test: $(UNIT_TESTS)
	printf '%s\n' $^ | xargs -P $(JOBS) -I {} sh -c 'timeout 300 {} >{}.log 2>&1 || { cat {}.log; exit 1; }'
	echo '$(words $^) unit test programs passed'

# Each may run a machine of four CPUs.
TEST_JOBS ?= 2

PYTEST = KT_BUILD=$(BUILD) $(PYTHON) -B -m pytest -p no:cacheprovider

system-test: all kernel
	$(PYTEST) -ra -n $(TEST_JOBS) --dist loadfile tests/system $(PYTEST_FLAGS)

# The inspector's tests, but for the files that drive a live kernel, gdb or a browser, or sweep many inputs.
UNCHECKED := live debug/test_images.py command/test_serve.py command/test_report.py logs/test_log_cuts.py \
	$(patsubst %,os/linux/test_%.py,linux linux_history linux_damage linux_dumps linux_scale linux_stacks ftrace members) \
	$(patsubst %,os/linux/test_state_%.py,disks cpus files tasks wiped)

.PHONY: check
check:
	$(MAKE) -j$(JOBS) all kernel unit-test UNIT_TESTS='$(filter $(BUILD)/tests/inspect/%,$(UNIT_TESTS))'
	$(PYTEST) -q -n $(JOBS) --host-only tests/system/inspect $(UNCHECKED:%=--ignore tests/system/inspect/%) $(PYTEST_FLAGS)

# SOAK_BOOTS and SOAK_SECONDS say for how long. CI does not run it.
.PHONY: soak
soak: all kernels
	$(PYTEST) -q tests/system/libkt/soak.py $(PYTEST_FLAGS)

# The tracer's own objects, over a port that is as quick as a kernel's.
BENCH_SOURCES := $(wildcard tests/bench/*.c stub/base/*.c) $(addprefix stub/trace/,emit.c sites.c control.c service.c)

$(BUILD)/bench/events: $(filter-out %/frames.o,$(BENCH_SOURCES:%.c=$(BUILD)/host/%.o))
	$(call say,LD)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -llttng-ust -ldl -pthread -o $@

# The same program, with the shared library that processes use.
$(BUILD)/bench/process-events: tests/bench/events.c $(BUILD)/process/$(PROCESS_LIBRARY)
	$(call say,CC)
	mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -Iports/include -DKT_HOSTED $(WARNINGS) $(CFLAGS) $(LDFLAGS) $^ -llttng-ust -ldl -pthread -o $@

.PHONY: bench-events
bench-events: $(BUILD)/bench/events $(BUILD)/bench/process-events
	tests/bench/events 'a kernel' 1.5 $(BUILD)/bench/events
	tests/bench/events 'a process' 1.25 $(BUILD)/bench/process-events $(BUILD)/process/$(PROCESS_LIBRARY)

.PHONY: bench-probes
bench-probes: all kernels
	KT_BUILD=$(BUILD) $(PYTHON) tests/bench/probes

# Each has a seed, and with FUZZ_FLAGS=-max_total_time=300 runs for longer.
FUZZ_FLAGS ?= -seed=1 -runs=30000
# A whole script takes much longer than a packet does.
SCRIPT_FUZZ_FLAGS := $(if $(findstring -runs=,$(FUZZ_FLAGS)),-runs=1500)

$(BUILD)/fuzz/packets: $(wildcard remote/*.[ch]) tests/unit/toy.c
$(BUILD)/fuzz/vm: stub/vm/vm.c
# Its rig has the rest of ktinspect and of libkt as they were built for the unit tests.
$(BUILD)/fuzz/script: $(wildcard inspect/dtrace/*.[ch] stub/probe/*.[ch]) stub/vm/vm.c \
	$(BUILD)/tests/libhosted.a $(BUILD)/libktinspect.a
$(BUILD)/fuzz/script: FUZZ_EXTRA := -O0 $(HOST_LIBS) -lcmocka
$(BUILD)/fuzz/frames: $(wildcard stub/net/*.[ch]) tests/unit/wire.c $(BUILD)/tests/libhosted.a
$(BUILD)/fuzz/frames: FUZZ_EXTRA := -lcmocka
$(BUILD)/fuzz/pieces: inspect/live/depot.c $(BUILD)/libktinspect.a
$(BUILD)/fuzz/flash: inspect/format/kt/flash.c $(BUILD)/libktinspect.a
$(BUILD)/fuzz/pieces $(BUILD)/fuzz/flash: FUZZ_EXTRA := $(HOST_LIBS)
$(BUILD)/fuzz/%: tests/fuzz/%.c
	$(call say,CC)
	mkdir -p $(@D)
	clang $(HOST_FLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $(filter %.c %.a,$^) $(FUZZ_EXTRA) -o $@

.PHONY: fuzz
fuzz: $(BUILD)/fuzz/packets $(BUILD)/fuzz/vm $(BUILD)/fuzz/script $(addprefix $(BUILD)/fuzz/,frames pieces flash)
	for target in $^; do \
		setarch -R timeout 900 $$target $(FUZZ_FLAGS) $$([ $${target##*/} != script ] || echo $(SCRIPT_FUZZ_FLAGS)) -timeout=60 -verbosity=0 -artifact_prefix=$$target- \
			-seed_inputs=tests/fuzz/$${target##*/}.seed >$$target.log 2>&1 || { cat $$target.log; exit 1; }; \
	done

.PHONY: bench-triage
bench-triage:
	tools/packages build bench
	$(MAKE) -j1 all $(BUILD)/lab/usual/manifest
	$(PYTHON) tests/bench/triage $(BUILD)/ktinspect $(BUILD)/lab/usual
