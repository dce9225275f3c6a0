# libkt's tracer for processes, and the sources from which a user builds the Linux module.

include ports/hosted/sources.mk

PROCESS_LIBRARY := libkt.so.1
PROCESS_OBJECTS := $(patsubst %.c,$(BUILD)/process/%.o,$(KT_HOSTED_SOURCES) $(wildcard ports/process/*.c))
# Setting the clock each 100 us keeps a rate that is off by 0.05%, the most that NTP makes it, within 50 ns.
PROCESS_FLAGS := -std=gnu11 -D_GNU_SOURCE -I. -Istub/include -DKT_MAX_CPUS=32768 -DKT_SYNCS_PER_SECOND=10000

$(BUILD)/process/%.o: %.c ports/build.mk
	$(call say,CC)
	mkdir -p $(@D)
	$(CC) $(PROCESS_FLAGS) -fPIC -fno-semantic-interposition $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# It holds the events of objects that come and go, so it stays. A signal handler must not have to bind a symbol.
$(BUILD)/process/$(PROCESS_LIBRARY): $(PROCESS_OBJECTS) ports/process/exports.map
	$(call say,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(PROCESS_LIBRARY),-z,nodelete,-z,now \
		-Wl,--version-script,$(filter %.map,$^) $(filter %.o,$^) -pthread -o $@

$(BUILD)/process/libkt.a: $(PROCESS_OBJECTS)
	$(call say,AR)
	rm -f $@
	$(AR) qcs $@ $^

# ktinspect also builds on machines to which libkt has no port.
ifneq ($(filter x86_64-% aarch64-% riscv64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),)
all: $(BUILD)/process/$(PROCESS_LIBRARY) $(BUILD)/process/libkt.a
install: install-process
endif

TRACE_HEADERS := $(addprefix stub/include/kt/,args.h base.h trace.h) ports/include/kt/hosted.h ports/include/kt/process.h
MODULE_FILES = $(KT_HOSTED_SOURCES) ports/hosted/sources.mk \
	$(addprefix ports/linux/,Kbuild kt.mk linux.h device.c guard.c main.c memory.c port.c) \
	$(addprefix ports/linux/example/,Kbuild kt_example.c sender.c) \
	$(shell find stub remote panic ports/hosted ports/include ports/linux/include -name '*.h')

.PHONY: install-process install-module-source
install-process: all
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $(BUILD)/process/$(PROCESS_LIBRARY) $(BUILD)/process/libkt.a
	ln -sf $(PROCESS_LIBRARY) '$(DESTDIR)$(PREFIX)/lib/libkt.so'
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include/kt' $(TRACE_HEADERS)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include/kt/abi' $(addprefix stub/include/kt/abi/,thread.h trace.h)
	install -d '$(DESTDIR)$(PREFIX)/lib/pkgconfig'
	umask 022 && sed 's|@PREFIX@|$(abspath $(PREFIX))|; s|@VERSION@|$(VERSION)|' ports/process/kt.pc.in \
		>'$(DESTDIR)$(PREFIX)/lib/pkgconfig/kt.pc'

install-module-source:
	install -d '$(DESTDIR)$(PREFIX)/src/kt'
	umask 022 && cp --parents --no-preserve=mode $(MODULE_FILES) '$(DESTDIR)$(PREFIX)/src/kt'

install: install-module-source
