# What both ports compile, besides their own files.
KT_HOSTED_SOURCES := $(addprefix stub/base/,clock.c format.c layout.c pack.c ring.c service.c shared.c) \
	$(addprefix stub/trace/,control.c echo.c emit.c list.c service.c sites.c) \
	panic/encode.c panic/layouts.c $(addprefix ports/hosted/,anchor.c keep.c print.c)
