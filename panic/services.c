#include "panic/services.h"

#include <kt/abi/core.h>

#include "panic/cause.h"
#include "panic/config.h"
#include "panic/elf.h"
#include "panic/index.h"
#include "panic/pages.h"
#include "panic/record.h"
#include "stub/base/service.h"

#define RUN_SIZE 17

static void begin_note(struct kt_answer *answer, enum kt_note_type type, size_t size)
{
	struct kt_elf_note note = { sizeof(KT_NOTE_OWNER), (uint32_t)size, type };

	kt_answer_put(answer, &note, sizeof(note));
	kt_answer_put(answer, (char[4]){ KT_NOTE_OWNER }, 4);
}

/* A record's size is a multiple of 4, so neither note needs padding. */
static const char *notes(char *args, size_t len, struct kt_answer *answer)
{
	(void)args;
	if (kt_is_dying) {
		begin_note(answer, KT_NOTE_PANIC, kt_last_record.len);
		kt_answer_put(answer, kt_last_record.bytes, kt_last_record.len);
	}
	len = kt_index_write(NULL, NULL, SIZE_MAX);
	begin_note(answer, KT_NOTE_INDEX, len);
	kt_index_write(kt_answer_put, answer, len);
	return NULL;
}

/* With arguments, the first runs of a core; with none, the next. An empty answer ends them. */
static const char *runs(char *args, size_t len, struct kt_answer *answer)
{
	static struct kt_run run;

	if (len) {
		kt_find_stacks();
		run = (struct kt_run){ .is_minimal = *args };
	}
	while (kt_answer_has_room(answer, RUN_SIZE) && kt_run_next(&run)) {
		kt_answer_put_number(answer, run.address, 8);
		kt_answer_put_number(answer, run.size, 8);
		kt_answer_put_number(answer, run.omission, 1);
	}
	return NULL;
}

/* A dead kernel keeps that of its panic. */
static const char *stackshot(char *args, size_t len, struct kt_answer *answer)
{
	(void)args, (void)len, (void)answer;
	if (!kt_settings.take_stackshot)
		return "the kernel has given no buffer to kt_stackshot_at_panic";
	if (!kt_is_dying)
		kt_settings.take_stackshot();
	return NULL;
}

void kt_publish_core_services(void)
{
	static struct kt_service services[] = { { .name = "notes", .run = notes },
						{ .name = "runs", .run = runs },
						{ .name = "stackshot", .run = stackshot } };

	for (size_t i = 0; i < KT_COUNT(services); i++)
		kt_service_publish(&services[i]);
}
