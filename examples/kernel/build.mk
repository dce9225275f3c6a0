# The example kernel, and libkt built as a kernel would build it.

KERNEL_DIR := $(BUILD)/x86_64
KERNEL_CC ?= $(CC)
KERNEL_CFLAGS ?= -O2 -g

# Backtraces in a panic record follow frame pointers. A trap would overwrite the red zone.
FREESTANDING := -std=c11 -ffreestanding -fno-pie -fno-stack-protector -fcf-protection=none \
	-fno-omit-frame-pointer -fno-optimize-sibling-calls -fno-asynchronous-unwind-tables \
	-mcmodel=kernel -mno-red-zone -mgeneral-regs-only -U_FORTIFY_SOURCE -Istub/include

LIBKT_SOURCES := $(wildcard remote/*.c stub/*/*.c stub/arch/x86_64/*.c panic/*.c)
LIBKT_OBJECTS := $(LIBKT_SOURCES:%=$(KERNEL_DIR)/%.o)
KERNEL_SOURCES := $(wildcard examples/kernel/*.c examples/kernel/x86_64/*.[cS])
KERNEL_OBJECTS := $(KERNEL_SOURCES:%=$(KERNEL_DIR)/%.o)

# The kernel is not given the path to libkt's private headers.
$(LIBKT_OBJECTS): INCLUDES := -I.
$(KERNEL_OBJECTS): INCLUDES := -Iexamples/kernel

kernel: $(KERNEL_DIR)/kernel.elf

$(KERNEL_DIR)/%.o: % examples/kernel/build.mk
	$(call say,CC)
	mkdir -p $(@D)
	$(KERNEL_CC) $(FREESTANDING) $(INCLUDES) $(WARNINGS) $(KERNEL_CFLAGS) -MMD -MP -c $< -o $@

# An archive, so that a kernel links only the facilities that it calls.
$(KERNEL_DIR)/libkt.a: $(LIBKT_OBJECTS)
	$(call say,AR)
	rm -f $@
	$(AR) qcs $@ $^

$(KERNEL_DIR)/kernel.elf: examples/kernel/x86_64/kernel.ld $(KERNEL_OBJECTS) $(KERNEL_DIR)/libkt.a
	$(call say,LD)
	$(KERNEL_CC) -nostdlib -static -Wl,--build-id=sha1,-z,max-page-size=4096,-z,noexecstack \
		-T $^ -o $@
