# Linux's cross compiler serves, as the kernel links no library. It is a quarter of arm-none-eabi's size.
KERNEL_CC ?= $(if $(findstring clang,$(CC)),$(CC) --target=arm-linux-gnueabi,arm-linux-gnueabi-gcc)
FLAGS_cortex-m := -mcpu=cortex-m4 -mthumb -mfloat-abi=soft -fomit-frame-pointer -DSMALL_BOARD -DNO_MMU
BOARD := examples/kernel/cortex-m examples/kernel/flat
