# The kernel with SANITIZE=address, inline, tags or coverage. libkt is never instrumented, so these
# share the plain kernel's. SANITIZE_CC=clang compiles only the kernel's own files with clang.

SANITIZED_DIR := $(KERNEL_DIR)-$(SANITIZE)$(SANITIZE_CC:%=-%)
SANITIZED_CC = $(if $(filter clang%,$(SANITIZE_CC)),$(SANITIZE_CC) --target=$(ARCH)-linux-gnu,$(KERNEL_CC))
COMPILER = $(if $(findstring clang,$(SANITIZED_CC)),clang,gcc)

# Each puts the shadow of ram_start at shadow_start.
ZONES_OFFSET_x86_64 := 0xdfffffff91b00000
ZONES_OFFSET_i386 := 0xa9b00000
ZONES_OFFSET_aarch64 := 0x39b00000
ZONES_OFFSET_riscv64 := 0x71b00000
ZONES_OFFSET_riscv32 := 0x71940000
TAGS_OFFSET_aarch64 := 0x3db00000

# A function with fewer accesses than this has its checks inline. Those would read the shadow of
# devices too, which this kernel does not map, so only the bugs can have them.
INLINE_BELOW := 0
$(KERNEL_DIR)-inline$(SANITIZE_CC:%=-%)/%/bugs.c.o: INLINE_BELOW := 10000

ZONES_gcc = -fasan-shadow-offset=$(ZONES_OFFSET_$(ARCH)) -fsanitize-address-use-after-scope $(addprefix --param=asan-,\
	stack=1 globals=1 instrument-allocas=1 instrumentation-with-call-threshold=$(INLINE_BELOW))
ZONES_clang = -Xclang -fsanitize-address-use-after-scope $(addprefix -mllvm -asan-,\
	mapping-offset=$(ZONES_OFFSET_$(ARCH)) stack=1 globals=1 instrumentation-with-call-threshold=$(INLINE_BELOW))
TAGS_gcc := --param=hwasan-instrument-stack=1
# In its kernel mode, clang tags a local only if the stack's addresses begin with 0xff.
TAGS_clang := $(addprefix -mllvm -hwasan-,\
	instrument-with-calls=1 generate-tags-with-calls=1 mapping-offset=0 kernel=0 globals=0)
COVERAGE_clang := -fsanitize-coverage=no-prune -grecord-command-line

INSTRUMENT_address = -fsanitize=kernel-address,undefined $(ZONES_$(COMPILER))
INSTRUMENT_inline = $(INSTRUMENT_address)
INSTRUMENT_tags = -fsanitize=kernel-hwaddress,undefined $(TAGS_$(COMPILER))
INSTRUMENT_coverage = -O0 -fsanitize-coverage=trace-pc $(COVERAGE_$(COMPILER))

ifeq ($(SANITIZE),coverage)
SANITIZED_SOURCES := examples/kernel/sanitize/coverage.c
SANITIZED_DEFINES := -DCOVERAGE
else
SHADOW := $(if $(filter tags,$(SANITIZE)),TAGS,ZONES)
SANITIZED_SOURCES := $(addprefix examples/kernel/sanitize/,bugs.c checks.c heap.c)
SANITIZED_DEFINES := -DSHADOW_MODE=KT_SHADOW_$(SHADOW) -DSHADOW_OFFSET=$($(SHADOW)_OFFSET_$(ARCH))
SANITIZED_LDFLAGS := $(foreach name,memcpy memmove memset memcmp,-Wl,--wrap=$(name))
endif

# User mode cannot call the runtime, and the mem functions are checked by their wrappers.
$(SANITIZED_DIR)/%/user.c.o $(SANITIZED_DIR)/%/string.c.o: INSTRUMENT_$(SANITIZE) :=

SANITIZED_OBJECTS := $(patsubst %,$(SANITIZED_DIR)/%.o,$(filter %.c,$(KERNEL_SOURCES)) $(SANITIZED_SOURCES))

$(SANITIZED_OBJECTS): $(SANITIZED_DIR)/%.o: % examples/kernel/build.mk examples/kernel/sanitize/build.mk
	$(call say,CC)
	mkdir -p $(@D)
	$(SANITIZED_CC) $(KT_CFLAGS) $(INSTRUMENT_$(SANITIZE)) $(SANITIZED_DEFINES) $(KERNEL_INCLUDES) -MMD -MP -c $< -o $@

$(SANITIZED_DIR)/kernel.elf: $(KERNEL_SCRIPTS) $(SANITIZED_OBJECTS) $(filter %.S.o,$(KERNEL_OBJECTS)) $(KT_LIB)
	$(call say,LD)
	$(LINK_KERNEL) $(SANITIZED_LDFLAGS)

.PHONY: sanitized-kernel
sanitized-kernel: $(SANITIZED_DIR)/kernel.elf
