/* Taking a stackshot: of a running kernel, or at a panic. */
#include "panic/config.h"
#include "panic/snapshot.h"
#include "stub/base/layout.h"
#include "stub/stop/stop.h"

static struct kt_last_stackshot {
	struct kt_stackshot shot;
} kt_last_stackshot;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_stackshot),
	KT_LAYOUT_MEMBER(kt_stackshot, buffer, "*void"),
	KT_LAYOUT_MEMBER(kt_stackshot, len, "unsigned"),

	KT_LAYOUT_STRUCTURE(kt_last_stackshot),
	KT_LAYOUT_MEMBER(kt_last_stackshot, shot, "kt_stackshot"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_last_stackshot, rows);

static bool is_sound(const void *buffer, size_t size)
{
	return buffer && (uintptr_t)buffer % 8 == 0 && size >= KT_STACKSHOT_MIN_SIZE;
}

static void take(void *shot)
{
	kt_snapshot(shot);
}

int kt_stackshot(enum kt_caller caller, struct kt_stackshot *shot)
{
	struct kt_regs regs = { 0 };

	if (caller != KT_CALLER_KERNEL && !kt_port_permits(KT_ACTION_STACKSHOT, ""))
		return KT_EPERM;
	if (!is_sound(shot->buffer, shot->size))
		return KT_EINVAL;

	uintptr_t interrupts = kt_arch_mask_interrupts();

	kt_arch_capture(&regs);

	bool entered = kt_stop_enter(&regs, KT_REGS_SWITCHED);

	while (entered && !kt_stop_world(take, shot))
		continue;
	if (entered)
		kt_stop_leave();
	kt_arch_restore_interrupts(interrupts);
	return entered ? 0 : KT_EBUSY;
}

static const struct kt_stackshot *take_last(void)
{
	kt_snapshot(&kt_last_stackshot.shot);
	return &kt_last_stackshot.shot;
}

int kt_stackshot_at_panic(void *buffer, size_t size)
{
	if (!is_sound(buffer, size))
		return KT_EINVAL;
	kt_last_stackshot.shot = (struct kt_stackshot){ .buffer = buffer, .size = size };
	kt_layouts_publish(&layouts);
	kt_buffer_publish(buffer, size);
	kt_settings.take_stackshot = take_last;
	return 0;
}
