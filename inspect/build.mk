# The ktinspect command and libktinspect. The command and the tests link the library's parts from an archive.

VERSION := $(shell sed -n 's/.*KTINSPECT_VERSION "\(.*\)"/\1/p' inspect/include/ktinspect.h)
LIBRARY := libktinspect.so.1

# Debian 12's libdwarf has no pkg-config file.
DWARF_CFLAGS ?= $(shell pkg-config --cflags libdwarf 2>/dev/null || echo -I/usr/include/libdwarf)
DWARF_LIBS ?= $(shell pkg-config --libs libdwarf 2>/dev/null || echo -ldwarf)
DWARF_INCLUDES := $(patsubst -I%,-isystem %,$(DWARF_CFLAGS))
# GMime and libarchive are loaded only for a file that needs them, so they are not linked.
MAIL_INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I gmime-3.0 2>/dev/null))
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -I. -Istub/include -Iinspect/include $(MAIL_INCLUDES)
HOST_LIBS := $(DWARF_LIBS) -lelf -ldeflate -llzo2 -lsnappy -lzstd -lz -liberty -ljson-c -ldl -pthread

FRONT_SOURCES := $(wildcard inspect/front/*.c)
INSPECT_SOURCES := $(filter-out $(FRONT_SOURCES),$(sort $(shell find inspect remote -name '*.c')))

$(BUILD)/host/inspect/debug/%.o: INCLUDES := $(DWARF_INCLUDES)

# The version script hides all but the API, so the compiler may treat the rest as a program's own.
$(BUILD)/host/inspect/%.o $(BUILD)/host/remote/%.o: PIC := -fPIC -fno-semantic-interposition

$(BUILD)/host/%.o: %.c inspect/build.mk | $(BUILD)/host/prerequisites
	$(call say,CC)
	mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(INCLUDES) $(PIC) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Name what is missing, before the compiler says so at greater length.
$(BUILD)/host/prerequisites:
	mkdir -p $(@D)
	printf '#include <%s>\n' stdio.h gelf.h libdwarf.h readline/readline.h libdeflate.h lzo/lzo1x.h \
		snappy-c.h zstd.h archive.h zlib.h libiberty/ansidecl.h json-c/json.h gmime/gmime.h | \
		$(CC) $(DWARF_INCLUDES) $(MAIL_INCLUDES) $(CPPFLAGS) -fsyntax-only -x c - || { tools/packages --list build; exit 1; }
	touch $@

$(BUILD)/libktinspect.a: $(INSPECT_SOURCES:%.c=$(BUILD)/host/%.o)
	$(call say,AR)
	rm -f $@
	$(AR) qcs $@ $^

FRONT_OBJECTS := $(FRONT_SOURCES:%.c=$(BUILD)/host/%.o)

.PHONY: front-objects
front-objects: $(FRONT_OBJECTS)

$(BUILD)/ktinspect: $(FRONT_OBJECTS) $(BUILD)/libktinspect.a
	$(call say,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(HOST_LIBS) -lreadline -o $@

$(BUILD)/$(LIBRARY): $(BUILD)/host/inspect/library/library.o $(BUILD)/libktinspect.a inspect/library/exports.map
	$(call say,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(LIBRARY),--version-script,$(filter %.map,$^) \
		$(filter-out %.map,$^) $(HOST_LIBS) -o $@

include $(wildcard inspect/command/*/build.mk)
