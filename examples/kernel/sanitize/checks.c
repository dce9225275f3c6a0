/* Sets up the address and undefined-behaviour sanitizers, and gives the heap some honest work. */
#include "checks.h"

#include <kt/sanitize.h>
#include <kt/shadow.h>
#include <kt/sysctl.h>

#include "heap.h"
#include "memory.h"
#include "sanitize.h"
#include "thread.h"

#define LETTERS 16

extern void (*const constructors_start[])(void), (*const constructors_end[])(void);

char on_report[8] = "panic";

KT_SYSCTL(sysctl_on_report, .parent = &kt_sysctl_debug, .name = "on_report",
	  KT_SYSCTL_STRING(on_report), .flags = KT_SYSCTL_WRITABLE,
	  .description = "what follows a sanitizer's report: log, break or panic");

static void act(const struct kt_report *report)
{
	if (*on_report == 'b')
		kt_report_break(report);
	if (report->is_fatal || (*on_report != 'b' && *on_report != 'l'))
		kt_report_panic(report);
}

atomic_ulong letters_sent;

/* Each frees what the other may have allocated, and soon blocks come back from quarantine. */
static void clerk(void)
{
	static char *_Atomic tray[LETTERS];

	for (;; thread_sleep(4)) {
		for (int i = 0; i < LETTERS; i++) {
			size_t size = 1 + letters_sent++ * 37 % 700;
			char *letter = __builtin_memset(kmalloc(size), ' ', size);

			letter[size - 1] = '\0';
			kfree(atomic_exchange(&tray[size % LETTERS], letter));
		}
	}
}

void sanitize_init(void)
{
	static uint64_t reports[4096], history[4096];

	if (kt_report_init(&(struct kt_report_config){ reports, sizeof(reports), act }) ||
	    kt_shadow_init(&(struct kt_shadow_config){ SHADOW_MODE, SHADOW_OFFSET, history,
						       sizeof(history) }) ||
	    kt_shadow_cover((uintptr_t)text_start, (uintptr_t)shadow_start - (uintptr_t)text_start))
		kt_panic("libkt refused to sanitize");
	for (void (*const *run)(void) = constructors_start; run != constructors_end; run++)
		(*run)();
	thread_start("clerk-#", clerk);
	thread_start("clerk-#", clerk);
}
