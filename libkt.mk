# For a kernel's Makefile:
#
#	KT_ARCH := riscv64	# or x86_64, i386, aarch64, riscv32 or cortex-m
#	include path/to/libkt.mk
#
# Link $(KT_LIB) after your own objects, and give your own code $(KT_INCLUDES). libkt is compiled with
# $(KT_CC) and $(KT_CFLAGS), which are your CC and CFLAGS unless you set them, and again when those change.

KT_ROOT := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
KT_BUILD_DIR ?= libkt
KT_CC ?= $(or $(CC),cc)
KT_AR ?= $(or $(AR),ar)
KT_CFLAGS ?= $(CFLAGS)

KT_INCLUDES := -I$(KT_ROOT)/stub/include
KT_SOURCES := $(patsubst $(KT_ROOT)/%,%,$(wildcard \
	$(addprefix $(KT_ROOT)/,remote/*.c stub/*/*.c stub/arch/$(KT_ARCH)/*.c panic/*.c)))
KT_LACKS_cortex-m := stub/paging/% stub/probe/%
KT_SOURCES := $(filter-out $(KT_LACKS_$(KT_ARCH)),$(KT_SOURCES))
KT_OBJECTS := $(KT_SOURCES:%.c=$(KT_BUILD_DIR)/%.o)
KT_LIB := $(KT_BUILD_DIR)/libkt.a

# The stub knows its own code by each file's being in one piece. See remote/code.h.
KT_OWN_FLAGS := -I$(KT_ROOT) $(KT_INCLUDES) -ffreestanding -fno-function-sections -fno-lto
# It holds the sanitizers' runtimes, and reads memory that they forbid. gcc then refuses a shadow offset.
KT_OWN_FLAGS += -fno-sanitize=all -fno-sanitize-coverage=trace-pc

# Compile with these the code whose functions are to have probes, but not libkt or user programs.
KT_SLED_x86_64 := 7,5
KT_SLED_i386 := 7,5
KT_SLED_aarch64 := 3,2
KT_SLED_riscv64 ?= 5,4# or 3,2 with no compressed instructions
KT_SLED_riscv32 ?= 5,4
KT_GCC_PROBE_FLAGS_aarch64 := -wrapper $(KT_ROOT)/tools/place-sleds
KT_GCC_PROBE_FLAGS_riscv64 := $(KT_GCC_PROBE_FLAGS_aarch64)
KT_GCC_PROBE_FLAGS_riscv32 := $(KT_GCC_PROBE_FLAGS_aarch64)
# Or gcc passes the arguments of a static function, or of a copy that it makes, in registers.
KT_GCC_PROBE_FLAGS_i386 := -fkeep-static-functions -fno-partial-inlining -fno-ipa-sra -fno-ipa-cp
KT_PROBE_CFLAGS = $(addprefix -fpatchable-function-entry=,$(KT_SLED_$(KT_ARCH))) \
	$(if $(findstring clang,$(KT_CC)),,$(KT_GCC_PROBE_FLAGS_$(KT_ARCH)))

KT_GOAL := $(.DEFAULT_GOAL)

KT_COMPILE = $(KT_CC) $(filter-out -fasan-shadow-offset=%,$(KT_CFLAGS)) $(KT_OWN_FLAGS)
# Warnings change no code, but -Wa,OPTION and -Wp,OPTION may.
KT_COMMA := ,
KT_SETTINGS = $(subst ','\'',$(filter-out -W%,$(subst -Wa$(KT_COMMA),,$(subst -Wp$(KT_COMMA),,$(KT_COMPILE)))))

.PHONY: kt-always
$(KT_BUILD_DIR)/settings: kt-always
	@mkdir -p $(@D)
	@printf '%s\n' '$(KT_SETTINGS)' | cmp -s - $@ || printf '%s\n' '$(KT_SETTINGS)' >$@

$(KT_OBJECTS): $(KT_BUILD_DIR)/%.o: $(KT_ROOT)/%.c $(KT_BUILD_DIR)/settings
	@mkdir -p $(@D)
	$(KT_COMPILE) -MMD -MP -c $< -o $@

# An archive, so that a kernel links only the facilities that it calls. Some files share a name.
$(KT_LIB): $(KT_OBJECTS)
	rm -f $@
	$(KT_AR) qcs $@ $^

-include $(KT_OBJECTS:.o=.d)
.DEFAULT_GOAL := $(KT_GOAL)
