# gcc would move 64 bits through floating-point registers, so only assembly may use those.
KERNEL_CC ?= $(if $(findstring clang,$(CC)),$(CC) --target=riscv64-linux-gnu,riscv64-linux-gnu-gcc -misa-spec=2.2)
FLAGS_riscv32 := -march=rv32imac -mabi=ilp32 -mcmodel=medany -msmall-data-limit=0 -mno-relax -DNO_MMU
$(KERNEL_DIR)/%.S.o: FLAGS_OF_FILE := -march=rv32imafdc
BOARD := $(addprefix examples/kernel/,riscv32 riscv virt flat)
NOT_ON_BOARD := examples/kernel/virt/paging.c
