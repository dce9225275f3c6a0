# For the Kbuild file of a module that has events. Build kt.ko first.
#
#	include /usr/local/src/kt/ports/linux/kt.mk

KT_LINUX := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))
ccflags-y += -DKT_HOSTED -I$(KT_LINUX)/include -I$(KT_LINUX)/../include -I$(KT_LINUX)/../../stub/include
KBUILD_EXTRA_SYMBOLS += $(KT_LINUX)/Module.symvers
