# The targets that fuzz ktinspect. They need a BUILD whose CC is clang and whose CFLAGS have
# -fsanitize=fuzzer-no-link, such as the one that tools/lint makes.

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
