# The Linux adapter once more, with made_up.h before each file. The library gives the rest.

WATCHED_SOURCES := $(filter-out %/vmcoreinfo.c %/wiped.c,$(filter inspect/os/linux/%,$(INSPECT_SOURCES)))
WAIVED := direct_address is_direct pfn_of calls page hz

$(BUILD)/host/watched/%.o: %.c | $(BUILD)/host/prerequisites
	$(call say,CC)
	mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -include tests/members/made_up.h -fsanitize-coverage=trace-cmp -w -g $(CPPFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/tests/members: $(BUILD)/host/tests/members/members.o $(BUILD)/host/tests/members/search.o $(WATCHED_SOURCES:%.c=$(BUILD)/host/watched/%.o) \
	$(BUILD)/libktinspect.a
	$(call say,LD)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(WAIVED:%=-Wl,--wrap=kti_linux_%) $^ $(HOST_LIBS) -o $@
