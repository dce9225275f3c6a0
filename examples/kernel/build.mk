# The example kernel for ARCH, and libkt built as any kernel would build it.

ARCHES := x86_64 aarch64 riscv64 i386 cortex-m riscv32
ARCH ?= x86_64
KERNEL_DIR := $(BUILD)/$(ARCH)
KERNEL_CFLAGS ?= -O2 -g
-include examples/kernel/$(ARCH)/build.mk
# The tools of x86-64 serve i386 too.
TOOLS := $(ARCH:i386=x86_64)
KERNEL_CC ?= $(if $(findstring clang,$(CC)),$(CC) --target=$(ARCH)-linux-gnu,$(if \
	$(filter $(TOOLS),$(shell uname -m)),$(CC),$(TOOLS)-linux-gnu-gcc)$(if $(filter i386,$(ARCH)), -m32))

# A trap would overwrite the red zone, and saves no floating-point register.
FLAGS_x86_64 := -fcf-protection=branch -mcmodel=kernel -mno-red-zone -mgeneral-regs-only
FLAGS_i386 := -march=i686 -mgeneral-regs-only
FLAGS_aarch64 := -mgeneral-regs-only -mno-outline-atomics -mstrict-align -mbranch-protection=standard

# Backtraces in a panic record follow frame pointers.
FREESTANDING := -std=c11 -ffreestanding -fno-pie -fno-stack-protector -fno-omit-frame-pointer \
	-fno-optimize-sibling-calls -fno-asynchronous-unwind-tables -fno-unwind-tables -U_FORTIFY_SOURCE $(FLAGS_$(ARCH))

KT_ARCH := $(ARCH)
KT_BUILD_DIR := $(KERNEL_DIR)
KT_CC = $(KERNEL_CC)
KT_CFLAGS = $(FREESTANDING) $(WARNINGS) $(KERNEL_CFLAGS)
include libkt.mk

BOARD ?= $(addprefix examples/kernel/,$(ARCH) $(if $(filter x86_64,$(TOOLS)),x86,virt))
KERNEL_SOURCES := $(filter-out $(NOT_ON_BOARD),$(wildcard examples/kernel/*.c $(BOARD:=/*.[cS])))
KERNEL_OBJECTS := $(KERNEL_SOURCES:%=$(KERNEL_DIR)/%.o)

# The kernel is not given the path to libkt's private headers.
KERNEL_INCLUDES := $(KT_INCLUDES) -Iexamples/kernel $(BOARD:%=-I%)

kernel: $(KERNEL_DIR)/kernel.elf

kernels:
	for arch in $(ARCHES); do $(MAKE) ARCH=$$arch kernel || exit; done

# A probe in a user program would call the kernel's code from user mode.
PROBE_FLAGS = $(if $(findstring user,$(notdir $<)),,$(KT_PROBE_CFLAGS))
$(KERNEL_DIR)/examples/kernel/probes.c.o: PROBE_FLAGS += -foptimize-sibling-calls

$(KT_OBJECTS): examples/kernel/build.mk

$(KERNEL_OBJECTS): $(KERNEL_DIR)/%.o: % examples/kernel/build.mk
	$(call say,CC)
	mkdir -p $(@D)
	$(KERNEL_CC) $(KT_CFLAGS) $(FLAGS_OF_FILE) $(PROBE_FLAGS) $(KERNEL_INCLUDES) -MMD -MP -c $< -o $@

KERNEL_SCRIPTS := examples/kernel/$(ARCH)/board.ld examples/kernel/kernel.ld stub/libkt.ld
LINK_KERNEL = $(KERNEL_CC) $(FLAGS_$(ARCH)) -nostdlib -static -Wl,--build-id=sha1,-z,max-page-size=4096,-z,noexecstack \
	-Lstub $(addprefix -T,$(filter examples/%.ld,$^)) $(filter-out %.ld,$^) -o $@

$(KERNEL_DIR)/kernel.elf: $(KERNEL_SCRIPTS) $(KERNEL_OBJECTS) $(KT_LIB)
	$(call say,LD)
	$(LINK_KERNEL)

ifdef SANITIZE
include examples/kernel/sanitize/build.mk
endif
