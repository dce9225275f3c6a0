# The targets that fuzz ktinspect, in a build of their own. With FUZZ_SECONDS=300 each runs that long.

FUZZ_LEVEL ?= 1
FUZZ_BUILD := $(BUILD)/fuzz-O$(FUZZ_LEVEL)
FUZZ_DUMP ?= $(BUILD)/lab/amd64-6.1-kdump-oops/core.elf

.PHONY: fuzz-inspect
fuzz-inspect:
	$(MAKE) -j$(JOBS) BUILD=$(FUZZ_BUILD) CC=clang CPPFLAGS=-DKTI_EXACT_ALLOCATIONS host-fuzzers \
		CFLAGS='-O$(FUZZ_LEVEL) -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
	JOBS=$(JOBS) $(PYTHON) -B tests/fuzz/host/run $(FUZZ_BUILD)/fuzz/host $(FUZZ_DUMP) $(FUZZ_SECONDS)

HOST_FUZZERS := $(patsubst tests/fuzz/host/%.c,$(BUILD)/fuzz/host/%,\
	$(filter-out %/harness.c %/sweep.c,$(wildcard tests/fuzz/host/*.c)))
FUZZ_HARNESS := $(BUILD)/host/tests/fuzz/host/harness.o $(BUILD)/libktinspect.a

$(HOST_FUZZERS): LDFLAGS += -fsanitize=fuzzer
$(HOST_FUZZERS) $(BUILD)/fuzz/host/sweep: $(BUILD)/fuzz/host/%: $(BUILD)/host/tests/fuzz/host/%.o $(FUZZ_HARNESS)
	$(call say,LD)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(HOST_LIBS) -o $@

.PHONY: host-fuzzers sweep
sweep: $(BUILD)/fuzz/host/sweep
host-fuzzers: $(HOST_FUZZERS)
