FLAGS_riscv64 := -march=rv64gc -mabi=lp64 -mcmodel=medany -msmall-data-limit=0 -mno-relax
BOARD := $(addprefix examples/kernel/,riscv64 riscv virt)
